package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
)

func clusterView() view[client.Object] {
	return manifestView(managed.ClusterKind, []string{"NAME", "CLASS", "SUFFIX", "ENVIRONMENTS"},
		func(_ client.Object, spec managed.Cluster, status managed.Usage) []string {
			return []string{textOf(spec.Config.IngressClass), textOf(spec.Config.FQDNSuffix), strconv.Itoa(len(status.UsedBy))}
		},
		func(t table, spec managed.Cluster, status managed.Usage) {
			t.field("Config", yamlLines(spec.Config)...)
			t.field("Environments", status.UsedBy...)
		})
}

func environmentView() view[client.Object] {
	return manifestView(managed.EnvironmentKind, []string{"NAME", "CLUSTER", "NAMESPACE", "DEPLOYMENTS"},
		func(_ client.Object, spec managed.Environment, status managed.Usage) []string {
			return []string{spec.Cluster, spec.Namespace, strconv.Itoa(len(status.UsedBy))}
		},
		func(t table, spec managed.Environment, status managed.Usage) {
			t.field("Cluster", spec.Cluster)
			t.field("Builds in", spec.Namespace)
			t.field("Config", yamlLines(spec.Config)...)
			t.field("Deployments", status.UsedBy...)
		})
}

func driverView() view[client.Object] {
	return manifestView(managed.DriverKind, []string{"NAME", "SERVICES", "DEPLOYMENTS"},
		func(_ client.Object, spec managed.Driver, status managed.Usage) []string {
			var names []string
			for _, service := range spec.Services {
				names = append(names, service.Name)
			}
			return []string{strings.Join(names, ","), strconv.Itoa(len(status.UsedBy))}
		},
		func(t table, spec managed.Driver, status managed.Usage) {
			for _, s := range spec.Services {
				t.field("Service", fmt.Sprintf("%s (%s, %s, port %d)", s.Name, s.Scope, s.Kind, s.Port))
				t.field("  Selector", pairs(s.Selector)...)
			}
			t.field("Values", pairs(spec.Values)...)
			t.field("Deployments", status.UsedBy...)
		})
}

func deploymentView() view[client.Object] {
	return manifestView(managed.DeploymentKind, []string{"NAME", "ID", "DRIVER", "ENVIRONMENT", "STATE", "OVERRIDES", "HOSTS"},
		func(_ client.Object, spec managed.Deployment, status managed.DeploymentStatus) []string {
			var overrides, hosts []string
			for _, override := range spec.Config.Services {
				overrides = append(overrides, override.Name)
			}
			for _, service := range status.DeployedServices {
				hosts = append(hosts, service.Hosts[:min(1, len(service.Hosts))]...)
			}
			driver := managed.DriverName(spec.Driver, spec.Version)
			return []string{status.ID, driver, spec.Environment, string(status.State), strings.Join(overrides, ","), strings.Join(hosts, ",")}
		},
		describeDeployment)
}

func describeDeployment(t table, spec managed.Deployment, status managed.DeploymentStatus) {
	origin := map[bool]string{true: " (overridden)", false: " (inherited)"}
	t.field("ID", status.ID)
	t.field("Driver", managed.DriverName(spec.Driver, spec.Version))
	t.field("Environment", spec.Environment)
	t.field("Builds in", status.Namespace)
	t.field("State", string(status.State))
	t.field("Problems", status.Problems...)
	t.field("Warnings", status.Warnings...)
	for _, s := range status.DeployedServices {
		t.field("Service", fmt.Sprintf("%s (%s, %s, %s:%d)", s.DriverServiceName, s.Scope, s.Kind, s.Name, s.Port))
		if s.IngressName == nil || len(s.Hosts) == 0 {
			continue
		}
		t.field("  Ingress", *s.IngressName)
		t.field("  Class", textOf(s.IngressClass)+origin[s.IngressClassOverridden])
		t.field("  Hosts", append([]string{s.Hosts[0] + origin[s.FQDNSuffixOverridden]}, s.Hosts[1:]...)...)
		t.field("  URL", textOf(s.HumanReadableURL))
		if s.TLS {
			t.field("  TLS", "true")
		}
	}
	t.field("Values", pairs(status.Values)...)
	t.field("Config", yamlLines(spec.Config)...)
}

// storedName returns the name under which a manifest is read and deleted.
func storedName(o client.Object) string {
	var spec managed.Driver
	if o.Kind == managed.DriverKind && json.Unmarshal(o.Spec, &spec) == nil {
		return managed.DriverName(o.Metadata.Name, spec.Version)
	}
	return o.Metadata.Name
}

func textOf(text *string) string { return *cmp.Or(text, new("")) }

func pairs(values map[string]string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, key+"="+values[key])
	}
	return lines
}

// yamlLines gives none for a value without fields.
func yamlLines[T any](value T) []string {
	data, _ := yaml.Marshal(value) // it came as JSON
	return strings.Split(strings.TrimPrefix(strings.TrimSpace(string(data)), "{}"), "\n")
}
