package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	defaultReadyTimeout = servergroup.Duration(5 * time.Minute)
	defaultDrainTimeout = servergroup.Duration(time.Minute)
	maxReplicas         = 10_000
)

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
	s.Timeout = cmp.Or(p.request.ReadyTimeout, g.settings().ReadyTimeout, defaultReadyTimeout)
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
	s.Timeout = cmp.Or(p.request.DrainTimeout, g.settings().DrainTimeout, defaultDrainTimeout)
	s.Text += ", for at most " + s.Timeout.String()
	return s
}

func enable(g Group) Step { return step(Enable, g.Name, "enable %s", g.Name) }

func markFailed(g Group) Step { return step(MarkFailed, g.Name, "mark %s as failed", g.Name) }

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

func roll(g Group, size *Size) Step {
	s := step(Roll, g.Name, "roll the Deployment %s to %s", g.Cluster(), g.Name)
	s.Size = size
	return s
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

func invalid(field, format string, args ...any) error {
	return manifest.Errorf(manifest.Invalid, field, format, args...)
}
