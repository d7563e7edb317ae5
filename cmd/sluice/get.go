package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest"
)

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "get KIND [NAME...]",
		Short:             "List routes, hosts, certificates, replicas or manifests",
		Example:           "  sluice get hosts\n  sluice get route example.com -o yaml",
		ValidArgsFunction: completeKind,
	}
	return showing(cmd, outputFlag(cmd, "name", "wide")) // a table has all its columns, but kubectl's users ask for them
}

func newDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "describe KIND [NAME...]",
		Short:             "Show routes, hosts, certificates, replicas or manifests in detail",
		Example:           "  sluice describe host example.com",
		ValidArgsFunction: completeKind,
	}
	return showing(cmd, new(detailed))
}

// showing makes a command show the items that its arguments name.
func showing(cmd *cobra.Command, format *outputFormat) *cobra.Command {
	scope := scopeFlags(cmd, "all")
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := parseTarget(args)
		if err == nil {
			c, err = kind.within(c, *scope)
		}
		if err != nil {
			return err
		}
		return kind.view.show(ctx, cmd, c, names, *format)
	})
}

// detailed is the format of describe.
const detailed outputFormat = "details"

// view says how the items of one kind are fetched and shown.
type view[T any] struct {
	noun string
	list func(*client.Client, context.Context) (client.List[T], error)
	// Either get fetches one item, or named picks it from the list.
	get   func(*client.Client, context.Context, string) (T, error)
	named func(item T, name string) bool
	// printList, if set, replaces the plain list in JSON and YAML.
	printList func(*cobra.Command, outputFormat, []T) error

	columns  []string // the name first
	row      func(T) []string
	describe func(table, T)
}

// fetch returns the items that exist, and an error for each name that has none.
func (v view[T]) fetch(ctx context.Context, c *client.Client, names []string) (list client.List[T], missing []error, err error) {
	if len(names) == 0 || v.get == nil {
		if list, err = v.list(c, ctx); err != nil || len(names) == 0 {
			return list, nil, err
		}
	}
	all := list.Items
	list.Items = nil
	for _, name := range names {
		if v.get == nil {
			found := slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !v.named(item, name) })
			if list.Items = append(list.Items, found...); len(found) == 0 {
				missing = append(missing, fmt.Errorf("%s: there is no %s %q", manifest.NotFound, v.noun, name))
			}
			continue
		}
		switch item, err := v.get(c, ctx, name); {
		case isAbsent(err):
			missing = append(missing, err)
		case err != nil:
			return list, nil, err
		default:
			list.Items = append(list.Items, item)
		}
	}
	return list, missing, nil
}

func (v view[T]) show(ctx context.Context, cmd *cobra.Command, c *client.Client, names []string, format outputFormat) error {
	list, missing, err := v.fetch(ctx, c, names)
	printWarnings(cmd, list.Warnings)
	if err == nil && (len(list.Items) > 0 || len(missing) == 0) {
		err = v.print(cmd, list, len(names) == 1, format)
	}
	if err != nil {
		return err
	}
	return lastOf(cmd, missing)
}

func (v view[T]) print(cmd *cobra.Command, list client.List[T], single bool, format outputFormat) error {
	t, data := newTable(cmd.OutOrStdout()), format == "json" || format == "yaml"
	switch {
	case data && single && len(list.Items) == 1:
		return printData(cmd.OutOrStdout(), format, list.Items[0])
	case data && v.printList != nil:
		return v.printList(cmd, format, list.Items)
	case data:
		return printData(cmd.OutOrStdout(), format, client.List[T]{Items: list.Items})
	case format == "name":
		for _, item := range list.Items {
			t.row(manifest.Reference(v.noun, v.row(item)[0]))
		}
	case len(list.Items) == 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "No %ss found.\n", v.noun)
	case format == detailed:
		for i, item := range list.Items {
			if i > 0 {
				t.row()
			}
			v.describe(t, item)
		}
	default:
		t.row(v.columns...)
		for _, item := range list.Items {
			t.row(v.row(item)...)
		}
	}
	return t.Flush()
}
