package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

// checkRequest refuses a field that its type has no use for, and settles the scope.
func checkRequest(r *servergroup.Request) error {
	const deploy, clone, resize, rollback = servergroup.Deploy, servergroup.Clone, servergroup.Resize, servergroup.Rollback
	ofGroups := []servergroup.Verb{deploy, clone, resize, rollback, servergroup.Enable, servergroup.Disable, servergroup.Destroy, servergroup.Terminate}
	if all := append(slices.Clip(ofGroups), servergroup.ApplyBalancer, servergroup.DeleteBalancer); !slices.Contains(all, r.Type) {
		return manifest.Errorf(manifest.Invalid, "type", "it must be one of %v, not %.40q", all, r.Type)
	}
	for _, f := range []struct {
		name  string
		given bool
		verbs []servergroup.Verb
	}{
		{"spec", r.Spec != nil, []servergroup.Verb{deploy, clone}},
		{"cluster", r.Cluster != "", []servergroup.Verb{clone}},
		{"replicas", r.Replicas != nil || r.MaxReplicas != nil, []servergroup.Verb{resize}},
		{"to", r.To != "", []servergroup.Verb{rollback}},
		{"loadBalancer", r.LoadBalancer != nil, []servergroup.Verb{servergroup.ApplyBalancer}},
		{"a timeout", r.ReadyTimeout+r.DrainTimeout != 0, ofGroups},
	} {
		if f.given && !slices.Contains(f.verbs, r.Type) {
			return manifest.Errorf(manifest.Invalid, "", "%s has no effect in a request of the type %s: remove it", f.name, r.Type)
		}
	}
	var written servergroup.Scope
	switch {
	case r.Type == deploy && r.Spec != nil:
		written = r.Spec.Scope
	case r.Type == servergroup.ApplyBalancer && r.LoadBalancer != nil:
		written = r.LoadBalancer.Scope
	case r.Type == deploy || r.Type == servergroup.ApplyBalancer:
		return manifest.Errorf(manifest.Invalid, "", "a deploy needs spec, and the apply of a load balancer needs loadBalancer")
	case len(validation.IsDNS1123Subdomain(r.Name)) > 0:
		return manifest.Errorf(manifest.Invalid, "name", "%.80q is not the name of a Kubernetes object", r.Name)
	}
	scope, err := Agree(r.Scope, written)
	r.Scope = withDefaults(scope)
	return err
}

// Agree returns the scope of a request and its manifest, unless they differ.
func Agree(asked, written servergroup.Scope) (servergroup.Scope, error) {
	scope := servergroup.Scope{Account: cmp.Or(written.Account, asked.Account), Namespace: cmp.Or(written.Namespace, asked.Namespace)}
	switch {
	case cmp.Or(asked.Account, scope.Account) != scope.Account:
		return scope, manifest.Errorf(manifest.Invalid, "spec.account", "it is %.80q, but %.80q is asked for too: leave one out", scope.Account, asked.Account)
	case cmp.Or(asked.Namespace, scope.Namespace) != scope.Namespace:
		return scope, manifest.Errorf(manifest.Invalid, "spec.namespace", "it is %.80q, but %.80q is asked for too: leave one out", scope.Namespace, asked.Namespace)
	}
	return scope, nil
}

// drafter reads what a plan rests on, and has the API server check what it would create.
type drafter struct {
	site

	request servergroup.Request
	inv     *plan.Inventory
	// subject is the cluster, or the load balancer, once it is known.
	subject string
}

func (m *Manager) drafter(ctx context.Context, request servergroup.Request, scope servergroup.Scope) (d *drafter, err error) {
	d = &drafter{request: request}
	if d.site, err = m.site(scope); err == nil {
		d.inv, err = d.inventory(ctx, request.Type == servergroup.Resize || request.Type == servergroup.Rollback)
	}
	return d, err
}

// draft returns a record without an id. Even with an error, it has its lock if that is known.
func (m *Manager) draft(ctx context.Context, request servergroup.Request) (r record, _ error) {
	d, err := m.drafter(ctx, request, request.Scope)
	if err != nil {
		return r, err
	}
	var p plan.Plan
	switch request.Type {
	case servergroup.Deploy:
		p, err = d.deploy(ctx, request.Name, *request.Spec)
	case servergroup.Clone:
		var cluster string
		var spec servergroup.Spec
		if cluster, spec, err = plan.Clone(d.inv, request); err == nil && spec.Scope != d.Scope {
			d, err = m.drafter(ctx, request, spec.Scope)
		}
		if err == nil {
			p, err = d.deploy(ctx, cluster, spec)
		}
	case servergroup.Rollback:
		d.subject = request.Name
		p, err = plan.Rollback(d.inv, request)
	case servergroup.Terminate:
		p, err = d.terminate(ctx)
	case servergroup.ApplyBalancer:
		d.subject = "load-balancer-" + request.Name
		p, err = d.applyBalancer(ctx)
	case servergroup.DeleteBalancer:
		d.subject = "load-balancer-" + request.Name
		p, err = plan.RemoveBalancer(d.inv, request.Name)
	default:
		d.subject = plan.ClusterOf(request.Name)
		p, err = plan.Change(d.inv, request)
	}
	r.Operation = servergroup.Operation{
		Type: request.Type, Name: request.Name, Scope: d.Scope, Group: p.Group,
		State: servergroup.Pending, Warnings: p.Warnings, Steps: []servergroup.Step{}, Created: time.Now().UTC(),
	}
	r.Lock, r.Undo = d.Account+"/"+d.Namespace+"/"+d.subject, p.Undo
	r.schedule(p.Steps)
	return r, err
}

