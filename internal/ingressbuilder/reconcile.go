package ingressbuilder

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/cluster"
	"github.com/sluice/sluice/internal/loop"
)

// settleAttempts is how often a deployment is tried again before its failure is reported. Most failures are races.
const settleAttempts = 2

// reconcile makes the objects of one name what the store says. It reports whether nothing is left to try again.
func (c *controller) reconcile(ctx context.Context, name string) (done bool) {
	c.mu.Lock()
	t, accepted := c.tasks[name], c.accepted
	if t != (task{}) {
		delete(c.orphans, name)
	}
	if c.outcomes[name].task != t {
		delete(c.outcomes, name)
	}
	c.mu.Unlock()

	owner := cluster.Owner{Builder: t.builder, Deployment: name}
	var problems, failures []string
	switch {
	case t.held:
		return true
	case t == task{}:
		failures = c.reconcileOrphans(ctx, name, accepted)
	case t.built == nil:
		// An object that the watches have not shown would be left behind without a record.
		if !c.objects.Complete() {
			failures = []string{"its objects cannot all be listed"}
		}
		failures = append(failures, c.converge(ctx, owner, nil)...)
	default:
		problems, failures = t.built.Status.Problems, c.converge(ctx, owner, t.built.Objects)
	}
	if ctx.Err() != nil || len(failures) > 0 && c.queue.NumRequeues(name) < settleAttempts {
		return false
	}
	failures = failures[:min(len(failures), maxListed)]
	c.report(name, outcome{t, slices.Concat(problems, failures)})
	return len(failures) == 0
}

// report keeps an outcome for the record and the status, and logs when a deployment starts to fail.
func (c *controller) report(name string, o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known := c.outcomes[name]
	if len(o.problems) > 0 && len(last.problems) == 0 {
		c.options.Log.Warn("a deployment's objects are not as they should be", "deployment", name, "problems", o.problems)
	}
	if o.task == (task{}) && len(o.problems) == 0 {
		delete(c.outcomes, name)
	} else if !known || !slices.Equal(last.problems, o.problems) {
		c.outcomes[name] = o
		loop.Wake(c.recordsDue)
	}
}

// reconcileOrphans keeps objects of which the store has no record, unless an operator has vouched for the store since they were made.
func (c *controller) reconcileOrphans(ctx context.Context, name string, accepted time.Time) (failures []string) {
	owner := cluster.Owner{Builder: build.BuilderName(c.options.Kubernetes.IngressClass), Deployment: name}
	kept := false
	for _, live := range slices.Backward(c.objects.Of(owner)) {
		// The API server drops the fraction of a second.
		if live.Created.Add(time.Second).After(accepted) {
			kept = true
		} else if err := c.prune(ctx, owner, live.Ref); err != nil {
			failures = append(failures, err.Error())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !kept:
		delete(c.orphans, name)
	case !c.accepted.Equal(accepted):
		c.queue.Add(name) // the operator has vouched meanwhile
	case !c.orphans[name]:
		c.orphans[name] = true
		c.options.Log.Warn("objects are kept, though the store does not know their deployment", "deployment", name, "remedy", orphanRemedy)
	}
	return failures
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
	// A deployment that has gone has no status of its own.
	for _, name := range slices.Sorted(maps.Keys(c.outcomes)) {
		if o := c.outcomes[name]; o.built == nil && len(o.problems) > 0 {
			warnings = append(warnings, fmt.Sprintf("the deployment %s has been deleted, but %s", name, o.problems[0]))
		}
	}
	return warnings
}
