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
		Short:             "List routes, hosts, certificates or replicas",
		Example:           "  sluice get hosts\n  sluice get route example.com -o yaml",
		ValidArgsFunction: completeKind,
	}
	format := outputFlag(cmd)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := parseTarget(args)
		if err != nil {
			return err
		}
		return kind.view.show(ctx, cmd, c, names, *format)
	})
}

func newDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "describe KIND [NAME...]",
		Short:             "Show routes, hosts, certificates or replicas in detail",
		Example:           "  sluice describe host example.com",
		ValidArgsFunction: completeKind,
	}
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := parseTarget(args)
		if err != nil {
			return err
		}
		return kind.view.show(ctx, cmd, c, names, detailed)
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

	columns  []string
	row      func(T) []string
	describe func(table, T)
}

func (v view[T]) fetch(ctx context.Context, c *client.Client, names []string) (list client.List[T], err error) {
	if len(names) == 0 || v.get == nil {
		if list, err = v.list(c, ctx); err != nil || len(names) == 0 {
			return list, err
		}
	}
	all := list.Items
	list.Items = nil
	for _, name := range names {
		if v.get != nil {
			item, err := v.get(c, ctx, name)
			if err != nil {
				return list, err
			}
			list.Items = append(list.Items, item)
			continue
		}
		found := slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !v.named(item, name) })
		if len(found) == 0 {
			return list, fmt.Errorf("%s: there is no %s %q", manifest.NotFound, v.noun, name)
		}
		list.Items = append(list.Items, found...)
	}
	return list, nil
}

func (v view[T]) show(ctx context.Context, cmd *cobra.Command, c *client.Client, names []string, format outputFormat) error {
	list, err := v.fetch(ctx, c, names)
	printWarnings(cmd, list.Warnings)
	t, data := newTable(cmd.OutOrStdout()), format == "json" || format == "yaml"
	switch {
	case err != nil:
		return err
	case data && len(names) == 1 && len(list.Items) == 1:
		return printData(cmd.OutOrStdout(), format, list.Items[0])
	case data && v.printList != nil:
		return v.printList(cmd, format, list.Items)
	case data:
		return printData(cmd.OutOrStdout(), format, client.List[T]{Items: list.Items})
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
