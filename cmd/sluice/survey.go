package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/sources/kubernetes"
)

// maxSurveySize has room for what kubectl prints of a large cluster.
const maxSurveySize = 128 << 20

// surveyFlags are those of "check --ingress-nginx".
type surveyFlags struct {
	enabled, cluster    bool
	kubeconfig, context string
	class, configMap    string
	format              *outputFormat
}

func addSurveyFlags(cmd *cobra.Command) *surveyFlags {
	f := &surveyFlags{format: outputFlag(cmd)}
	cmd.Flags().BoolVar(&f.enabled, "ingress-nginx", false, "report what becomes of Ingresses that were written for ingress-nginx")
	cmd.Flags().BoolVar(&f.cluster, "cluster", false, "with --ingress-nginx, read a live cluster in place of files")
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` for --cluster")
	cmd.Flags().StringVar(&f.context, "context", "", "the kubeconfig's `context` for --cluster")
	cmd.Flags().StringVar(&f.class, "class", "", "with --ingress-nginx, the one `class` to check (default nginx, and every class of that controller)")
	cmd.Flags().StringVar(&f.configMap, "nginx-configmap", "", "with --ingress-nginx, the controller's ConfigMap as `namespace/name` (default: looked for)")
	return f
}

func (f *surveyFlags) validate(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"cluster", "kubeconfig", "context", "class", "nginx-configmap", "output"} {
		if cmd.Flags().Changed(name) && !f.enabled {
			return fmt.Errorf("--%s has no effect without --ingress-nginx: add that, or leave it out", name)
		}
	}
	switch {
	case !f.cluster && f.kubeconfig+f.context != "":
		return errors.New("--kubeconfig and --context have no effect without --cluster: add that, or leave them out")
	case f.enabled && f.cluster == (len(args) > 0):
		return errors.New(`--ingress-nginx reads either files or a cluster: give files, folders or "-", or else --cluster`)
	}
	return nil
}

// settings are those of the configuration, if there is one, under those of the flags. An empty class is to be looked for.
func (f *surveyFlags) settings(cfg *config.Config) (config.Kubernetes, error) {
	var k config.Kubernetes
	if cfg.Kubernetes != nil {
		k = *cfg.Kubernetes
	}
	if k.Compatibility == "" {
		k.IngressClass = ""
	}
	k.IngressClass, k.NginxConfigMap = cmp.Or(f.class, k.IngressClass), cmp.Or(f.configMap, k.NginxConfigMap)
	k.Kubeconfig = cmp.Or(f.kubeconfig, k.Kubeconfig)
	given := config.Kubernetes{Compatibility: config.IngressNginx, IngressClass: cmp.Or(f.class, config.NginxClass), NginxConfigMap: f.configMap}
	if err := given.Validate(); err != nil {
		return k, errors.New(strings.NewReplacer("ingress_class", "--class", "nginx_configmap", "--nginx-configmap").Replace(err.Error()))
	}
	return k, nil
}

func (f *surveyFlags) inventory(cmd *cobra.Command, args []string, settings config.Kubernetes, namespace string) (*kubernetes.Inventory, error) {
	if !f.cluster {
		in := &inputs{mixed: true, maxSize: maxSurveySize}
		err := in.readAll(args, cmd.InOrStdin())
		return kubernetes.InventoryOf(in.foreign, namespace), err
	}
	if cmd.Flags().Changed("namespace") {
		settings.Namespaces = []string{namespace}
	} else if len(settings.Namespaces) > 0 {
		printWarnings(cmd, []string{"only the configuration's namespaces are read: " + strings.Join(settings.Namespaces, ", ")})
	}
	return kubernetes.ReadCluster(cmd.Context(), settings.Kubeconfig, f.context, settings.Namespaces)
}

// run takes a nil cfg for none.
func (f *surveyFlags) run(cmd *cobra.Command, args []string, cfg *config.Config, namespace string) error {
	cfg = cmp.Or(cfg, &config.Config{})
	settings, err := f.settings(cfg)
	if err != nil {
		return err
	}
	inventory, err := f.inventory(cmd, args, settings, namespace)
	if err != nil {
		return err
	}
	survey, err := inventory.Survey(settings, cfg.LetsEncrypt)
	if err != nil {
		return err
	}
	if len(survey.Ingresses)+len(survey.ConfigMaps)+len(survey.Invalid) == 0 {
		printWarnings(cmd, survey.Warnings)
		return fmt.Errorf("%s: there is nothing to check: no Ingress is of the class %s (%d are of others): name theirs with --class",
			manifest.Invalid, cmp.Or(settings.IngressClass, config.NginxClass), len(survey.OtherClasses))
	}
	if *f.format == "table" {
		printWarnings(cmd, survey.Warnings)
		err = printSurvey(cmd.OutOrStdout(), survey)
	} else {
		err = printData(cmd.OutOrStdout(), *f.format, survey)
	}
	if err == nil && !survey.OK {
		return fmt.Errorf("%s: not everything would be served: see what is closed, partly served or invalid", manifest.Invalid)
	}
	return err
}

func printSurvey(out io.Writer, survey kubernetes.Survey) error {
	for _, message := range survey.Invalid {
		fmt.Fprintf(out, "INVALID: %s\n\n", safeLine(message))
	}
	for _, o := range survey.ConfigMaps {
		printSurveyed(out, "configmap", o)
	}
	for _, o := range survey.Ingresses {
		printSurveyed(out, "ingress", o)
	}
	t, total := newTable(out), survey.Total
	t.field("Cluster", survey.Server)
	t.field("Ingresses", fmt.Sprintf("%d: %d served, %d partly served, %d closed", total.Ingresses, total.Served, total.PartlyServed, total.Closed))
	t.field("Annotations", fmt.Sprintf("%d: %d same, %d differ, %d have no effect, %d unsupported", total.Annotations, total.Same, total.Differs, total.NoEffect, total.Unsupported))
	if n := len(survey.OtherClasses); n > 0 {
		t.field("Other classes", fmt.Sprintf("%d, not checked", n))
	}
	return t.Flush()
}

func printSurveyed(out io.Writer, kind string, o kubernetes.Surveyed) {
	outcome, about := string(o.Outcome), "class "+o.Class
	if o.Outcome != kubernetes.Served {
		outcome = strings.ToUpper(outcome)
	} else if kind == "configmap" {
		outcome = "read"
	}
	if o.Place != "" {
		about += ", " + o.Place
	}
	fmt.Fprintln(out, safeLine(fmt.Sprintf("%s/%s/%s: %s (%s)", kind, o.Namespace, o.Name, outcome, about)))
	var width int
	for _, f := range o.Findings {
		width = max(width, len(safeLine(f.Key)))
	}
	for _, f := range o.Findings {
		note := f.Note
		if f.Closes {
			note = "CLOSES: " + note
		}
		fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("  %-*s   %-11s   %s", width, safeLine(f.Key), f.Verdict, safeLine(note)), " "))
	}
	for i, message := range slices.Concat(o.Faults, o.Warnings) {
		repeats := func(f kubernetes.Finding) bool { return f.Note != "" && strings.Contains(message, f.Note) }
		if i < len(o.Faults) && !slices.ContainsFunc(o.Findings, func(f kubernetes.Finding) bool { return f.Closes && repeats(f) }) {
			fmt.Fprintln(out, "  fault:", safeLine(message))
		} else if !slices.ContainsFunc(o.Findings, repeats) {
			fmt.Fprintln(out, "  warning:", safeLine(message))
		}
	}
	fmt.Fprintln(out)
}
