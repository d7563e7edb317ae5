package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/cluster"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
)

// finding is how a step stands. It is done if it waits for nothing.
type finding struct {
	waitingFor string
	warnings   []string
}

func waiting(format string, args ...any) finding {
	return finding{waitingFor: fmt.Sprintf(format, args...)}
}

func failure(format string, args ...any) error {
	return manifest.Errorf(OperationFailed, "", format, args...)
}

// worker takes one look at one step. It reads Kubernetes anew, and writes only what is still missing.
type worker struct {
	site

	manager   *Manager
	operation string
	step      plan.Step
	tally     *tally
	// late says that the step's own timeout has passed.
	late bool

	inv   *plan.Inventory
	group plan.Group
}

func (w *worker) do(ctx context.Context) (_ finding, err error) {
	switch w.step.Action {
	case plan.CreateGroup:
		return finding{}, w.createGroup(ctx)
	case plan.PutBalancer:
		return w.putBalancer(ctx)
	case plan.DeleteBalancer:
		return w.deleteBalancer(ctx)
	}
	if w.inv, err = w.inventory(ctx, w.step.Action == plan.Scale || w.step.Action == plan.Roll); err != nil {
		return finding{}, err
	}
	var exists bool
	if w.group, exists = w.inv.Group(w.step.Target); !exists {
		if slices.Contains([]plan.Action{plan.Disable, plan.Drain, plan.Destroy, plan.MarkFailed}, w.step.Action) {
			return finding{}, nil
		}
		return finding{}, failure("the server group %s has been deleted", w.step.Target)
	}
	act := map[plan.Action]func(context.Context) (finding, error){
		plan.Roll: w.roll, plan.AwaitReady: w.awaitReady, plan.Enable: w.enable, plan.Disable: w.disable,
		plan.MarkFailed: w.markFailed, plan.Destroy: w.destroy, plan.Scale: w.scale,
		plan.AwaitRouted: w.awaitRouted, plan.Drain: w.drainGroup, plan.DrainSurplus: w.drainSurplus, plan.Watch: w.watch,
		plan.DetachPod: w.editPod, plan.RestorePod: w.editPod, plan.DrainPod: w.editPod, plan.DeletePod: w.editPod,
	}[w.step.Action]
	if act == nil {
		return finding{}, failure("this Sluice does not know the action %q: upgrade it", w.step.Action)
	}
	return act(ctx)
}

// expect turns a wait into a failure once the step is late.
func (w *worker) expect(f finding) (finding, error) {
	if f.waitingFor != "" && w.late {
		return f, failure("it has waited %s for %s", w.step.Timeout, f.waitingFor)
	}
	return f, nil
}

func (w *worker) createGroup(ctx context.Context) error {
	switch live, err := w.ReplicaSets.Get(ctx, w.step.Target); {
	case err != nil:
		return err
	case live == nil:
		w.step.Group.Annotations[plan.OperationNote] = w.operation
		return w.ReplicaSets.Create(ctx, w.step.Group, false)
	case live.Annotations[plan.OperationNote] != w.operation:
		return notOurs("ReplicaSet", live.Name)
	}
	return nil
}

// roll gives the Deployment the very template of the group, so that it takes that and makes no set of its own.
func (w *worker) roll(ctx context.Context) (finding, error) {
	g := w.group
	// The controllers share a cache. Until that has the set, the Deployment's would make one too.
	if g.Status.ObservedGeneration == 0 {
		return waiting("Kubernetes to take note of %s", g.Name), nil
	}
	live, err := w.Deployments.Get(ctx, g.Cluster())
	switch {
	case err != nil:
		return finding{}, err
	case live == nil:
		return finding{}, w.Deployments.Create(ctx, plan.NewDeployment(w.Account, g, cmp.Or(w.step.Size, &plan.Size{Replicas: 1}).Replicas), false)
	case !plan.Owns(w.Account, live):
		return finding{}, notOurs("Deployment", live.Name)
	}
	next := live.DeepCopy()
	if next.Spec.Template, next.Spec.Paused = g.Spec.Template, false; w.step.Size != nil && w.inv.Autoscaler(g) == nil {
		next.Spec.Replicas = &w.step.Size.Replicas
	}
	if equality.Semantic.DeepEqual(next.Spec, live.Spec) {
		return finding{}, nil
	}
	return finding{}, w.Deployments.Update(ctx, next)
}

