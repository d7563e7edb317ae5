// Package plan turns a request, and what a namespace holds, into steps. It does no I/O.
// Each step says what must come to be, so that it can be repeated by whoever takes over.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

// The codes of this package.
const (
	LastEnabledGroup manifest.Code = "LAST_ENABLED_GROUP"
	WrongStrategy    manifest.Code = "WRONG_STRATEGY"
)

const (
	defaultReadyTimeout = servergroup.Duration(5 * time.Minute)
	defaultDrainTimeout = servergroup.Duration(time.Minute)
	maxReplicas         = 10_000
)

// Action is what a step does.
type Action string

// The actions. They are stored, so their names stay.
const (
	CreateGroup Action = "create-group"
	// Roll creates or edits the cluster's Deployment, so that it has the group's template.
	Roll         Action = "roll"
	AwaitReady   Action = "await-ready"
	Enable       Action = "enable"
	AwaitRouted  Action = "await-routed"
	Disable      Action = "disable"
	Drain        Action = "drain"
	Watch        Action = "watch"
	MarkFailed   Action = "mark-failed"
	Destroy      Action = "destroy"
	DrainSurplus Action = "drain-surplus"
	Scale        Action = "scale"
	// DetachPod has the group replace a pod that still serves, and RestorePod undoes that and DrainPod.
	DetachPod      Action = "detach-pod"
	RestorePod     Action = "restore-pod"
	DrainPod       Action = "drain-pod"
	DeletePod      Action = "delete-pod"
	PutBalancer    Action = "put-balancer"
	DeleteBalancer Action = "delete-balancer"
)

// Step is one action, with all that it needs.
type Step struct {
	Action Action `json:"action"`
	Text   string `json:"text"`
	// Target names a group, or a load balancer.
	Target string `json:"target"`
	// Timeout is zero for a step that waits only for the API server.
	Timeout servergroup.Duration `json:"timeout,omitempty"`
	// Reverts says that the plan's undo follows if this step fails or is cancelled.
	Reverts bool `json:"reverts,omitempty"`

	// Guarded has the load balancers that a disable must leave with a ready pod.
	Guarded []string           `json:"guarded,omitempty"`
	Size    *Size              `json:"size,omitempty"`
	Watch   *servergroup.Watch `json:"watch,omitempty"`
	Pod     string             `json:"pod,omitempty"`
	// UID is that of the pod, or of a load balancer that is to go.
	UID     types.UID          `json:"uid,omitempty"`
	Group   *appsv1.ReplicaSet `json:"group,omitempty"`
	Service *corev1.Service    `json:"service,omitempty"`
}

// Size is what a group is scaled to.
type Size struct {
	Replicas int32 `json:"replicas"`
	// Max is zero without an autoscaler.
	Min int32 `json:"min,omitempty"`
	Max int32 `json:"max,omitempty"`
	// Direct sets the count itself, where otherwise the autoscaler is waited for.
	Direct bool `json:"direct,omitempty"`
}

// Plan is all that an operation will do.
type Plan struct {
	// Group is the one that it makes or acts on.
	Group       string
	Steps, Undo []Step
	Warnings    []string
}

// planner holds what the steps of one plan share.
type planner struct {
	Plan

	inv     *Inventory
	request servergroup.Request
}

func (p *planner) add(steps ...Step) { p.Steps = append(p.Steps, steps...) }

// try adds steps whose failure is undone.
func (p *planner) try(steps ...Step) {
	for _, s := range steps {
		s.Reverts = true
		p.add(s)
	}
}

func (p *planner) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func step(action Action, target, format string, args ...any) Step {
	return Step{Action: action, Target: target, Text: fmt.Sprintf(format, args...)}
}

func (p *planner) awaitReady(g Group) Step {
	s := step(AwaitReady, g.Name, "wait until the pods of %s are ready", g.Name)
	s.Timeout = cmp.Or(p.request.ReadyTimeout, g.Settings().ReadyTimeout, defaultReadyTimeout)
	return s
}

