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
		Use:               "delete KIND NAME...",
		Short:             "Remove routes from the store",
		Example:           "  sluice delete route example.com --wait",
		ValidArgsFunction: completeKind,
	}
	flags := newWriteFlags(cmd)
	ignoreMissing := cmd.Flags().Bool("ignore-not-found", false, "succeed if it is gone already")
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		kind, names, err := parseTarget(args)
		switch {
		case err != nil:
			return err
		case kind.remove == nil:
			return fmt.Errorf(`%s: %s are only reported, and cannot be deleted: remove a stored host with "sluice delete route NAME"`, manifest.NotSupported, kind.names[0])
		case len(names) == 0:
			return errors.New(`name what to delete, as in "sluice delete route example.com"`)
		}
		var revision uint64
		for _, name := range names {
			outcome, err := kind.remove(c, ctx, name, flags.options())
			if refusal, ok := errors.AsType[*client.Error](err); ok && *ignoreMissing && refusal.Code == string(manifest.NotFound) {
				continue
			} else if err != nil {
				return err
			}
			printOutcome(cmd, outcome)
			revision = outcome.Revision
		}
		return flags.await(ctx, cmd, c, revision)
	})
}