func (d *drafter) deploy(ctx context.Context, cluster string, spec servergroup.Spec) (p plan.Plan, err error) {
	d.subject = cluster
	wish := plan.Wish{Cluster: cluster, Spec: spec, Registries: d.registries}
	if wish.Template, err = plan.Check(cluster, spec); err != nil {
		return p, err
	}
	for _, name := range d.registries {
		if secret, err := d.Secrets.Get(ctx, name); err != nil {
			return p, err
		} else if secret == nil || secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg {
			return p, manifest.Errorf(manifest.Invalid, "", `the account's Docker registry %s has no pull Secret in the namespace %s: make it with "kubectl create secret docker-registry %[1]s"`, name, d.Namespace)
		}
	}
	if wish.Name, err = d.freeName(ctx, cluster); err != nil {
		return p, err
	}
	if p, err = plan.Deploy(d.inv, d.request, wish); err != nil {
		return p, err
	}
	if spec.Strategy == servergroup.Rolling && d.inv.Deployments[cluster] == nil {
		if other, err := d.Deployments.Get(ctx, cluster); err != nil || other != nil {
			return p, cmp.Or(err, notOurs("Deployment", cluster))
		}
	}
	return p, d.ReplicaSets.Create(ctx, p.Steps[0].Group, true)
}

// freeName also passes over ReplicaSets that are not Sluice's.
func (d *drafter) freeName(ctx context.Context, cluster string) (string, error) {
	for _, name := range d.inv.Names(cluster) {
		if other, err := d.ReplicaSets.Get(ctx, name); err != nil || other == nil {
			return name, err
		}
	}
	return "", manifest.Errorf(manifest.Conflict, "", "every version of the cluster %s is in use: destroy some of its groups", cluster)
}

func (d *drafter) terminate(ctx context.Context) (p plan.Plan, _ error) {
	pod, err := d.Pods.Get(ctx, d.request.Name)
	if err != nil {
		return p, err
	}
	g, err := d.inv.GroupOf(d.request.Name, pod)
	if err != nil {
		return p, err
	}
	d.subject = g.Cluster()
	pods, err := d.pods(ctx, g)
	return plan.Terminate(d.inv, d.request, g, pod, pods), err
}

// applyBalancer returns no step if nothing would change.
func (d *drafter) applyBalancer(ctx context.Context) (p plan.Plan, _ error) {
	spec := *d.request.LoadBalancer
	spec.Scope = d.Scope
	want, err := plan.Service(d.request.Name, spec)
	if err != nil {
		return p, err
	}
	live, err := d.Services.Get(ctx, want.Name)
	if err != nil {
		return p, err
	} else if live != nil && !plan.Owns(d.Account, live) {
		return p, notOurs("Service", want.Name)
	}
	if p = plan.ApplyBalancer(d.inv, want); live != nil && plan.Immutable(live, want) != "" {
		// The old one goes only if the new one will be taken. It still has the name, the node ports and perhaps the address.
		trial := want.DeepCopy()
		trial.Name, trial.GenerateName = "", want.Name+"-"
		if trial.Spec.ClusterIP == live.Spec.ClusterIP && trial.Spec.ClusterIP != corev1.ClusterIPNone {
			trial.Spec.ClusterIP = ""
		}
		for i, port := range trial.Spec.Ports {
			if slices.ContainsFunc(live.Spec.Ports, func(held corev1.ServicePort) bool { return held.NodePort == port.NodePort }) {
				trial.Spec.Ports[i].NodePort = 0
			}
		}
		return p, d.Services.Create(ctx, trial, true)
	}
	result, err := d.Services.Apply(ctx, want, live, true)
	if err == nil && live != nil && equality.Semantic.DeepEqual(result.Spec, live.Spec) && equality.Semantic.DeepEqual(result.Annotations, live.Annotations) {
		p.Steps = nil
	}
	return p, err
}
