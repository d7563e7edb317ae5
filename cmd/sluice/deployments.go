package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest"
)

func newDeploymentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "deployments",
		Aliases: []string{"deployment"},
		Short:   `Change a part of a managed deployment; "get", "apply" and "delete" do the rest`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newDeploymentEdit(&cobra.Command{
			Use:     "update NAME --config JSON",
			Short:   "Replace the whole of a deployment's config",
			Example: `  sluice deployments update shop --config '{"services": [{"name": "admin", "ingress_class": "private"}]}'`,
			Args:    cobra.ExactArgs(1),
		}, func(ctx context.Context, c *client.Client, args []string, config *client.DeploymentConfig, options client.WriteOptions) (client.Outcome, error) {
			if config == nil {
				return client.Outcome{}, errors.New("give the new config with --config")
			}
			return c.UpdateDeployment(ctx, args[0], *config, options)
		}),
		newDeploymentEdit(&cobra.Command{
			Use:     "update-version NAME VERSION [--config JSON]",
			Short:   "Move a deployment to another version of its driver",
			Example: `  sluice deployments update-version shop 2.0.0 --config '{"services": []}'`,
			Args:    cobra.ExactArgs(2),
		}, func(ctx context.Context, c *client.Client, args []string, config *client.DeploymentConfig, options client.WriteOptions) (client.Outcome, error) {
			return c.UpdateDeploymentVersion(ctx, args[0], args[1], config, options)
		}),
	)
	return cmd
}

// deploymentEdit gets a nil config if none was given.
type deploymentEdit func(context.Context, *client.Client, []string, *client.DeploymentConfig, client.WriteOptions) (client.Outcome, error)

func newDeploymentEdit(cmd *cobra.Command, edit deploymentEdit) *cobra.Command {
	text, flags := cmd.Flags().String("config", "", "the whole new config, as `JSON` or YAML"), newWriteFlags(cmd)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		var config *client.DeploymentConfig
		if cmd.Flags().Changed("config") {
			data, err := manifest.JSON([]byte(*text))
			if err != nil {
				return fmt.Errorf(`%s: --config: %w; for a file, write --config "$(cat FILE)"`, manifest.Invalid, err)
			}
			if err := manifest.Decode(data, "--config", &config); err != nil {
				return fmt.Errorf("%s: %w", manifest.Invalid, err)
			}
		}
		outcome, err := edit(ctx, c, args, config, flags.options())
		if err != nil {
			return err
		}
		printOutcome(cmd, outcome)
		return flags.await(ctx, cmd, c, outcome)
	})
}
