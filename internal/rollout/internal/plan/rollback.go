package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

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
	if from.isRolling() {
		p.add(enable(to))
		p.try(roll(to, nil), p.awaitReady(to))
		p.try(p.awaitRouted(to)...)
		p.Undo = []Step{roll(from, nil), p.awaitReady(from)}
	} else {
		p.switchBack(from, to)
	}
	if to.Failed() && !to.Enabled() { // the enable takes its mark away
		p.Undo = slices.Insert(p.Undo, 0, markFailed(to))
	}
	return p.Plan, nil
}

// switchBack plans a rollback between groups that each have their own pods.
func (p *planner) switchBack(from, to Group) {
	size := Size{Replicas: from.Size(), Direct: true}
	if autoscaler := p.inv.Autoscaler(to); autoscaler != nil && size.Replicas > 0 {
		size.Min, size.Max = size.Replicas, max(size.Replicas, autoscaler.Spec.MaxReplicas)
		if model := p.inv.Autoscaler(from); model != nil {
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
	} else if len(shrinking) > 0 {
		p.Undo = []Step{enable(to)}
	}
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
