package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/tcpservice"
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply -f FILE|DIR|-",
		Short:   "Store manifests, or the hosts of an HCL file: all or none",
		Example: "  sluice apply -f sites.hcl --wait\n  sluice get route example.com -o yaml | sluice apply -f -",
	}
	paths, flags := filenameFlag(cmd), newWriteFlags(cmd)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(*paths) == 0 {
			return errors.New(`name what to apply with -f, as in "sluice apply -f sites.hcl"`)
		}
		in, err := readInputs(append(*paths, args...), cmd.InOrStdin()) // "-f *.yaml"
		if err != nil {
			return err
		}
		body, err := in.encode()
		if err != nil {
			return err
		}
		outcome, err := c.Apply(ctx, body, flags.options())
		if err != nil {
			return in.locate(err)
		}
		printOutcome(cmd, outcome)
		return flags.await(ctx, cmd, c, outcome)
	})
}

func filenameFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("filename", "f", nil, "a `file`, a folder, or - for standard input; may be repeated")
}

// writeFlags are those of every command that writes.
type writeFlags struct {
	dryRun  dryRunFlag
	wait    bool
	timeout time.Duration
}

func newWriteFlags(cmd *cobra.Command) *writeFlags {
	f := newWaitFlags(cmd)
	cmd.Flags().VarPF(&f.dryRun, "dry-run", "", "have the server check the change, but store nothing").NoOptDefVal = "true"
	return f
}

func newWaitFlags(cmd *cobra.Command) *writeFlags {
	f := &writeFlags{}
	cmd.Flags().BoolVar(&f.wait, "wait", false, "return once every replica serves the change, and its deployments and services are ready")
	// The default outlasts the heartbeat of a replica that has crashed.
	cmd.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long --wait waits")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.timeout <= 0 || cmd.Flags().Changed("timeout") && !f.wait {
			return errors.New(`--timeout is a duration above zero and goes with --wait, as in "--wait --timeout 30s"`)
		}
		return nil
	}
	return f
}

func (f *writeFlags) options() client.WriteOptions {
	return client.WriteOptions{DryRun: bool(f.dryRun)}
}

func (f *writeFlags) await(ctx context.Context, cmd *cobra.Command, c *client.Client, outcome client.Outcome) error {
	if !f.wait || bool(f.dryRun) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	w := waiter{c, f.timeout, cmd.ErrOrStderr()}
	err := w.awaitReplicas(ctx, outcome.Revision)
	if names := namesOf(outcome.Affected, managed.DeploymentKind); err == nil && len(names) > 0 {
		err = w.awaitDeployments(ctx, names)
	}
	if names := namesOf(outcome.Affected, tcpservice.ServiceKind); err == nil && len(names) > 0 {
		err = w.awaitServices(ctx, names)
	}
	return err
}

// namesOf picks the references of one kind.
func namesOf(references []string, kind string) map[string]bool {
	names := map[string]bool{}
	for _, reference := range references {
		if name, ok := strings.CutPrefix(reference, manifest.Reference(kind, "")); ok {
			names[name] = true
		}
	}
	return names
}

// dryRunFlag is a switch that also takes kubectl's values.
type dryRunFlag bool

func (f *dryRunFlag) String() string { return fmt.Sprint(bool(*f)) }

func (*dryRunFlag) Type() string { return "bool" }

func (f *dryRunFlag) Set(text string) error {
	switch text {
	case "true", "server":
		*f = true
	case "false", "none":
		*f = false
	default:
		return errors.New(`it takes no value, "server" or "none"; "sluice check FILE" checks without a server`)
	}
	return nil
}

func printOutcome(cmd *cobra.Command, outcome client.Outcome) {
	printWarnings(cmd, outcome.Warnings)
	out, suffix := cmd.OutOrStdout(), ""
	if outcome.DryRun {
		suffix = " (dry run)"
	}
	for _, result := range outcome.Results {
		fmt.Fprintln(out, safeLine(manifest.Reference(result.Kind, result.Name)+" "+string(result.Action)+suffix))
	}
	for _, o := range outcome.Objects {
		fmt.Fprintf(out, "\n%s\n", safeLine(fmt.Sprintf("%s %s/%s %s%s", o.Kind, o.Namespace, o.Name, o.Action, suffix)))
		// The difference has the whole object, after a head of three lines.
		lines := slices.Collect(strings.Lines(o.Diff))
		if lines = lines[min(3, len(lines)):]; o.Diff == "" {
			for _, line := range yamlLines(o.Object) {
				lines = append(lines, " "+line+"\n")
			}
		}
		fmt.Fprint(out, safeText(strings.Join(lines, "")))
	}
}
