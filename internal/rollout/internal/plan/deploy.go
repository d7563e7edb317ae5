package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	defaultKeep = 2
	versions    = 1000
)

// Names returns those that a cluster's next group may have, in the order in which they are tried.
func (inv *Inventory) Names(cluster string) (names []string) {
	next := 0
	if groups := inv.Cluster(cluster); len(groups) > 0 {
		newest, _ := strconv.Atoi(groups[len(groups)-1].Version()[1:]) // Sluice has named it
		next = newest + 1
	}
	for i := range versions {
		name := fmt.Sprintf("%s-v%03d", cluster, (next+i)%versions)
		if _, taken := inv.Group(name); !taken {
			names = append(names, name)
		}
	}
	return names
}

// Wish is a group that is to be made.
type Wish struct {
	Cluster, Name string
	Spec          servergroup.Spec
	// Template is that of the spec, which [Check] has returned.
	Template corev1.PodTemplateSpec
	// Registries name the account's image pull Secrets.
	Registries []string
}

// Deploy plans a new group, and the end of the older ones.
func Deploy(inv *Inventory, request servergroup.Request, wish Wish) (Plan, error) {
	older, strategy := inv.Cluster(wish.Cluster), cmp.Or(wish.Spec.Strategy, servergroup.None)
	rolling := strategy == servergroup.Rolling
	switch isRolling := inv.Deployments[wish.Cluster] != nil || slices.ContainsFunc(older, Group.isRolling); {
	case isRolling && !rolling:
		return Plan{}, manifest.Errorf(WrongStrategy, "spec.strategy", "the cluster %s is a Deployment, which %s cannot work with: write rolling, or destroy its groups first", wish.Cluster, strategy)
	case rolling && !isRolling && len(older) > 0:
		return Plan{}, manifest.Errorf(WrongStrategy, "spec.strategy", "the cluster %s has groups that a Deployment would not replace: keep its strategy, or destroy them first", wish.Cluster)
	}
	for _, name := range wish.Spec.LoadBalancers {
		if inv.Balancers[name] == nil {
			return Plan{}, invalid("spec.loadBalancers", "Sluice has created no load balancer %q in the namespace %s: apply its manifest first", name, inv.Namespace)
		}
	}
	g := Group{ReplicaSet: wish.replicaSet(inv.Scope, older)}
	p := &planner{Plan: Plan{Group: g.Name}, inv: inv, request: request}
	size := *cmp.Or(wish.Spec.Replicas, new(int32(1)))
	serving := slices.DeleteFunc(slices.Clone(older), func(o Group) bool { return !o.Enabled() })
	if strategy != servergroup.None {
		var covered []string
		if size > 0 {
			covered = g.Balancers()
		}
		if err := p.checkLeaving(covered, serving...); err != nil {
			return Plan{}, err
		}
	}

	create := step(CreateGroup, g.Name, "create %s with %d pods", g.Name, *g.Spec.Replicas)
	create.Group = g.ReplicaSet
	if p.add(create); rolling {
		p.try(roll(g, &Size{Replicas: size}))
	}
	p.try(p.awaitReady(g))
	p.try(p.awaitRouted(g)...)
	var replaced []Group
	if strategy == servergroup.BlueGreen || strategy == servergroup.Highlander {
		replaced = serving
	}
	for _, o := range replaced {
		p.try(p.disable(o, o.Balancers()))
	}
	if watch := wish.Spec.Watch; watch != nil && watch.Period > 0 {
		s := step(Watch, g.Name, "watch the replies of %s for %s", g.Name, watch.Period)
		s.Watch, s.Timeout = watch, watch.Period
		p.try(s)
	}
	for _, o := range replaced {
		p.add(p.drain(o)...)
	}
	p.prune(older, strategy, wish.Spec.Keep)
	p.undoDeploy(g, older, serving, replaced)
	return p.Plan, nil
}

