package ingressbuilder

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/store"
)

// Kinds returns the four kinds of manifest, for a registry.
func (b *Builder) Kinds() []manifest.Kind {
	drivers := define(managed.DriverKind, driverDocument, admitDriver, b.usage(driverDocument))
	drivers.ParseName = parseDriverName
	drivers.StoredName = func(name string, spec json.RawMessage) (string, error) {
		var driver managed.Driver
		if err := manifest.Decode(spec, "spec", &driver); err != nil {
			return "", err
		}
		return managed.DriverName(name, driver.Version), cmp.Or(checkLabel("metadata.name", name), checkVersion(driver.Version))
	}
	deployments := define(managed.DeploymentKind, deploymentDocument, admitDeployment, func() func(string) managed.DeploymentStatus {
		c := b.catalog()
		return func(name string) managed.DeploymentStatus { return b.status(c, name) }
	})
	deployments.Review = b.review // it covers all four
	return []manifest.Kind{
		define(managed.ClusterKind, clusterDocument, admitCluster, b.usage(clusterDocument)).Kind(),
		define(managed.EnvironmentKind, environmentDocument, b.admitEnvironment, b.usage(environmentDocument)).Kind(),
		drivers.Kind(),
		deployments.Kind(),
	}
}

// admitter checks one object by itself, and completes what is to be stored.
type admitter[Spec any] func(*manifest.Plan, manifest.Input[Spec, stored[Spec]], *stored[Spec]) error

func define[Spec, Status any](kind, document string, admit admitter[Spec], observe func() func(name string) Status) manifest.Definition[Spec, stored[Spec], Status] {
	return manifest.Definition[Spec, stored[Spec], Status]{
		Name:      kind,
		Stored:    storedKind[Spec](document),
		ParseName: func(name string) (string, error) { return name, checkLabel("", name) },
		Admit: func(p *manifest.Plan) func(manifest.Input[Spec, stored[Spec]]) (stored[Spec], error) {
			return func(in manifest.Input[Spec, stored[Spec]]) (stored[Spec], error) {
				body := stored[Spec]{Namespace: in.Metadata.Namespace, Spec: in.Spec}
				err := admit(p, in, &body)
				return body, err
			}
		},
		View: func(name string, body stored[Spec]) (manifest.Metadata, Spec) {
			name, _, _ = strings.Cut(name, "@")
			return manifest.Metadata{Name: name, Namespace: body.Namespace}, body.Spec
		},
		Observe: func() func(string, store.Revision, stored[Spec]) Status {
			statusOf := observe()
			return func(name string, _ store.Revision, _ stored[Spec]) Status { return statusOf(name) }
		},
	}
}

func parseDriverName(text string) (string, error) {
	name, version, ok := strings.Cut(text, "@")
	if !ok {
		return "", errors.New("a driver is addressed as NAME@VERSION")
	}
	if checkLabel("", name) != nil || checkVersion(version) != nil {
		return "", errors.New("it is not the NAME@VERSION of a driver")
	}
	return text, nil
}

func admitCluster(_ *manifest.Plan, _ manifest.Input[managed.Cluster, stored[managed.Cluster]], body *stored[managed.Cluster]) error {
	return admitSettings(&body.Spec.Config)
}

func (b *Builder) admitEnvironment(_ *manifest.Plan, in manifest.Input[managed.Environment, stored[managed.Environment]], body *stored[managed.Environment]) error {
	spec := &body.Spec
	spec.Cluster, spec.Namespace = cmp.Or(spec.Cluster, "default"), cmp.Or(spec.Namespace, in.Metadata.Name)
	if err := cmp.Or(checkLabel("spec.cluster", spec.Cluster), checkLabel("spec.namespace", spec.Namespace)); err != nil {
		return err
	}
	if watched := b.options.Kubernetes.Namespaces; len(watched) > 0 && !slices.Contains(watched, spec.Namespace) {
		return invalid("spec.namespace", "Sluice is limited to other namespaces than %s: add it to namespaces in the kubernetes block", spec.Namespace)
	}
	if dedicated := spec.Config.DedicatedIngress; dedicated != nil {
		if err := checkClass("spec.config.dedicated_ingress.class", dedicated.Class); err != nil {
			return err
		}
	}
	return admitSettings(&spec.Config.Settings)
}

func admitDriver(_ *manifest.Plan, _ manifest.Input[managed.Driver, stored[managed.Driver]], body *stored[managed.Driver]) error {
	body.Spec.Services = append([]managed.DriverService{}, body.Spec.Services...)
	return checkDriver(body.Spec)
}

func admitDeployment(p *manifest.Plan, in manifest.Input[managed.Deployment, stored[managed.Deployment]], body *stored[managed.Deployment]) error {
	spec, name := &body.Spec, in.Metadata.Name
	if err := cmp.Or(checkLabel("spec.driver", spec.Driver), checkVersion(spec.Version), checkLabel("spec.environment", spec.Environment)); err != nil {
		return err
	}
	if in.Current == nil {
		body.ID = build.NewID(name, spec.Environment)
		return admitConfig(&spec.Config)
	}
	body.ID = in.Current.ID
	before := in.Current.Spec.Config
	if !hasConfig(in.Written) {
		spec.Config = before
		return nil
	}
	warnOfOmissions(p, name, before, spec.Config)
	return admitConfig(&spec.Config)
}

// warnOfOmissions names what may expose a service by being left out of a config.
func warnOfOmissions(p *manifest.Plan, name string, before, after managed.DeploymentConfig) {
	if after.Services == nil && len(before.Services) > 0 {
		var names []string
		for _, override := range before.Services {
			names = append(names, override.Name)
		}
		p.Warn(managed.DeploymentKind, name, "the config replaces the stored one and has no services, so it clears the override of %s", strings.Join(names, ", "))
	}
	if after.IPWhitelist == nil && len(before.IPWhitelist) > 0 {
		p.Warn(managed.DeploymentKind, name, "the config replaces the stored one and has no ip_whitelist, so it removes the deployment's own (%s)", list(before.IPWhitelist))
	}
}

// hasConfig counts a key whose value is null, as that asks to inherit.
func hasConfig(spec json.RawMessage) bool {
	var written struct {
		Config map[string]json.RawMessage `json:"config"`
	}
	return json.Unmarshal(spec, &written) == nil && len(written.Config) > 0
}

func (b *Builder) usage(kind string) func() func(string) managed.Usage {
	return func() func(string) managed.Usage {
		users := b.catalog().users()
		return func(name string) managed.Usage {
			return managed.Usage{UsedBy: append([]string{}, users[store.Key{Kind: kind, Name: name}]...)}
		}
	}
}

const builderOff = "this replica builds nothing: add the block ingress_builder { enabled = true }, unless another replica of its store has it"

func (b *Builder) status(c *catalog, name string) managed.DeploymentStatus {
	d := c.built[name]
	if d == nil { // it was deleted during the read
		return managed.DeploymentStatus{State: managed.Pending}
	}
	status, r := d.Status, c.records[name]
	status.State = managed.Pending
	switch {
	case r != nil && r.err != nil:
		status.Problems = []string{"its objects are left as they are, because " + r.err.Error()}
	case r != nil && d.err == nil && r.body.Inputs == d.digest:
		status.State, status.Problems = managed.Ready, r.body.Problems
	case b.cluster == nil:
		status.Warnings = append(slices.Clip(status.Warnings), builderOff)
	}
	if len(status.Problems) > 0 {
		status.State = managed.Failing
	}
	return status
}
