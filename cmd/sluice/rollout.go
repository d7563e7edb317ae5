package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/servergroup"
)

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Deploy server groups, and move traffic between them",
		Example: `  sluice rollout deploy -f shop.yaml
  sluice rollout rollback shop-prod
  sluice get servergroups`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newDeployCommand(servergroup.Deploy, "deploy -f FILE", "Create a cluster's next server group, and apply its strategy"),
		newDeployCommand(servergroup.Clone, "clone GROUP [-f FILE]", "Deploy a copy of a server group, with what the file overrides"),
		newResizeCommand(), newRollbackCommand(),
		newOperationCommand(servergroup.Enable, "enable GROUP", "Send a server group requests", nil),
		newOperationCommand(servergroup.Disable, "disable GROUP", "Stop sending a server group requests, and wait for its last", nil),
		newOperationCommand(servergroup.Destroy, "destroy GROUP", "Drain a server group, and delete it", nil),
		newOperationCommand(servergroup.Terminate, "terminate POD", "Drain a pod, and have its group replace it", nil),
		newFollowCommand("status OPERATION", "Follow an operation to its end", (*client.Client).Operation),
		newFollowCommand("cancel OPERATION", "Stop an operation, and undo what can be", (*client.Client).CancelOperation),
	)
	return cmd
}

func scopeFlags(cmd *cobra.Command, fallback string) *client.Scope {
	var scope client.Scope
	cmd.Flags().StringVar(&scope.Account, "account", "", "the `account` of server groups and load balancers (default "+fallback+")")
	cmd.Flags().StringVarP(&scope.Namespace, "namespace", "n", "", "their `namespace` (default "+fallback+")")
	return &scope
}

// newOperationCommand takes as many arguments as use names in capitals. Complete may be nil.
func newOperationCommand(verb servergroup.Verb, use, short string, complete func(*cobra.Command, *client.OperationRequest, []string) error) *cobra.Command {
	required, _, _ := strings.Cut(strings.ReplaceAll(use, " -", " ["), " [")
	cmd := &cobra.Command{Use: use, Short: short, Args: func(cmd *cobra.Command, args []string) error {
		if len(args) != strings.Count(required, " ") {
			return fmt.Errorf("write \"%s %s\"", cmd.Parent().CommandPath(), use)
		}
		return nil
	}}
	request, scope := client.OperationRequest{Type: verb}, scopeFlags(cmd, `"default"`)
	var dryRun dryRunFlag
	cmd.Flags().VarPF(&dryRun, "dry-run", "", "show the steps, and change nothing").NoOptDefVal = "true"
	wait := cmd.Flags().Bool("wait", true, "follow the operation to its end; with --wait=false it goes on by itself")
	if verb != servergroup.Enable {
		cmd.Flags().BoolVar(&request.Force, "force", false, "go on even if a load balancer is left without pods")
		cmd.Flags().TextVar(&request.DrainTimeout, "drain-timeout", request.DrainTimeout, "how long requests in flight are waited for, as a `duration` (default the group's, or 1m)")
		cmd.Flags().Lookup("drain-timeout").DefValue = ""
	}
	if verb != servergroup.Disable && verb != servergroup.Destroy {
		cmd.Flags().TextVar(&request.ReadyTimeout, "ready-timeout", request.ReadyTimeout, "how long pods may take to turn ready, as a `duration` (default the group's, or 5m)")
		cmd.Flags().Lookup("ready-timeout").DefValue = ""
	}
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if request.Scope = *scope; len(args) > 0 {
			request.Name = args[0]
		}
		if complete != nil {
			if err := complete(cmd, &request, args); err != nil {
				return err
			}
		}
		operation, err := c.StartOperation(ctx, request, client.WriteOptions{DryRun: bool(dryRun)})
		switch {
		case err != nil:
			return err
		case bool(dryRun):
			printWarnings(cmd, operation.Warnings)
			for i, step := range operation.Steps {
				fmt.Fprintf(cmd.OutOrStdout(), "%d. %s (dry run)\n", i+1, safeLine(step.Text))
			}
			return nil
		case !*wait:
			printWarnings(cmd, operation.Warnings)
			fmt.Fprintln(cmd.OutOrStdout(), safeLine("operation/"+operation.ID+" started"))
			return nil
		}
		return follow(ctx, cmd, c, operation)
	})
}

func newDeployCommand(verb servergroup.Verb, use, short string) *cobra.Command {
	var paths *[]string
	cmd := newOperationCommand(verb, use, short, func(cmd *cobra.Command, request *client.OperationRequest, _ []string) error {
		if len(*paths) == 0 && verb == servergroup.Clone {
			return nil
		} else if len(*paths) == 0 {
			return errors.New(`name the manifest with -f, as in "sluice rollout deploy -f shop.yaml"`)
		}
		in, err := readInputs(*paths, cmd.InOrStdin())
		if err != nil {
			return err
		} else if len(in.objects) != 1 || in.objects[0].Kind != servergroup.GroupKind {
			return fmt.Errorf(`%s: give one manifest of the kind ServerGroup; a LoadBalancer goes to "sluice apply -f"`, manifest.Invalid)
		}
		if verb == servergroup.Deploy {
			if err := rollout.Check(in.objects[0]); err != nil {
				return in.locate(err)
			}
		}
		written, err := rollout.RequestOf(in.objects[0])
		if request.Spec = written.Spec; verb == servergroup.Clone {
			request.Cluster = written.Name
		} else {
			request.Name = written.Name
		}
		return in.locate(err)
	})
	paths = filenameFlag(cmd)
	return cmd
}

