package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store/memory"
)

func newCheckCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check [-c FILE] [MANIFEST...]",
		Short: "Check a configuration, and what apply would take, without running them",
		RunE: func(cmd *cobra.Command, args []string) error {
			// Without a configuration the CA is unknown, so the most obliging one is assumed.
			rules := routes.New(nil, &config.LetsEncrypt{Directory: "https://ca.invalid"})
			if _, err := os.Stat(path); err == nil || len(args) == 0 || cmd.Flags().Changed("config") {
				cfg, err := config.Load(path)
				if err != nil {
					return err
				}
				for _, problem := range cfg.State.Problems {
					printWarnings(cmd, []string{problem.Origin + ": " + problem.Message})
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", path)
				rules = routes.New(nil, cfg.LetsEncrypt)
				rules.SetFileHosts(cfg.State.Hosts)
			}
			if len(args) == 0 {
				return nil
			}
			return checkManifests(cmd, args, rules)
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", defaultConfig, "the configuration `file`")
	return cmd
}

// checkManifests applies them to an empty store.
func checkManifests(cmd *cobra.Command, paths []string, rules *routes.Rules) error {
	in, err := readInputs(paths, cmd.InOrStdin())
	if err != nil && isHCL(paths[0], nil) {
		return fmt.Errorf("%w\n(arguments are checked as apply would take them: name a configuration with -c)", err)
	} else if err != nil {
		return err
	}
	if _, err := in.encode(); err != nil {
		return err
	}
	for i := range in.objects {
		in.objects[i].Metadata.ResourceVersion = "" // only the real store can judge it
	}
	mirror := replica.NewMirror(memory.New(), "check", "", slog.New(slog.DiscardHandler))
	outcome, err := manifest.NewRegistry(mirror, rules.Kind()).Apply(cmd.Context(), in.objects, manifest.Options{DryRun: true})
	if err != nil {
		return in.locate(err)
	}
	printWarnings(cmd, outcome.Warnings)
	for _, result := range outcome.Results {
		fmt.Fprintln(cmd.OutOrStdout(), manifest.Reference(result.Kind, result.Name), "is valid")
	}
	return nil
}