func (w *worker) awaitReady(ctx context.Context) (finding, error) {
	pods, err := w.pods(ctx, w.group)
	if err != nil {
		return finding{}, err
	}
	ready, trouble := int32(0), ""
	for _, pod := range pods {
		if plan.IsReady(pod) {
			ready++
		} else if reason := plan.Trouble(pod); reason != "" && plan.IsActive(pod) {
			trouble = cmp.Or(trouble, fmt.Sprintf(" (%s: %s)", pod.Name, reason))
		}
	}
	for _, c := range w.group.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			trouble = fmt.Sprintf(" (%.300s)", c.Message)
		}
	}
	// The set's own count is what the guard of a later disable goes by.
	if size := w.group.Size(); ready < size || !observed(w.group.Generation, w.group.Status.ObservedGeneration) || w.group.Status.ObservedGeneration > 0 && w.group.Status.ReadyReplicas < min(size, 1) {
		return w.expect(waiting("%d ready pods, of which there are %d%s", size, ready, trouble))
	}
	for _, other := range w.inv.Cluster(w.group.Cluster()) {
		if w.group.Deployment != nil && other.Name != w.group.Name && other.Status.Replicas > 0 {
			return w.expect(waiting("the Deployment to end the pods of %s", other.Name))
		}
	}
	return finding{}, nil
}

// observed reports whether a controller has caught up with an object. One that has never seen it has nothing to catch up with.
func observed(generation, seen int64) bool { return seen == 0 || seen >= generation }

func (w *worker) enable(ctx context.Context) (finding, error) { return w.switchGroup(ctx, true) }

func (w *worker) disable(ctx context.Context) (finding, error) {
	// Another cluster behind the same load balancer may have changed since the plan.
	guarded := slices.DeleteFunc(slices.Clone(w.step.Guarded), func(name string) bool { return !w.group.Enabled() || !w.group.EnabledBehind(name) })
	if balancer := w.inv.Abandoned(guarded, w.group.Name); balancer != "" {
		return finding{}, plan.Abandons(w.group.Name, balancer)
	}
	return w.switchGroup(ctx, false)
}

// switchGroup edits the template, and then every pod.
func (w *worker) switchGroup(ctx context.Context, on bool) (finding, error) {
	if f, err := w.switchTemplate(ctx, on); err != nil || f.waitingFor != "" {
		return f, err
	}
	pods, err := w.pods(ctx, w.group)
	if err != nil {
		return finding{}, err
	}
	changed, err := w.switchPods(ctx, pods, on, false)
	// Until the controller has seen the template, it may make pods from the old one.
	if changed > 0 || !observed(w.group.Generation, w.group.Status.ObservedGeneration) {
		return waiting("the labels of its pods"), err
	}
	return finding{}, err
}

// switchTemplate makes one write at a time. A Deployment is paused meanwhile: it would take
// a set whose template differs from its own for an old one, and replace every pod.
func (w *worker) switchTemplate(ctx context.Context, on bool) (finding, error) {
	g, d, again := w.group, w.group.Deployment, waiting("the labels of its template")
	template := func(labels map[string]*string) cluster.Change {
		return cluster.Change{Spec: cluster.SpecChange{Template: &cluster.Change{Metadata: cluster.Metadata{Labels: labels}}}}
	}
	pause := func(paused bool) error {
		return w.Deployments.Patch(ctx, d, cluster.Change{Spec: cluster.SpecChange{Paused: &paused}})
	}
	own := plan.Switch(g.Spec.Template.Labels, on)
	var theirs map[string]*string
	if d != nil {
		theirs = plan.Switch(d.Spec.Template.Labels, on)
	}
	switch marked := g.Annotations[plan.DisabledNote] != ""; {
	case d != nil && len(own)+len(theirs) > 0 && !d.Spec.Paused:
		return again, pause(true)
	case d != nil && d.Spec.Paused && !observed(d.Generation, d.Status.ObservedGeneration):
		return again, nil
	case len(own) > 0 || marked == on || on && g.Failed():
		change := template(own)
		if change.Metadata.Annotations = map[string]*string{plan.DisabledNote: new("true")}; on {
			change.Metadata.Annotations = map[string]*string{plan.DisabledNote: nil, plan.FailedNote: nil}
		}
		return again, w.ReplicaSets.Patch(ctx, g.ReplicaSet, change)
	case len(theirs) > 0:
		return again, w.Deployments.Patch(ctx, d, template(theirs))
	case d != nil && d.Spec.Paused && !observed(g.Generation, g.Status.ObservedGeneration):
		return again, nil
	case d != nil && d.Spec.Paused:
		return again, pause(false)
	}
	return finding{}, nil
}

