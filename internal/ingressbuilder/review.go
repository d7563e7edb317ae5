package ingressbuilder

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/wording"
)

// review holds the store as a request would leave it against the store as it is.
type review struct {
	*Builder

	plan          *manifest.Plan
	steps         map[store.Key]manifest.Step
	before, after *catalog
	// reached names the deployments that the request holds or changes, sorted.
	reached []string
}

func (b *Builder) review(p *manifest.Plan) error {
	steps := p.Steps(storedKinds()...)
	if len(steps) == 0 {
		return nil
	}
	// A host can be taken through a write of any of the four kinds.
	if err := p.Guard("deployments", true); err != nil {
		return err
	}
	r := b.newReview(p, steps)
	for _, step := range steps {
		if err := r.checkReferences(step); err != nil {
			return p.Refuse(step.Key, err)
		}
	}
	for _, name := range r.reached {
		if err := r.checkDeployment(r.before.built[name], r.after.built[name]); err != nil {
			return r.refuse(name, err)
		}
	}
	if err := r.checkClaims(); err != nil {
		return err
	}
	return r.report()
}

func (b *Builder) newReview(p *manifest.Plan, steps []manifest.Step) *review {
	r := &review{Builder: b, plan: p, steps: map[store.Key]manifest.Step{}, before: b.catalog()}
	var documents []store.Document
	for _, step := range steps {
		if r.steps[step.Key] = step; step.Action != manifest.Deleted {
			documents = append(documents, step.Document)
		}
	}
	for _, d := range r.before.documents {
		if _, planned := r.steps[d.Key]; !planned {
			documents = append(documents, d)
		}
	}
	r.after = r.before.next(documents, r.before.classes)
	for _, name := range slices.Sorted(maps.Keys(r.after.built)) {
		if d := r.after.built[name]; d != r.before.built[name] || r.holds(d.deployment.Key) {
			r.reached = append(r.reached, name)
		}
	}
	return r
}

func (r *review) holds(key store.Key) bool {
	_, planned := r.steps[key]
	return planned
}

func (r *review) checkReferences(step manifest.Step) error {
	if users := r.after.users()[step.Key]; step.Action == manifest.Deleted && len(users) > 0 {
		noun := "deployments"
		if step.Kind == clusterDocument {
			noun = "environments"
		}
		return manifest.Errorf(manifest.InUse, "", "it is in use: first delete or move these %s: %s", noun, list(users))
	}
	if step.Kind == environmentDocument && step.Action != manifest.Deleted {
		name := r.after.environments[step.Name].body.Spec.Cluster
		return r.unusable(usable(r.after.clusters[name], clusterDocument, name), managed.EnvironmentKind, step.Name)
	}
	return nil
}

// unusable refuses an object for what it refers to, unless that may only be out of sight.
func (r *review) unusable(err error, kind, name string) error {
	missing, ok := errors.AsType[missingError](err)
	switch {
	case !ok:
		return err
	case r.options.Offline:
		r.plan.Warn(kind, name, "it is not checked against the %s %s, which is not among these manifests", missing.kind, missing.name)
		return nil
	case missing.kind == clusterDocument && kind == managed.DeploymentKind:
		return invalid("spec.environment", "%v", err)
	}
	return invalid("spec."+missing.kind, "%v", err)
}

func (r *review) checkDeployment(before, after *built) error {
	if after.driver != nil && after.driver.err == nil {
		if err := checkOverrides(before, after); err != nil {
			return err
		}
	}
	switch {
	case onlyClears(before, after):
		return nil
	case after.err != nil && r.holds(after.deployment.Key):
		return r.unusable(after.err, managed.DeploymentKind, after.deployment.Name)
	case after.err != nil:
		return nil // it was so before, as nothing in use can be deleted
	}
	for _, problem := range after.Status.Problems {
		old := before != nil && slices.Contains(before.Status.Problems, problem)
		if doubtful := r.options.Offline && slices.Contains(after.Guesses, problem); !old && !doubtful {
			return invalid("", "%s", problem)
		}
	}
	return nil
}

// refuse blames a deployment's fault on itself, or else on what the request changes above it.
func (r *review) refuse(name string, err error) error {
	d := r.after.built[name]
	if r.steps[d.deployment.Key].Action == manifest.Unchanged || !r.holds(d.deployment.Key) {
		spec := d.deployment.body.Spec
		above := []store.Key{{Kind: driverDocument, Name: driverOf(spec)}, {Kind: environmentDocument, Name: spec.Environment}}
		if d.environment != nil {
			above = append(above, store.Key{Kind: clusterDocument, Name: d.environment.body.Spec.Cluster})
		}
		for _, key := range above {
			if refusal, ok := errors.AsType[*manifest.Error](err); ok && r.holds(key) && r.steps[key].Action != manifest.Unchanged {
				refusal.Details.Field, refusal.Details.Reason = "", "in "+manifest.Reference(managed.DeploymentKind, name)+", "+refusal.Details.Reason
				return r.plan.Refuse(key, refusal)
			}
		}
	}
	return r.plan.Refuse(d.deployment.Key, err)
}

func (r *review) checkClaims() error {
	const remedy = "rename a service with service_names, or choose another name, environment or fqdn_suffix"
	holders, changed := map[string]string{}, map[string]bool{}
	for _, name := range r.reached {
		if changed[name] = r.after.built[name] != r.before.built[name]; !changed[name] {
			continue
		}
		for _, claim := range r.after.built[name].claims {
			switch other, taken := holders[claim]; {
			case other == name:
				return r.refuse(name, manifest.Errorf(manifest.NameTaken, "", "two of its services would get the %s: correct service_names", claim))
			case taken:
				return r.refuse(name, manifest.Errorf(manifest.NameTaken, "", "the deployment %s would get the %s too: %s", other, claim, remedy))
			}
			holders[claim] = name
		}
	}
	for _, other := range slices.Sorted(maps.Keys(r.after.built)) {
		for _, claim := range r.after.built[other].claims {
			if name, taken := holders[claim]; taken && !changed[other] {
				return r.refuse(name, manifest.Errorf(manifest.NameTaken, "", "the deployment %s has the %s already: %s", other, claim, remedy))
			}
		}
	}
	return nil
}

// report tells the writer what the request leads to.
func (r *review) report() error {
	for _, name := range r.reached {
		d := r.after.built[name]
		r.plan.Affect(managed.DeploymentKind, name)
		if d.err != nil && r.options.Offline {
			continue
		}
		for _, message := range slices.Concat(d.Status.Problems, d.Status.Warnings) {
			r.plan.Warn(managed.DeploymentKind, name, "%s", message)
		}
	}
	if len(r.reached) > 0 && r.cluster == nil && !r.options.Offline {
		r.plan.Warn(managed.DeploymentKind, r.reached[0], builderOff)
	}
	if r.plan.DryRun() {
		return r.preview()
	}
	return nil
}

func list(names []string) string { return wording.Some(names, maxListed) }
