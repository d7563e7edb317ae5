package ingressbuilder

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/store"
)

// catalog is one state of the store, decoded and built. It never changes, and shares
// with the one before it what has not, so a pointer tells whether something has.
type catalog struct {
	head      store.Head
	documents []store.Document
	classes   *build.Classes

	clusters     table[stored[managed.Cluster]]
	environments table[stored[managed.Environment]]
	drivers      table[stored[managed.Driver]]
	deployments  table[stored[managed.Deployment]]
	records      table[record]

	built map[string]*built
	// users returns the sorted names of what refers to each object.
	users func() map[store.Key][]string
}

// table holds the documents of one kind by name.
type table[T any] map[string]*entry[T]

type entry[T any] struct {
	store.Document

	body T
	// err says why the document cannot be read.
	err error
}

func (t table[T]) next(kind store.Kind[T], documents []store.Document) table[T] {
	next := make(table[T], len(t))
	for _, d := range documents {
		if d.Kind != kind.Name {
			continue
		}
		e := t[d.Name]
		if e == nil || e.Version != d.Version || !bytes.Equal(e.Data, d.Data) {
			e = &entry[T]{Document: d}
			e.body, e.err = kind.Decode(d)
		}
		next[d.Name] = e
	}
	return next
}

// inputs is all that a deployment is built from. What it does not lead to is nil.
type inputs struct {
	deployment  *entry[stored[managed.Deployment]]
	driver      *entry[stored[managed.Driver]]
	environment *entry[stored[managed.Environment]]
	cluster     *entry[stored[managed.Cluster]]
	classes     *build.Classes
	builder     string
}

// built is what a deployment comes to.
type built struct {
	inputs
	build.Result

	// err says why nothing can be built. The deployment's objects are then left as they are.
	err    error
	digest string
	// claims holds the hosts and the names of objects, which no two services may share.
	claims []string
}

func (c *catalog) next(documents []store.Document, classes *build.Classes) *catalog {
	next := &catalog{
		documents: documents, classes: classes,
		clusters:     c.clusters.next(storedKind[managed.Cluster](clusterDocument), documents),
		environments: c.environments.next(storedKind[managed.Environment](environmentDocument), documents),
		drivers:      c.drivers.next(storedKind[managed.Driver](driverDocument), documents),
		deployments:  c.deployments.next(storedKind[managed.Deployment](deploymentDocument), documents),
		records:      c.records.next(records(), documents),
		built:        make(map[string]*built, len(c.built)),
	}
	next.users = sync.OnceValue(next.findUsers)
	for name := range next.deployments {
		in := next.inputsOf(name)
		if last := c.built[name]; last != nil && last.inputs == in {
			next.built[name] = last
		} else {
			next.built[name] = in.build()
		}
	}
	return next
}

func (c *catalog) inputsOf(name string) inputs {
	in := inputs{deployment: c.deployments[name], classes: c.classes, builder: c.builderOf(name)}
	spec := in.deployment.body.Spec
	in.driver, in.environment = c.drivers[driverOf(spec)], c.environments[spec.Environment]
	if in.environment != nil {
		in.cluster = c.clusters[in.environment.body.Spec.Cluster]
	}
	return in
}

// builderOf returns the builder's label that a deployment's objects have, or will.
func (c *catalog) builderOf(name string) string {
	if r := c.records[name]; r != nil && r.err == nil {
		return r.body.Builder
	}
	return build.BuilderName(c.classes.Own)
}

// missingError is a reference to an object that is not in the store.
type missingError struct{ kind, name string }

func (e missingError) Error() string {
	return fmt.Sprintf("there is no %s %s: apply it first, or in the same request", e.kind, e.name)
}

func usable[T any](e *entry[T], kind, name string) error {
	if e == nil {
		return missingError{kind, name}
	}
	return e.err
}

func (in inputs) build() *built {
	b, spec := &built{inputs: in}, in.deployment.body.Spec
	b.err = cmp.Or(in.deployment.err, usable(in.driver, driverDocument, driverOf(spec)), usable(in.environment, environmentDocument, spec.Environment))
	if b.err == nil {
		b.err = usable(in.cluster, clusterDocument, in.environment.body.Spec.Cluster)
	}
	if b.err != nil {
		b.Status = managed.DeploymentStatus{ID: in.deployment.body.ID, ServiceIngressOverrides: []managed.OverrideStatus{}, DeployedServices: []managed.DeployedService{}}
		for _, override := range spec.Config.Services {
			b.Status.ServiceIngressOverrides = append(b.Status.ServiceIngressOverrides, managed.OverrideStatus(override))
		}
		b.Status.Problems = []string{"its objects are left as they are, because " + b.err.Error()}
		return b
	}
	b.Result = build.Build(build.Input{
		Name: in.deployment.Name, ID: in.deployment.body.ID, Deployment: spec, Driver: in.driver.body.Spec,
		Environment: in.environment.body.Spec, Cluster: in.cluster.body.Spec, Classes: *in.classes, Builder: in.builder,
	})
	// The versions tell a manifest from the same one that was written, and built, before another.
	versions := fmt.Appendln(nil, in.deployment.Version, in.driver.Version, in.environment.Version, in.cluster.Version)
	sum := sha256.Sum256(slices.Concat(versions, in.deployment.Data, in.driver.Data, in.environment.Data, in.cluster.Data))
	b.digest = hex.EncodeToString(sum[:8])
	for _, service := range b.Status.DeployedServices {
		for _, host := range service.Hosts {
			b.claims = append(b.claims, "host "+host)
		}
	}
	for _, object := range b.Objects {
		b.claims = append(b.claims, object.String())
	}
	return b
}

func (c *catalog) findUsers() map[store.Key][]string {
	users := map[store.Key][]string{}
	add := func(kind, used, by string) {
		key := store.Key{Kind: kind, Name: used}
		users[key] = append(users[key], by)
	}
	for _, name := range slices.Sorted(maps.Keys(c.environments)) {
		add(clusterDocument, c.environments[name].body.Spec.Cluster, name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.deployments)) {
		spec := c.deployments[name].body.Spec
		add(driverDocument, driverOf(spec), name)
		add(environmentDocument, spec.Environment, name)
	}
	return users
}
