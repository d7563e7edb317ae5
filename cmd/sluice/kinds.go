package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/route"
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

// isHost reports whether name, in any spelling, is one of those host names.
func isHost(name string, names ...string) bool {
	name, err := route.ParseHostName(name)
	return err == nil && slices.Contains(names, name)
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

func routeView() view[client.Object] {
	return manifestView(routes.Name, []string{"NAME", "STATE", "VERSION", "PROBLEMS"},
		func(o client.Object, _ routes.Spec, status routes.Status) []string {
			return []string{status.State, o.Metadata.ResourceVersion, strings.Join(status.Problems, "; ")}
		},
		func(t table, spec routes.Spec, status routes.Status) {
			t.field("State", status.State)
			t.field("Problems", status.Problems...)
			t.field("HCL", strings.Split(safeText(spec.HCL), "\n")...)
		})
}

func hostView() view[client.Host] {
	return view[client.Host]{
		noun: "host",
		list: (*client.Client).Hosts,
		named: func(h client.Host, name string) bool {
			return h.Name == name || isHost(name, h.Name) || isHost(name, h.Aliases...)
		},
		columns: []string{"NAME", "SOURCE", "TLS", "LOCATIONS", "HEALTHY", "FAULT"},
		row: func(h client.Host) []string {
			return []string{h.Name, h.Source.String(), h.TLS, strconv.Itoa(len(h.Locations)), healthOf(h), h.Fault}
		},
		describe: describeHost,
	}
}

// healthOf counts each of a host's upstreams once. It is healthy if it is so in every location.
func healthOf(h client.Host) string {
	all, failing := map[string]bool{}, map[string]bool{}
	for _, location := range h.Locations {
		for _, backend := range location.Backends {
			for _, upstream := range backend.Upstreams {
				if all[upstream.Address] = true; !upstream.Healthy {
					failing[upstream.Address] = true
				}
			}
		}
	}
	if len(all) == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", len(all)-len(failing), len(all))
}

func describeHost(t table, h client.Host) {
	t.field("Host", h.Name)
	t.field("Aliases", strings.Join(h.Aliases, ", "))
	t.field("Source", fmt.Sprintf("%s (%s)", h.Source, h.Origin))
	t.field("Listen", strings.Join(h.Listen, ", "))
	t.field("TLS", h.TLS)
	t.field("Fault", h.Fault)
	for _, location := range h.Locations {
		describeLocation(t, location)
	}
}

func describeLocation(t table, l client.Location) {
	t.field("Location", fmt.Sprintf("%s (%s)", l.Name, l.Origin))
	t.field("  Fault", l.Fault)
	var blocks []string
	for _, block := range l.Blocks {
		if block.Inherited {
			block.Name += " (the host's)"
		}
		blocks = append(blocks, block.Name)
	}
	t.field("  Blocks", strings.Join(blocks, ", "))
	if l.AllowHTTP {
		t.field("  Plain HTTP", "allowed")
	}
	if l.Unlogged {
		t.field("  Access log", "off")
	}
	for _, backend := range l.Backends {
		describeBackend(t, backend)
	}
	if pages := l.ErrorPages; pages != nil {
		t.field("  Error pages", "for "+strings.Trim(fmt.Sprint(pages.Statuses), "[]"))
		describeBackend(t, pages.Backend)
	}
}

func describeBackend(t table, backend client.Backend) {
	switch {
	case backend.Group == "":
	case backend.Backup:
		t.field("  Group", backend.Group+", backup")
	case backend.Steered:
		t.field("  Group", fmt.Sprintf("%s, weight %d, and steered requests", backend.Group, backend.Weight))
	default:
		t.field("  Group", fmt.Sprintf("%s, weight %d", backend.Group, backend.Weight))
	}
	t.field("  Balance", backend.Balance)
	var upstreams []string
	for _, u := range backend.Upstreams {
		health := "unhealthy"
		if u.Healthy {
			health = "healthy"
		}
		upstreams = append(upstreams, fmt.Sprintf("%s (%s, %d in flight)", u.Address, health, u.InFlight))
	}
	t.field("  Upstreams", upstreams...)
}

func certificateView() view[client.Certificate] {
	return view[client.Certificate]{
		noun:    "certificate",
		list:    (*client.Client).Certificates,
		named:   func(c client.Certificate, name string) bool { return isHost(name, c.Name) },
		columns: []string{"NAME", "KIND", "STATE", "EXPIRES", "NEXT ATTEMPT", "ERROR"},
		row: func(c client.Certificate) []string {
			return []string{c.Name, c.Kind, c.State, timeText(c.NotAfter), timeText(c.NextAttempt), c.Error}
		},
		describe: func(t table, c client.Certificate) {
			t.field("Name", c.Name)
			t.field("Kind", c.Kind)
			t.field("State", c.State)
			t.field("Issuer", c.Issuer)
			t.field("Serial", c.Serial)
			t.field("Valid from", timeText(c.NotBefore))
			t.field("Expires", timeText(c.NotAfter))
			t.field("Next attempt", timeText(c.NextAttempt))
			if c.Failures > 0 {
				t.field("Failures", strconv.Itoa(c.Failures))
			}
			t.field("Error", c.Error)
		},
	}
}

func replicaView() view[client.Replica] {
	labels := []string{"Name", "Ready", "Revision", "In flight", "Version", "Address", "Started", "Error"}
	row := func(r client.Replica) []string {
		return []string{r.ID, strconv.FormatBool(r.Ready), strconv.FormatUint(r.Revision, 10), strconv.FormatInt(r.InFlight, 10), r.Version, r.Address, timeText(r.Started), r.Error}
	}
	return view[client.Replica]{
		noun:    "replica",
		list:    (*client.Client).Replicas,
		named:   func(r client.Replica, name string) bool { return r.ID == name },
		columns: strings.Split(strings.ToUpper(strings.Join(labels, ",")), ","),
		row:     row,
		describe: func(t table, r client.Replica) {
			for i, value := range row(r) {
				t.field(labels[i], value)
			}
		},
	}
}
