package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
)

func newCheckCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check a configuration without running it",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("this version checks no manifests: name a configuration with -c, as in %q", "sluice check -c "+args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(path)
			if err != nil {
				return err
			}
			for _, problem := range cfg.State.Problems {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %s\n", problem.Origin, problem.Message)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", path)
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", defaultConfig, "the configuration `file`")
	return cmd
}
