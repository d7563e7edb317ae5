package plan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

// Change plans an enable, a disable, a destroy or a resize.
func Change(inv *Inventory, request servergroup.Request) (Plan, error) {
	g, err := inv.find(request.Name)
	if err != nil {
		return Plan{}, err
	}
	p := &planner{Plan: Plan{Group: g.Name}, inv: inv, request: request}
	if g.Superseded() && request.Type != servergroup.Destroy {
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
	shrinking, scaling := p.scale(g, size)
	if len(shrinking) > 0 && g.Enabled() {
		p.Undo = []Step{enable(g)}
	}
	p.try(shrinking...)
	if p.try(scaling); size.Replicas > g.Size() {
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

// GroupOf returns the group that has the pod of that name. Pod is nil if there is none.
func (inv *Inventory) GroupOf(name string, pod *corev1.Pod) (Group, error) {
	if i := slices.IndexFunc(inv.Groups, func(g Group) bool { return pod != nil && g.Has(pod) }); i >= 0 {
		return inv.Groups[i], nil
	}
	return Group{}, manifest.Errorf(manifest.NotFound, "", `no server group of the account %s has a pod %.80q in the namespace %s: see "sluice describe servergroups"`, inv.Account, name, inv.Namespace)
}

// Terminate plans the end of one of a group's pods.
func Terminate(inv *Inventory, request servergroup.Request, g Group, pod *corev1.Pod, pods []*corev1.Pod) Plan {
	p := &planner{Plan: Plan{Group: g.Name}, inv: inv, request: request}
	about := func(action Action, format string) Step {
		s := step(action, g.Name, format, pod.Name)
		s.Pod, s.UID = pod.Name, pod.UID
		return s
	}
	p.Undo = []Step{about(RestorePod, "give %s back to its group")}
	// The set's own count lags behind a terminate that has just ended, and includes pods that are disabled.
	standsIn := func(other *corev1.Pod) bool {
		return other.Name != pod.Name && IsReady(other) && len(Switch(other.Labels, true)) == 0
	}
	if IsReady(pod) && !slices.ContainsFunc(pods, standsIn) && p.checkLeaving(nil, g) != nil {
		p.try(about(DetachPod, "start a replacement for %s, which is the last to serve"), p.awaitReady(g))
		p.try(p.awaitRouted(g)...)
	}
	if len(g.Balancers()) > 0 {
		p.try(p.draining(g, about(DrainPod, "drain %s")))
	}
	p.try(about(DeletePod, "delete %s"))
	return p.Plan
}