func (w *worker) markFailed(ctx context.Context) (finding, error) {
	return finding{}, w.ReplicaSets.Patch(ctx, w.group.ReplicaSet, cluster.Change{Metadata: cluster.Metadata{Annotations: map[string]*string{plan.FailedNote: new("true")}}})
}

// destroy takes a Deployment first, or that would make the set again.
func (w *worker) destroy(ctx context.Context) (finding, error) {
	if d := w.group.Deployment; d != nil {
		// The garbage collector would take them only later, and the next deploy would still find them.
		for _, other := range w.inv.Cluster(d.Name) {
			if other.Name == w.group.Name {
				continue
			} else if err := w.ReplicaSets.Delete(ctx, other.ReplicaSet); err != nil {
				return finding{}, err
			}
		}
		if err := w.Deployments.Delete(ctx, d); err != nil {
			return finding{}, err
		}
	}
	return finding{}, w.ReplicaSets.Delete(ctx, w.group.ReplicaSet)
}

func (w *worker) scale(ctx context.Context) (finding, error) {
	g, size := w.group, w.step.Size
	autoscaler := w.inv.Autoscaler(g)
	bounded := size.Max > 0 && autoscaler != nil
	switch resize := (cluster.Change{Spec: cluster.SpecChange{Replicas: &size.Replicas}}); {
	case bounded && (autoscaler.Spec.MaxReplicas != size.Max || *cmp.Or(autoscaler.Spec.MinReplicas, new(int32(1))) != size.Min):
		return waiting("its autoscaler"), w.Autoscalers.Patch(ctx, autoscaler, cluster.Change{Spec: cluster.SpecChange{MinReplicas: &size.Min, MaxReplicas: &size.Max}})
	case bounded && !size.Direct:
		if g.Size() < size.Min || g.Size() > size.Max {
			return waiting("its autoscaler to set the size"), nil
		}
	case g.Size() != size.Replicas && g.Deployment != nil:
		return waiting("its size"), w.Deployments.Patch(ctx, g.Deployment, resize)
	case g.Size() != size.Replicas:
		return waiting("its size"), w.ReplicaSets.Patch(ctx, g.ReplicaSet, resize)
	}
	pods, err := w.pods(ctx, g)
	if pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !plan.IsActive(pod) }); err != nil || len(pods) > int(g.Size()) {
		return waiting("Kubernetes to end its surplus pods"), err
	}
	// Kubernetes ends a pod that has turned unready in place of one that was drained.
	_, err = w.switchPods(ctx, slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isDoomed(pod) }), g.Enabled(), false)
	return finding{}, err
}

func (w *worker) putBalancer(ctx context.Context) (finding, error) {
	live, err := w.Services.Get(ctx, w.step.Target)
	switch {
	case err != nil:
	case live != nil && !plan.Owns(w.Account, live):
		err = notOurs("Service", live.Name)
	case live != nil && live.DeletionTimestamp != nil:
		return waiting("the old Service to go"), nil
	default:
		_, err = w.Services.Apply(ctx, w.step.Service, live, false)
	}
	return finding{}, err
}

func (w *worker) deleteBalancer(ctx context.Context) (finding, error) {
	live, err := w.Services.Get(ctx, w.step.Target)
	if err == nil && live != nil && live.UID == w.step.UID {
		err = w.Services.Delete(ctx, live)
	}
	return finding{}, err
}