func newResizeCommand() *cobra.Command {
	return newOperationCommand(servergroup.Resize, "resize GROUP N|MIN-MAX", "Set a server group's size, or the bounds of its autoscaler",
		func(_ *cobra.Command, request *client.OperationRequest, args []string) error {
			for i, text := range strings.SplitN(args[1], "-", 2) {
				n, err := strconv.ParseUint(text, 10, 31)
				if err != nil {
					return fmt.Errorf(`%q is neither a number of pods nor an autoscaler's bounds, such as "2-10"`, args[1])
				}
				*[]**int32{&request.Replicas, &request.MaxReplicas}[i] = new(int32(n))
			}
			return nil
		})
}

func newRollbackCommand() *cobra.Command {
	var to *string
	cmd := newOperationCommand(servergroup.Rollback, "rollback CLUSTER [--to GROUP]", "Return a cluster's traffic to an earlier server group",
		func(_ *cobra.Command, request *client.OperationRequest, _ []string) error {
			request.To = *to
			return nil
		})
	to = cmd.Flags().String("to", "", "the `group` to return to (default the previous one)")
	return cmd
}

func newFollowCommand(use, short string, first func(*client.Client, context.Context, string) (client.Operation, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) != 1 {
			return errors.New(`name one operation: see "sluice get operations"`)
		}
		operation, err := first(c, ctx, strings.TrimPrefix(args[0], "operation/"))
		if err != nil {
			return err
		}
		return follow(ctx, cmd, c, operation)
	})
}

const (
	followEvery = 200 * time.Millisecond
	// followPatience is how long the server may be away: behind one address, another replica soon answers.
	followPatience = time.Minute
)

// follow shows each step as it begins, and what it waits for.
func follow(ctx context.Context, cmd *cobra.Command, c *client.Client, o client.Operation) error {
	progress, shown, warned, waitingFor := cmd.ErrOrStderr(), 0, 0, ""
	fmt.Fprintln(progress, safeLine(fmt.Sprintf("operation/%s: %s %s", o.ID, o.Type, o.Name)))
	for answered := time.Now(); ; time.Sleep(followEvery) {
		for ; shown < len(o.Steps) && o.Steps[shown].State != servergroup.Pending; shown++ {
			if step := o.Steps[shown]; step.State != servergroup.Skipped {
				if shown > 0 && (o.Steps[shown-1].State == servergroup.Failed || o.Steps[shown-1].State == servergroup.Skipped) {
					fmt.Fprintln(progress, "rolling back")
				}
				fmt.Fprintln(progress, "  "+safeLine(step.Text))
			}
		}
		if shown > 0 && o.Steps[shown-1].WaitingFor != waitingFor {
			if waitingFor = o.Steps[shown-1].WaitingFor; waitingFor != "" {
				fmt.Fprintln(progress, "    waiting for "+safeLine(waitingFor))
			}
		}
		printWarnings(cmd, o.Warnings[min(warned, len(o.Warnings)):])
		if warned = max(warned, len(o.Warnings)); o.State.Over() {
			return conclude(cmd, o)
		}
		if next, err := c.Operation(ctx, o.ID); err == nil {
			o, answered = next, time.Now()
		} else if time.Since(answered) > followPatience {
			return fmt.Errorf(`UNREACHABLE: the operation goes on at another replica, if there is one: follow it there with "sluice rollout status %s" (%s)`, o.ID, err.Error())
		}
	}
}

func conclude(cmd *cobra.Command, o client.Operation) error {
	switch o.State {
	case servergroup.RolledBack:
		return fmt.Errorf("ROLLED_BACK: %s", safeLine(o.Error))
	case servergroup.Failed:
		return fmt.Errorf("%s: %s", rollout.OperationFailed, safeLine(o.Error))
	}
	subject := manifest.Reference(servergroup.GroupKind, o.Group)
	result := map[servergroup.Verb]string{
		servergroup.Deploy: subject + " deployed", servergroup.Clone: subject + " deployed", servergroup.Rollback: subject + " restored",
		servergroup.Resize: subject + " resized", servergroup.Enable: subject + " enabled", servergroup.Disable: subject + " disabled",
		servergroup.Destroy: subject + " destroyed", servergroup.Terminate: "pod/" + o.Name + " terminated",
		servergroup.ApplyBalancer: "loadbalancer/" + o.Name + " applied", servergroup.DeleteBalancer: "loadbalancer/" + o.Name + " deleted",
	}[o.Type]
	fmt.Fprintln(cmd.OutOrStdout(), safeLine(result))
	return nil
}
