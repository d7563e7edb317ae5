package ingressbuilder

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/cluster"
)

// role is what an object has in common with one that replaces it.
type role struct {
	kind    build.Kind
	service string
}

func roleOf(kind build.Kind, labels map[string]string) role {
	return role{kind, labels[build.ServiceLabel]}
}

// converge writes the wanted objects, and then prunes the owner's others.
func (c *controller) converge(ctx context.Context, owner cluster.Owner, wanted []build.Object) (failures []string) {
	kept, unfilled := map[build.Ref]bool{}, map[role]bool{}
	for _, object := range wanted {
		err := c.write(ctx, owner, object, wanted)
		if err != nil {
			failures = append(failures, err.Error())
			unfilled[roleOf(object.Kind, object.Labels)] = true
		}
		// An Ingress that has not been written counts as the old one, which goes if its Service must.
		kept[object.Ref] = err == nil || object.Kind != build.Ingress
	}

	surplus := slices.DeleteFunc(c.objects.Of(owner), func(live cluster.Live) bool { return kept[live.Ref] })
	// Two deployments that swap names would wait for each other for ever.
	yielding := map[string]bool{}
	for _, live := range surplus {
		if len(unfilled) > 0 && c.isWantedByAnother(owner.Deployment, live.Ref) {
			yielding[live.Labels[build.ServiceLabel]] = true
		}
	}
	for _, live := range slices.Backward(surplus) {
		// An object stays for as long as what replaces it cannot be written, and so does what an old Ingress may still name.
		r := roleOf(live.Kind, live.Labels)
		needed := unfilled[r] || unfilled[role{build.Ingress, r.service}] || live.Kind == build.Middleware && len(failures) > 0
		if needed && !yielding[r.service] {
			continue
		}
		if err := c.prune(ctx, owner, live.Ref); err != nil {
			failures = append(failures, err.Error())
		}
	}
	return failures
}

// write does not point an Ingress at a Service that Sluice has failed to make, as that may be another's.
// One that leads there already is written, so that its allow list stays current.
func (c *controller) write(ctx context.Context, owner cluster.Owner, object build.Object, wanted []build.Object) error {
	if object.Kind == build.Ingress {
		backend := roleOf(build.Service, object.Labels)
		i := slices.IndexFunc(wanted, func(other build.Object) bool { return roleOf(other.Kind, other.Labels) == backend })
		if i >= 0 && !c.objects.Has(owner, wanted[i].Ref) && !c.objects.HasRules(owner, object) {
			return fmt.Errorf("the %s waits for the %s", object.Ref, wanted[i].Ref)
		}
	}
	wrote, err := c.objects.Ensure(ctx, owner, object)
	if wrote {
		c.options.Log.Debug("built object applied", "deployment", owner.Deployment, "object", object.String())
	}
	return err
}

func (c *controller) isWantedByAnother(deployment string, ref build.Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.tasks {
		if name != deployment && t.built != nil && slices.ContainsFunc(t.built.Objects, func(o build.Object) bool { return o.Ref == ref }) {
			return true
		}
	}
	return false
}

func (c *controller) prune(ctx context.Context, owner cluster.Owner, ref build.Ref) error {
	deleted, err := c.objects.Delete(ctx, owner, ref)
	if deleted {
		c.options.Log.Info("built object deleted", "deployment", owner.Deployment, "object", ref.String())
	}
	return err
}
