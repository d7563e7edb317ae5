package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/store/memory"
	"github.com/sluice/sluice/sources/kubernetes"
)

func newCheckCommand() *cobra.Command {
	var path, namespace string
	var survey *surveyFlags
	cmd := &cobra.Command{
		Use:   "check [-c FILE] [MANIFEST...]",
		Short: "Check a configuration, what apply would take, and Ingresses, without running them",
		Example: `  sluice check -c config.hcl
  sluice check ingress.yaml
  sluice check --ingress-nginx --cluster
  helm template shop ./chart | sluice check --ingress-nginx -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := survey.validate(cmd, args); err != nil {
				return err
			}
			var cfg *config.Config
			if _, err := os.Stat(path); err == nil || len(args) == 0 && !survey.enabled || cmd.Flags().Changed("config") {
				if cfg, err = config.Load(path); err != nil {
					return err
				}
				for _, problem := range cfg.State.Problems {
					printWarnings(cmd, []string{problem.Origin + ": " + problem.Message})
				}
			}
			if survey.enabled {
				return survey.run(cmd, args, cfg, namespace)
			}
			if cfg != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", path)
			}
			if len(args) == 0 {
				return nil
			}
			in := &inputs{mixed: true}
			if err := in.readAll(args, cmd.InOrStdin()); err != nil && isHCL(args[0], nil) {
				return fmt.Errorf("%w\n(arguments are checked as apply would take them: name a configuration with -c)", err)
			} else if err != nil {
				return err
			}
			ingressErr := checkIngresses(cmd, in, cfg, namespace)
			manifestErr := checkManifests(cmd, in, cfg)
			if ingressErr != nil && manifestErr != nil {
				printError(cmd, ingressErr)
			}
			return cmp.Or(manifestErr, ingressErr)
		},
	}
	cmd.Flags().StringVarP(&path, "config", "c", defaultConfig, "the configuration `file`")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "default", "the `namespace` of Kubernetes objects that name none; with --cluster, the only one to read")
	survey = addSurveyFlags(cmd)
	return cmd
}

// obligingCA stands in for that of a configuration which is not at hand.
func obligingCA() *config.LetsEncrypt { return &config.LetsEncrypt{Directory: "https://ca.invalid"} }

// checkIngresses returns the last error, and prints the others. Cfg may be nil.
func checkIngresses(cmd *cobra.Command, in *inputs, cfg *config.Config, namespace string) error {
	if len(in.foreign) == 0 {
		return nil
	}
	options := kubernetes.CheckOptions{Namespace: namespace, LetsEncrypt: []*config.LetsEncrypt{obligingCA(), nil}}
	options.SetDefaults()
	if cfg != nil {
		options.LetsEncrypt = []*config.LetsEncrypt{cfg.LetsEncrypt}
		if cfg.Kubernetes != nil {
			options.Kubernetes = *cfg.Kubernetes
		}
	}
	found := kubernetes.Check(in.foreign, options)
	if found.Ingresses+len(found.Errors)+len(in.objects) == 0 {
		return fmt.Errorf("%s: there is nothing to check: no Ingress, and no manifest with apiVersion %s", manifest.Invalid, manifest.APIVersion)
	}
	if cfg != nil && cfg.Kubernetes == nil && found.Ingresses > 0 {
		printWarnings(cmd, []string{"the configuration serves no Ingress, so they are checked against the defaults: add a kubernetes block"})
	}
	printWarnings(cmd, found.Warnings)
	for _, name := range found.Valid {
		fmt.Fprintln(cmd.OutOrStdout(), name, "is valid")
	}
	if len(found.Errors) == 0 {
		return nil
	}
	last := len(found.Errors) - 1
	for _, message := range found.Errors[:last] {
		printError(cmd, fmt.Errorf("%s: %s", manifest.Invalid, safeLine(message)))
	}
	return fmt.Errorf("%s: %s", manifest.Invalid, safeLine(found.Errors[last]))
}

// checkManifests applies them to an empty store. Cfg may be nil.
func checkManifests(cmd *cobra.Command, in *inputs, cfg *config.Config) error {
	var stored []manifest.Object
	for _, object := range in.objects {
		if object.Metadata.ResourceVersion = ""; !rollout.IsManifest(object) { // only the real store can judge a version
			stored = append(stored, object)
		} else if err := rollout.Check(object); err != nil {
			return in.locate(err)
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), manifest.Reference(object.Kind, object.Metadata.Name), "is valid")
		}
	}
	if len(stored) == 0 {
		return nil
	}
	rules := routes.New(nil, obligingCA())
	if cfg != nil {
		rules = routes.New(nil, cfg.LetsEncrypt)
		rules.SetFileHosts(cfg.State.Hosts)
	}
	if _, err := in.encode(); err != nil {
		return err
	}
	mirror := replica.NewMirror(memory.New(), "check", "", slog.New(slog.DiscardHandler))
	builder := ingressbuilder.New(ingressbuilder.Options{Store: mirror, Kubernetes: cmp.Or(cfg, &config.Config{}).Kubernetes, Offline: true})
	kinds := append(append(builder.Kinds(), rules.Kind()), bridge.NewOfflineRules(mirror, cfg).Kinds()...)
	outcome, err := manifest.NewRegistry(mirror, kinds...).Apply(cmd.Context(), stored, manifest.Options{DryRun: true})
	if err != nil {
		return in.locate(err)
	}
	printWarnings(cmd, outcome.Warnings)
	for _, result := range outcome.Results {
		fmt.Fprintln(cmd.OutOrStdout(), manifest.Reference(result.Kind, result.Name), "is valid")
	}
	return nil
}
