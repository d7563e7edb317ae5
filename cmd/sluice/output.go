package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// safeText escapes what could steer a terminal, in a form that is also JSON's. It keeps lines and tabs.
func safeText(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// safeLine also keeps text from forging a line or a column.
func safeLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(safeText(text), "\n", `\n`), "\t", " ")
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", safeLine(warning))
	}
}

func printError(cmd *cobra.Command, err error) {
	fmt.Fprintln(cmd.ErrOrStderr(), "error:", safeText(strings.TrimPrefix(strings.TrimSpace(err.Error()), "error: ")))
}

// lastOf prints all the errors but the last, which it returns to end the command with.
func lastOf(cmd *cobra.Command, errs []error) (last error) {
	for _, err := range errs {
		if last != nil {
			printError(cmd, last)
		}
		last = err
	}
	return last
}

// outputFormat is the value of -o.
type outputFormat string

// formatFlag takes one of the known formats.
type formatFlag struct {
	format outputFormat
	known  []string
}

// outputFlag adds -o, with the formats that a command has beyond table, json and yaml.
func outputFlag(cmd *cobra.Command, more ...string) *outputFormat {
	f := &formatFlag{"table", append([]string{"table", "json", "yaml"}, more...)}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.known, ", "))
	return &f.format
}

func (f *formatFlag) String() string { return string(f.format) }

func (*formatFlag) Type() string { return "format" }

func (f *formatFlag) Set(text string) error {
	if !slices.Contains(f.known, text) {
		return fmt.Errorf("it is one of %s", strings.Join(f.known, ", "))
	}
	f.format = outputFormat(text)
	return nil
}

// printData prints value as JSON or YAML.
func printData[T any](out io.Writer, format outputFormat, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if data = []byte(safeText(string(data)) + "\n"); format == "yaml" {
		if data, err = yaml.JSONToYAML(data); err != nil {
			return err
		}
	}
	_, err = out.Write(data)
	return err
}

// table aligns rows whose cells may be users' text.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)} }

func (t table) row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = cmp.Or(safeLine(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(safe, "\t"))
}

// field writes a row for each value that is not empty, with the label on the first.
func (t table) field(label string, values ...string) {
	label += ":"
	for _, value := range values {
		if value != "" {
			t.row(label, value)
			label = " "
		}
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
