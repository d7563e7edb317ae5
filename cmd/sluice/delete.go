package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/servergroup"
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
	scope := scopeFlags(cmd, `"default"`)
	return remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := deletionTargets(cmd, *paths, args, *scope)
		if err != nil {
			return err
		}
		var revision uint64
		var failures []error
		gone := map[string]bool{}
		for _, target := range targets {
			switch outcome, err := target.delete(ctx, c, flags.options(), gone); {
			case err == nil:
				printOutcome(cmd, outcome)
				revision = outcome.Revision
				for _, result := range outcome.Results {
					gone[manifest.Reference(result.Kind, result.Name)] = true
				}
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

type deletionTarget struct {
	kind, name string
	scope      client.Scope
}

// delete takes the references of what the command has deleted so far. After a dry run the server still has those.
func (t deletionTarget) delete(ctx context.Context, c *client.Client, options client.WriteOptions, gone map[string]bool) (client.Outcome, error) {
	outcome, err := c.In(t.scope).Delete(ctx, t.kind, t.name, options)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != string(manifest.InUse) || !options.DryRun {
		return outcome, err
	}
	var usage managed.Usage
	if object, readErr := c.Get(ctx, t.kind, t.name); readErr != nil || json.Unmarshal(object.Status, &usage) != nil {
		return outcome, err
	}
	userKind := managed.DeploymentKind
	if t.kind == managed.ClusterKind {
		userKind = managed.EnvironmentKind
	}
	if slices.ContainsFunc(usage.UsedBy, func(user string) bool { return !gone[manifest.Reference(userKind, user)] }) {
		return outcome, err
	}
	return client.Outcome{DryRun: true, Results: []manifest.Result{{Kind: t.kind, Name: t.name, Action: manifest.Deleted}}}, nil
}

// deletionTargets reads what to delete from the files, or else from the arguments. Each comes before what it refers to.
func deletionTargets(cmd *cobra.Command, paths, args []string, scope client.Scope) (targets []deletionTarget, _ error) {
	groups, scopes := [][]string{args}, []client.Scope{scope}
	if len(paths) > 0 {
		in, err := readInputs(append(paths, args...), cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		groups, scopes = nil, nil
		for _, object := range in.objects {
			own := scope
			if object.Kind == servergroup.BalancerKind {
				request, err := rollout.RequestOf(object)
				if err == nil {
					own, err = rollout.Agree(scope, request.LoadBalancer.Scope)
				}
				if err != nil {
					return nil, in.locate(err)
				}
			}
			groups, scopes = append(groups, []string{object.Kind, storedName(object)}), append(scopes, own)
		}
	}
	for i, group := range groups {
		kind, names, err := parseTarget(group)
		if err == nil && len(paths) == 0 {
			_, err = kind.within(new(client.Client), scope)
		}
		switch {
		case err != nil:
			return nil, err
		case kind.stored == "":
			return nil, fmt.Errorf(`%s: %s are only reported, and cannot be deleted: remove a stored host with "sluice delete route NAME"`, manifest.NotSupported, kind.names[0])
		case len(names) == 0:
			return nil, errors.New(`name what to delete, as in "sluice delete route example.com"`)
		}
		for _, name := range names {
			targets = append(targets, deletionTarget{kind.stored, name, scopes[i]})
		}
	}
	order := managed.Kinds()
	slices.SortStableFunc(targets, func(a, b deletionTarget) int { return slices.Index(order, b.kind) - slices.Index(order, a.kind) })
	return targets, nil
}
