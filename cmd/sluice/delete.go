package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete (KIND NAME... | -f FILE|DIR|-)",
		Short:             "Remove manifests from the store",
		Example:           "  sluice delete route example.com --wait\n  sluice delete -f sites.hcl",
		ValidArgsFunction: completeKind,
	}
	paths, flags := filenameFlag(cmd), newWriteFlags(cmd)
	ignoreMissing := cmd.Flags().Bool("ignore-not-found", false, "succeed if it is gone already")
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := deletionTargets(cmd, *paths, args)
		if err != nil {
			return err
		}
		var revision uint64
		var failures []error
		for _, target := range targets {
			switch outcome, err := c.Delete(ctx, target.kind, target.name, flags.options()); {
			case err == nil:
				printOutcome(cmd, outcome)
				revision = outcome.Revision
			case !isAbsent(err):
				return lastOf(cmd, append(failures, err))
			case !*ignoreMissing:
				failures = append(failures, err)
			}
		}
		if revision == 0 && flags.wait && len(failures) == 0 {
			// What is gone from the store may still be served, as after a TIMEOUT.
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			revision = status.Store.Revision
		}
		if revision > 0 {
			if err := flags.await(ctx, cmd, c, client.Outcome{Revision: revision}); err != nil {
				failures = append(failures, err)
			}
		}
		return lastOf(cmd, failures)
	})
}

type deletionTarget struct{ kind, name string }

// deletionTargets reads what to delete from the files, or else from the arguments. Each comes before what it refers to.
func deletionTargets(cmd *cobra.Command, paths, args []string) (targets []deletionTarget, _ error) {
	groups := [][]string{args}
	if len(paths) > 0 {
		in, err := readInputs(append(paths, args...), cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		groups = nil
		for _, object := range in.objects {
			groups = append(groups, []string{object.Kind, storedName(object)})
		}
	}
	for _, group := range groups {
		kind, names, err := parseTarget(group)
		switch {
		case err != nil:
			return nil, err
		case kind.stored == "":
			return nil, fmt.Errorf(`%s: %s are only reported, and cannot be deleted: remove a stored host with "sluice delete route NAME"`, manifest.NotSupported, kind.names[0])
		case len(names) == 0:
			return nil, errors.New(`name what to delete, as in "sluice delete route example.com"`)
		}
		for _, name := range names {
			targets = append(targets, deletionTarget{kind.stored, name})
		}
	}
	order := managed.Kinds()
	slices.SortStableFunc(targets, func(a, b deletionTarget) int { return slices.Index(order, b.kind) - slices.Index(order, a.kind) })
	return targets, nil
}