// awaitRouted returns no step for a group without load balancers, as does drain.
func (p *planner) awaitRouted(g Group) []Step {
	if len(g.Balancers()) == 0 {
		return nil
	}
	s := step(AwaitRouted, g.Name, "wait until every replica routes to %s", g.Name)
	s.Timeout = p.awaitReady(g).Timeout
	return []Step{s}
}

func (p *planner) drain(g Group) []Step {
	if len(g.Balancers()) == 0 {
		return nil
	}
	return []Step{p.draining(g, step(Drain, g.Name, "wait until no request is in flight to %s", g.Name))}
}

func (p *planner) draining(g Group, s Step) Step {
	s.Timeout = cmp.Or(p.request.DrainTimeout, g.Settings().DrainTimeout, defaultDrainTimeout)
	s.Text += ", for at most " + s.Timeout.String()
	return s
}

func enable(g Group) Step { return step(Enable, g.Name, "enable %s", g.Name) }

// disable is guarded for those load balancers, unless the request is forced.
func (p *planner) disable(g Group, guarded []string) Step {
	s := step(Disable, g.Name, "disable %s", g.Name)
	if !p.request.Force {
		s.Guarded = guarded
	}
	return s
}

func destroy(g Group) Step {
	if g.Deployment != nil {
		return step(Destroy, g.Name, "destroy %s, and the Deployment %s with its older groups", g.Name, g.Cluster())
	}
	return step(Destroy, g.Name, "destroy %s", g.Name)
}

// checkLeaving refuses to leave a load balancer without pods. Those in covered will have others by then.
func (p *planner) checkLeaving(covered []string, leaving ...Group) error {
	var names []string
	for _, g := range leaving {
		names = append(names, g.Name)
	}
	for _, g := range leaving {
		served := slices.DeleteFunc(g.Balancers(), func(name string) bool {
			return !g.Enabled() || !g.EnabledBehind(name) || slices.Contains(covered, name)
		})
		if balancer := p.inv.Abandoned(served, names...); balancer != "" && !p.request.Force {
			return Abandons(g.Name, balancer)
		}
	}
	return nil
}

// Abandons is the refusal to disable a load balancer's last group.
func Abandons(group, balancer string) error {
	return manifest.Errorf(LastEnabledGroup, "", "%s is the last enabled group behind the load balancer %s, which would be left without a ready pod: enable another first, or add --force", group, balancer)
}

func (inv *Inventory) find(name string) (Group, error) {
	if g, ok := inv.Group(name); ok {
		return g, nil
	}
	if groups := inv.Cluster(name); len(groups) > 0 {
		return Group{}, manifest.Errorf(manifest.NotFound, "", "%s is a cluster: name one of its groups, such as %s", name, groups[len(groups)-1].Name)
	}
	return Group{}, manifest.Errorf(manifest.NotFound, "", `Sluice has created no server group %.80q in the namespace %s of the account %s: see "sluice get servergroups"`, name, inv.Namespace, inv.Account)
}

// Change plans an enable, a disable, a destroy or a resize.
func Change(inv *Inventory, request servergroup.Request) (Plan, error) {
	g, err := inv.find(request.Name)
	if err != nil {
		return Plan{}, err
	}
	p := &planner{Plan: Plan{Group: g.Name}, inv: inv, request: request}
	if g.Rolling() && g.Deployment == nil && request.Type != servergroup.Destroy {
		return Plan{}, manifest.Errorf(WrongStrategy, "", `%s is an earlier version of a Deployment, which decides its pods: to return to it, run "sluice rollout rollback %s --to %[1]s"`, g.Name, g.Cluster())
	}
	switch request.Type {
	case servergroup.Enable:
		p.add(enable(g), p.awaitReady(g))
		p.add(p.awaitRouted(g)...)
	case servergroup.Resize:
		err = p.resize(g)
	default:
		err = p.checkLeaving(nil, g)
		p.add(p.disable(g, g.Balancers()))
		if p.add(p.drain(g)...); request.Type == servergroup.Destroy {
			p.add(destroy(g))
		}
	}
	return p.Plan, err
}

