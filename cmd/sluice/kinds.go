package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/tcpservice"
)

// kind is what get, describe and delete act on.
type kind struct {
	names []string // the plural first
	view  interface {
		show(context.Context, *cobra.Command, *client.Client, []string, outputFormat) error
	}
	// stored is the kind of its manifests, unless it is only reported.
	stored string
}

func kinds() []kind {
	return []kind{
		{[]string{"routes", "route", "rt"}, routeView(), routes.Name},
		{[]string{"hosts", "host", "ho"}, hostView(), ""},
		{[]string{"certificates", "certificate", "certs", "cert"}, certificateView(), ""},
		{[]string{"replicas", "replica", "rep"}, replicaView(), ""},
		{[]string{"clusters", "cluster"}, clusterView(), managed.ClusterKind},
		{[]string{"environments", "environment", "env"}, environmentView(), managed.EnvironmentKind},
		{[]string{"drivers", "driver"}, driverView(), managed.DriverKind},
		{[]string{"deployments", "deployment", "deploy"}, deploymentView(), managed.DeploymentKind},
		{[]string{"services", "service", "svc"}, serviceView(), tcpservice.ServiceKind},
		{[]string{"nodes", "node", "no"}, nodeView(), tcpservice.NodeKind},
		{[]string{"servergroups", "servergroup", "sg"}, serverGroupView(), servergroup.GroupKind},
		{[]string{"loadbalancers", "loadbalancer", "lb"}, loadBalancerView(), servergroup.BalancerKind},
		{[]string{"operations", "operation", "op"}, operationView(), ""},
	}
}

func kindNames() (plurals []string) {
	for _, k := range kinds() {
		plurals = append(plurals, k.names[0])
	}
	return plurals
}

func completeKind(_ *cobra.Command, args []string, _ string) (choices []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		choices = kindNames()
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// parseTarget reads "KIND NAME..." or "KIND/NAME...".
func parseTarget(args []string) (_ kind, names []string, _ error) {
	if len(args) == 0 {
		return kind{}, nil, fmt.Errorf("name a kind: %s", strings.Join(kindNames(), ", "))
	}
	word, _, joined := strings.Cut(args[0], "/")
	if !joined {
		args = args[1:]
	}
	for _, arg := range args {
		if other, _, ok := strings.Cut(arg, "/"); joined && ok && other != word {
			return kind{}, nil, fmt.Errorf("name one kind at a time, not %q and %q", word, other)
		}
		if names = append(names, strings.TrimPrefix(arg, word+"/")); names[len(names)-1] == "" {
			return kind{}, nil, errors.New("a name cannot be empty")
		}
	}
	for _, k := range kinds() {
		if slices.Contains(k.names, strings.ToLower(word)) {
			return k, names, nil
		}
	}
	return kind{}, nil, fmt.Errorf("%s: there is no kind %q; known are: %s", manifest.NotFound, word, strings.Join(kindNames(), ", "))
}

// within returns the client for a scope, which only some kinds have.
func (k kind) within(c *client.Client, scope client.Scope) (*client.Client, error) {
	if scope != (client.Scope{}) && !slices.Contains([]string{"servergroups", "loadbalancers", "operations"}, k.names[0]) {
		return nil, fmt.Errorf("--account and --namespace have no effect on %s: leave them out", k.names[0])
	}
	return c.In(scope), nil
}

// manifestView shows a stored kind. Row gives the columns after the name.
func manifestView[Spec, Status any](kind string, columns []string, row func(client.Object, Spec, Status) []string, describe func(table, Spec, Status)) view[client.Object] {
	// What a newer server sends in another form is left blank.
	parts := func(o client.Object) (spec Spec, status Status) {
		_, _ = json.Unmarshal(o.Spec, &spec), json.Unmarshal(o.Status, &status)
		return spec, status
	}
	return view[client.Object]{
		noun: strings.ToLower(kind),
		list: func(c *client.Client, ctx context.Context) (client.List[client.Object], error) {
			list, err := c.List(ctx, kind)
			return client.List[client.Object]{Items: list.Items, Warnings: list.Warnings}, err
		},
		get: func(c *client.Client, ctx context.Context, name string) (client.Object, error) {
			return c.Get(ctx, kind, name)
		},
		printList: func(cmd *cobra.Command, format outputFormat, items []client.Object) error {
			return printData(cmd.OutOrStdout(), format, manifest.NewList(items...))
		},
		columns: columns,
		row: func(o client.Object) []string {
			spec, status := parts(o)
			return append([]string{storedName(o)}, row(o, spec, status)...)
		},
		describe: func(t table, o client.Object) {
			t.field("Name", storedName(o))
			t.field("Namespace", o.Metadata.Namespace)
			t.field("Tags", o.Metadata.Tags...)
			t.field("Version", o.Metadata.ResourceVersion)
			spec, status := parts(o)
			describe(t, spec, status)
		},
	}
}
