package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete (KIND NAME... | -f FILE|DIR|-)",
		Short:             "Remove routes from the store",
		Example:           "  sluice delete route example.com --wait\n  sluice delete -f sites.hcl",
		ValidArgsFunction: completeKind,
	}
	paths, flags := filenameFlag(cmd), newWriteFlags(cmd)
	ignoreMissing := cmd.Flags().Bool("ignore-not-found", false, "succeed if it is gone already")
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := deletionTarget(cmd, *paths, args)
		if err != nil {
			return err
		}
		var revision uint64
		var failures []error
		for _, name := range names {
			switch outcome, err := kind.remove(c, ctx, name, flags.options()); {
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
			if err := flags.await(ctx, cmd, c, revision); err != nil {
				failures = append(failures, err)
			}
		}
		return lastOf(cmd, failures)
	})
}

// deletionTarget reads what to delete from the files, or else from the arguments.
func deletionTarget(cmd *cobra.Command, paths, args []string) (kind, []string, error) {
	if len(paths) > 0 {
		in, err := readInputs(append(paths, args...), cmd.InOrStdin())
		if err != nil {
			return kind{}, nil, err
		}
		args = nil
		for _, object := range in.objects {
			args = append(args, manifest.Reference(object.Kind, object.Metadata.Name))
		}
	}
	target, names, err := parseTarget(args)
	switch {
	case err != nil:
	case target.remove == nil:
		err = fmt.Errorf(`%s: %s are only reported, and cannot be deleted: remove a stored host with "sluice delete route NAME"`, manifest.NotSupported, target.names[0])
	case len(names) == 0:
		err = errors.New(`name what to delete, as in "sluice delete route example.com"`)
	}
	return target, names, err
}