func (p *planner) resize(g Group) error {
	least := p.request.Replicas
	most := cmp.Or(p.request.MaxReplicas, least)
	if least == nil || *least < 0 || *most < *least || *most > maxReplicas {
		return invalid("replicas", "give a number from 0 to %d, or for an autoscaler its lower and its upper bound", maxReplicas)
	}
	size := Size{Replicas: *least, Direct: true}
	switch autoscaler := p.inv.Autoscaler(g); {
	case autoscaler == nil && *most != *least:
		return invalid("maxReplicas", "no autoscaler of the same name points at %s: give one number", g.Name)
	case autoscaler != nil && *least == 0 && *most > 0:
		return invalid("replicas", "the lower bound of an autoscaler is at least 1")
	case autoscaler != nil && *least > 0:
		// An autoscaler rests while its target has no pods.
		size = Size{Replicas: min(max(g.Size(), *least), *most), Min: *least, Max: *most, Direct: g.Size() == 0}
		if *least == *most {
			p.warn(`both bounds of the autoscaler %s will be %d: to leave it room, give two, as in "resize %s 2-10"`, autoscaler.Name, *least, g.Name)
		}
	}
	if size.Replicas == 0 && p.checkLeaving(nil, g) != nil {
		p.warn("a load balancer of %s will have no pod", g.Name)
	}
	if g.Enabled() {
		p.Undo = []Step{enable(g)}
	}
	shrinking, scaling := p.scale(g, size)
	p.try(shrinking...)
	if p.add(scaling); size.Replicas > g.Size() {
		if p.add(p.awaitReady(g)); g.Enabled() {
			p.add(p.awaitRouted(g)...)
		}
	}
	return nil
}

// scale returns the step that sets a size, and the one before it if pods must go.
func (p *planner) scale(g Group, size Size) (shrinking []Step, scaling Step) {
	if size.Replicas < g.Size() && len(g.Balancers()) > 0 {
		s := p.draining(g, step(DrainSurplus, g.Name, "drain all but %d of the pods of %s", size.Replicas, g.Name))
		s.Size = &size
		shrinking = []Step{s}
	}
	scaling = step(Scale, g.Name, "resize %s to %d", g.Name, size.Replicas)
	if size.Max > 0 {
		scaling.Text += fmt.Sprintf(", with its autoscaler from %d to %d", size.Min, size.Max)
	}
	scaling.Size = &size
	return shrinking, scaling
}

// Terminate plans the end of a pod, which may be nil.
func Terminate(inv *Inventory, request servergroup.Request, pod *corev1.Pod) (Plan, error) {
	i := slices.IndexFunc(inv.Groups, func(g Group) bool { return pod != nil && g.Has(pod) })
	if i < 0 {
		return Plan{}, manifest.Errorf(manifest.NotFound, "", `no server group of the account %s has a pod %.80q in the namespace %s: see "sluice describe servergroups"`, inv.Account, request.Name, inv.Namespace)
	}
	g := inv.Groups[i]
	p := &planner{Plan: Plan{Group: g.Name}, inv: inv, request: request}
	about := func(action Action, format string) Step {
		s := step(action, g.Name, format, pod.Name)
		s.Pod, s.UID = pod.Name, pod.UID
		return s
	}
	p.Undo = []Step{about(RestorePod, "give %s back to its group")}
	if IsReady(pod) && g.Status.ReadyReplicas <= 1 && p.checkLeaving(nil, g) != nil {
		p.try(about(DetachPod, "start a replacement for %s, which is the last to serve"), p.awaitReady(g))
		p.try(p.awaitRouted(g)...)
	}
	if len(g.Balancers()) > 0 {
		p.try(p.draining(g, about(DrainPod, "drain %s")))
	}
	p.add(about(DeletePod, "delete %s"))
	return p.Plan, nil
}

// Has reports whether a pod is the group's.
func (g Group) Has(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == g.UID })
}