// prune keeps the groups that have just served, and then the newest that have not failed.
func (p *planner) prune(older []Group, strategy servergroup.Strategy, keep *int) {
	kept := *cmp.Or(keep, new(defaultKeep))
	switch strategy {
	case servergroup.None:
		return
	case servergroup.Highlander:
		kept = 0
	}
	rank := func(g Group) int64 {
		if g.Enabled() {
			return math.MaxInt32 + int64(g.order())
		}
		return int64(g.order())
	}
	for _, g := range slices.SortedFunc(slices.Values(older), func(a, b Group) int { return cmp.Compare(rank(b), rank(a)) }) {
		if kept > 0 && (!g.Failed() || g.Enabled()) {
			kept--
			continue
		}
		// One that was disabled a moment ago may still have requests.
		if g.Deployment = nil; !g.Enabled() && !g.isRolling() {
			p.add(p.drain(g)...)
		}
		p.add(destroy(g))
	}
}

// undoDeploy leaves the new group for its owner to look at. With nothing to go back to, it stays enabled.
func (p *planner) undoDeploy(g Group, older, serving, replaced []Group) {
	if i := slices.IndexFunc(older, func(o Group) bool { return o.Deployment != nil }); i >= 0 {
		p.Undo = []Step{roll(older[i], &Size{Replicas: older[i].Size()}), p.awaitReady(older[i])}
	} else if len(serving) > 0 {
		for _, o := range replaced {
			p.Undo = append(append(p.Undo, enable(o)), p.awaitRouted(o)...)
		}
		p.Undo = append(append(p.Undo, p.disable(g, shared(g, serving...))), p.drain(g)...)
	}
	if p.Undo != nil {
		p.Undo = slices.Insert(p.Undo, 0, markFailed(g))
	}
}

func (w Wish) replicaSet(scope servergroup.Scope, older []Group) *appsv1.ReplicaSet {
	settings, _ := json.Marshal(w.Spec.Settings) // it holds only text and numbers
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name, Namespace: scope.Namespace, Annotations: map[string]string{settingsNote: string(settings), orderNote: "1"}},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: cmp.Or(w.Spec.Replicas, new(int32(1))), Template: *w.Template.DeepCopy(),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{w.Name: "true"}},
		},
	}
	set.Labels = ownLabels(scope.Account, w.Name)
	set.Labels[clusterLabel] = w.Cluster
	if len(older) > 0 {
		set.Annotations[orderNote], set.Annotations[replacesNote] = strconv.Itoa(older[len(older)-1].order()+1), current(older).Name
	}
	labels := map[string]string{}
	if w.Spec.Strategy == servergroup.Rolling {
		// The Deployment adopts the set by its own labels, and sizes it.
		set.Spec.Replicas, set.Spec.Selector.MatchLabels[versionLabel] = new(int32(0)), w.Name[len(w.Name)-3:]
		set.Labels[w.Cluster], labels[w.Cluster] = "true", "true"
	}
	maps.Copy(labels, w.Template.Labels)
	maps.Copy(labels, set.Spec.Selector.MatchLabels)
	for _, name := range w.Spec.LoadBalancers {
		labels[balancerPrefix+name] = "true"
	}
	set.Spec.Template.Labels = labels
	for _, name := range w.Registries {
		if secret, pod := (corev1.LocalObjectReference{Name: name}), &set.Spec.Template.Spec; !slices.Contains(pod.ImagePullSecrets, secret) {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
		}
	}
	return set
}

// NewDeployment returns the Deployment of a group's cluster.
func NewDeployment(account string, g Group, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: g.Cluster(), Namespace: g.Namespace, Labels: ownLabels(account, g.Cluster())},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Template: g.Spec.Template,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{g.Cluster(): "true"}},
			// No pod goes before its successor is ready.
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}},
			// Kubernetes would take a new set without pods for the oldest, and delete it first.
			RevisionHistoryLimit: new(int32(math.MaxInt32)),
		},
	}
}
