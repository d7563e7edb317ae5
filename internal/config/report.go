package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

const maxErrorsShown = 100

// Error says why a configuration cannot be loaded. Its text shows each fault
// with its file, its line and the source there, but no secret.
type Error struct {
	// First is the first fault, in one line.
	First route.Problem
	// Inputs is what the load read or missed; a change to it may mend the fault. It is nil for untrusted text.
	Inputs *Inputs
	text   string
}

func (e *Error) Error() string { return e.text }

// report collects what is wrong with a configuration.
type report struct {
	sources  map[string]string
	faults   []fault
	warnings []route.Problem
}

func newReport() *report { return &report{sources: map[string]string{}} }

type fault struct {
	at      hcl.Range
	message string
}

func origin(at hcl.Range) string {
	if at.Start.Line == 0 {
		return at.Filename
	}
	return at.Filename + ":" + strconv.Itoa(at.Start.Line)
}

func (r *report) errorf(at hcl.Range, format string, args ...any) {
	r.faults = append(r.faults, fault{at, fmt.Sprintf(format, args...)})
}

func (r *report) warnf(at hcl.Range, format string, args ...any) {
	r.warnings = append(r.warnings, route.Problem{Origin: origin(at), Message: fmt.Sprintf(format, args...)})
}

// add takes over one of HCL's own diagnostics.
func (r *report) add(diagnostic *hcl.Diagnostic, fallback hcl.Range) {
	r.errorf(*cmp.Or(diagnostic.Subject, &fallback), "%s: %s", diagnostic.Summary, diagnostic.Detail)
}

// checkpoint returns a function that tells whether nothing has failed since.
// Checks that combine settings ask it, so that one mistake makes one message.
func (r *report) checkpoint() (clean func() bool) {
	before := len(r.faults)
	return func() bool { return len(r.faults) == before }
}

// text returns the source within a range.
func (r *report) text(at hcl.Range) string {
	source := r.sources[at.Filename]
	return source[min(at.Start.Byte, len(source)):min(at.End.Byte, len(source))]
}

func (r *report) asError(inputs *Inputs) *Error {
	slices.SortStableFunc(r.faults, func(a, b fault) int {
		return cmp.Or(strings.Compare(a.at.Filename, b.at.Filename), cmp.Compare(a.at.Start.Byte, b.at.Start.Byte))
	})
	err := &Error{Inputs: inputs}
	public := publicNames()
	var lines []string
	for i, f := range r.faults {
		if i == maxErrorsShown {
			lines = append(lines, fmt.Sprintf("and %d more errors", len(r.faults)-i))
			break
		}
		problem := route.Problem{Origin: printable(origin(f.at)), Message: shorten(printable(f.message), maxMessageLength)}
		if i == 0 {
			err.First = problem
		}
		lines = append(lines, problem.Origin+": "+problem.Message)
		if source := excerpt(r.sources[f.at.Filename], f.at.Start.Byte, public); source != "" && f.at.Start.Line > 0 {
			lines = append(lines, fmt.Sprintf("%6d | %s", f.at.Start.Line, source))
		}
	}
	err.text = strings.Join(lines, "\n")
	return err
}