// Rollback plans the return to an earlier group.
func Rollback(inv *Inventory, request servergroup.Request) (Plan, error) {
	groups := inv.Cluster(request.Name)
	if g, isGroup := inv.Group(request.Name); isGroup {
		return Plan{}, invalid("name", `%s is a group: to return to it, run "sluice rollout rollback %s --to %[1]s"`, g.Name, g.Cluster())
	} else if len(groups) == 0 {
		return Plan{}, manifest.Errorf(manifest.NotFound, "", `the cluster %.80q has no server group in the namespace %s of the account %s: see "sluice get servergroups"`, request.Name, inv.Namespace, inv.Account)
	}
	from, to, err := rollbackEnds(groups, request.To)
	if err != nil {
		return Plan{}, err
	}
	p := &planner{Plan: Plan{Group: to.Name}, inv: inv, request: request}
	var covered []string
	if from.Size() > 0 {
		covered = to.Balancers()
	}
	if err := p.checkLeaving(covered, from); err != nil {
		return Plan{}, err
	}
	if from.Rolling() {
		p.add(enable(to))
		p.try(roll(to, nil), p.awaitReady(to))
		p.try(p.awaitRouted(to)...)
		p.Undo = []Step{roll(from, nil), p.awaitReady(from)}
		return p.Plan, nil
	}

	size := Size{Replicas: from.Size(), Direct: true}
	if autoscaler := inv.Autoscaler(to); autoscaler != nil && size.Replicas > 0 {
		size.Min, size.Max = size.Replicas, max(size.Replicas, autoscaler.Spec.MaxReplicas)
		if model := inv.Autoscaler(from); model != nil {
			size.Min, size.Max = *cmp.Or(model.Spec.MinReplicas, new(int32(1))), model.Spec.MaxReplicas
		}
	}
	shrinking, scaling := p.scale(to, size)
	p.try(enable(to))
	p.try(shrinking...)
	p.try(scaling, p.awaitReady(to))
	p.try(p.awaitRouted(to)...)
	p.add(p.disable(from, from.Balancers()))
	p.add(p.drain(from)...)
	if !to.Enabled() {
		p.Undo = append([]Step{p.disable(to, shared(to, from))}, p.drain(to)...)
	}
	return p.Plan, nil
}

// current returns the newest of the groups that is enabled, or else the newest.
func current(groups []Group) Group {
	for _, g := range slices.Backward(groups) {
		if g.Enabled() || g.Deployment != nil {
			return g
		}
	}
	return groups[len(groups)-1]
}

// rollbackEnds goes by default to the group that the current one replaced, and never to one that has failed.
func rollbackEnds(groups []Group, wanted string) (from, to Group, _ error) {
	from = current(groups)
	var others []string
	for _, g := range groups {
		switch {
		case wanted != "" && (g.Name == wanted || g.Version() == wanted):
			to = g
		case wanted == "" && g.order() < from.order() && !g.Failed() && (to.ReplicaSet == nil || to.Name != from.Annotations[replacesNote]):
			to = g
		}
		if g.Name != from.Name {
			others = append(others, g.Name)
		}
	}
	switch {
	case to.ReplicaSet == nil && len(others) == 0:
		return from, to, manifest.Errorf(manifest.NotFound, "", "%s is the cluster's only group, so there is none to roll back to", from.Name)
	case to.ReplicaSet == nil:
		return from, to, manifest.Errorf(manifest.NotFound, "to", "there is no such group, or none before %s: give --to one of %s", from.Name, strings.Join(others, ", "))
	case to.Name == from.Name:
		return from, to, invalid("to", "%s is the current group already", to.Name)
	}
	return from, to, nil
}

// shared returns the load balancers of g that one of the others has too.
func shared(g Group, others ...Group) []string {
	return slices.DeleteFunc(g.Balancers(), func(name string) bool {
		return !slices.ContainsFunc(others, func(other Group) bool { return other.EnabledBehind(name) })
	})
}

func roll(g Group, size *Size) Step {
	s := step(Roll, g.Name, "roll the Deployment %s to %s", g.Cluster(), g.Name)
	s.Size = size
	return s
}

func invalid(field, format string, args ...any) error {
	return manifest.Errorf(manifest.Invalid, field, format, args...)
}
