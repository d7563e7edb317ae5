package ingressbuilder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/cluster"
)

// reconcile makes the objects of one name what the store says. It reports whether nothing is left to try again.
func (c *controller) reconcile(ctx context.Context, name string) (done bool) {
	c.mu.Lock()
	t, accepted := c.tasks[name], c.accepted
	if t != (task{}) {
		delete(c.orphans, name)
	}
	c.mu.Unlock()
	switch {
	case t.held:
		return true
	case t == task{}:
		return c.reconcileOrphans(ctx, name, accepted)
	}

	var wanted []build.Object
	var problems []string
	if t.built != nil {
		wanted, problems = t.built.Objects, slices.Clone(t.built.Status.Problems)
	}
	// An object that a failing watch has not shown would be left behind without a record.
	current := len(c.objects.Failures()) == 0
	failures := c.converge(ctx, cluster.Owner{Builder: t.builder, Deployment: name}, wanted)
	if ctx.Err() != nil {
		return false
	}
	if len(failures) > 0 && c.queue.NumRequeues(name) == settleAttempts {
		c.options.Log.Warn("a deployment's objects are not as they should be", "deployment", name, "problems", failures)
	}
	done = len(failures) == 0 && (t.built != nil || current)
	// Most failures are races, which another attempt wins.
	if done || t.built != nil && c.queue.NumRequeues(name) >= settleAttempts {
		c.mu.Lock()
		c.outcomes[name] = outcome{t, append(problems, failures...)}
		c.mu.Unlock()
		signal(c.recordsDue)
	}
	return done
}

// settleAttempts is how often a deployment is tried again before its failure is reported.
const settleAttempts = 2

// converge writes the wanted objects, and then prunes the owner's others.
func (c *controller) converge(ctx context.Context, owner cluster.Owner, wanted []build.Object) (failures []string) {
	type role struct {
		kind    build.Kind
		service string
	}
	kept, unfilled := map[build.Ref]bool{}, map[role]bool{}
	for _, object := range wanted {
		kept[object.Ref] = true
		wrote, err := c.objects.Ensure(ctx, owner, object)
		if err != nil {
			failures = append(failures, err.Error())
			unfilled[role{object.Kind, object.Labels[build.ServiceLabel]}] = true
		} else if wrote {
			c.options.Log.Debug("built object applied", "deployment", owner.Deployment, "object", object.String())
		}
	}
	for _, live := range slices.Backward(c.objects.Of(owner)) {
		// An object stays for as long as what replaces it cannot be written, and so does an allow list that its Ingress may still name.
		if kept[live.Ref] || unfilled[role{live.Kind, live.Labels[build.ServiceLabel]}] || live.Kind == build.Middleware && len(failures) > 0 {
			continue
		}
		if err := c.prune(ctx, owner, live.Ref); err != nil {
			failures = append(failures, err.Error())
		}
	}
	return failures
}

func (c *controller) prune(ctx context.Context, owner cluster.Owner, ref build.Ref) error {
	deleted, err := c.objects.Delete(ctx, owner, ref)
	if deleted {
		c.options.Log.Info("built object deleted", "deployment", owner.Deployment, "object", ref.String())
	}
	return err
}

// reconcileOrphans keeps objects of which the store has no record, unless an operator has vouched for the store since they were made.
func (c *controller) reconcileOrphans(ctx context.Context, name string, accepted time.Time) (done bool) {
	owner := cluster.Owner{Builder: build.BuilderName(c.options.Kubernetes.IngressClass), Deployment: name}
	done, kept := true, 0
	for _, live := range slices.Backward(c.objects.Of(owner)) {
		switch {
		// The API server drops the fraction of a second.
		case live.Created.Add(time.Second).After(accepted):
			kept++
		case c.prune(ctx, owner, live.Ref) != nil:
			done = false
			kept++
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept == 0 {
		delete(c.orphans, name)
		return done
	}
	if c.orphans[name] == 0 {
		c.options.Log.Warn("objects are kept, though the store does not know their deployment", "deployment", name, "remedy", orphanRemedy)
	}
	c.orphans[name] = kept
	return done
}

const orphanRemedy = `apply it again or restore the store with "sluice store import", or have them deleted with "sluice store accept"`

func (c *controller) warnings() (warnings []string) {
	for _, failure := range c.objects.Failures() {
		warnings = append(warnings, "the ingress builder cannot see drift, because the API server "+failure)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.orphans) > 0 {
		warnings = append(warnings, fmt.Sprintf("objects are kept, though the store does not know their deployment (%s): %s", list(slices.Sorted(maps.Keys(c.orphans))), orphanRemedy))
	}
	return warnings
}
