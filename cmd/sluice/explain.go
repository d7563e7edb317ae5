package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain URL",
		Short:   "Show which source, host, location, blocks and upstreams serve a URL, and why",
		Example: "  sluice explain https://example.com/api -X POST -H 'X-Canary: 1'",
	}
	method := cmd.Flags().StringP("method", "X", http.MethodGet, "the request's `method`")
	lines := cmd.Flags().StringArrayP("header", "H", nil, "a `header` of the request, as \"Name: value\"; may be repeated")
	format := outputFlag(cmd)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) != 1 {
			return errors.New(`give one URL, as in "sluice explain https://example.com/api"`)
		}
		header := http.Header{}
		for _, line := range *lines {
			name, value, ok := strings.Cut(line, ":")
			if !ok {
				return errors.New(`a header has the form "Name: value"`)
			}
			header.Add(name, strings.TrimSpace(value))
		}
		explanation, err := c.Explain(ctx, *method, args[0], header)
		if err != nil {
			return err
		} else if *format != "table" {
			return printData(cmd.OutOrStdout(), *format, explanation)
		}
		t := newTable(cmd.OutOrStdout())
		describeExplanation(t, explanation)
		return t.Flush()
	})
}

func describeExplanation(t table, e client.Explanation) {
	t.field("URL", e.URL)
	t.field("Outcome", e.Outcome)
	t.field("Path", e.Path)
	if e.Host != nil {
		describeHost(t, *e.Host)
	}
	if e.Location != nil {
		describeLocation(t, *e.Location)
	}
	var captures, losers []string
	for _, name := range slices.Sorted(maps.Keys(e.Captures)) {
		captures = append(captures, name+" = "+e.Captures[name])
	}
	for _, l := range e.Losers {
		losers = append(losers, fmt.Sprintf("%s %s from %s (%s): %s", l.Kind, l.Name, l.Source, l.Origin, l.Reason))
	}
	t.field("  Captures", captures...)
	t.field("Passed over", losers...)
}
