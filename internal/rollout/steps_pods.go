package rollout

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/rollout/internal/cluster"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
)

const (
	podWriters = 16
	// doomedCost makes a pod the first of the ready ones that its ReplicaSet ends.
	doomedCost = "-2147483647"
)

func isDoomed(pod *corev1.Pod) bool { return pod.Annotations[corev1.PodDeletionCost] == doomedCost }

// switchPods enables or disables pods in parallel, and counts those that were not so yet.
func (w *worker) switchPods(ctx context.Context, pods []*corev1.Pod, on, doomed bool) (changed int, _ error) {
	var writes errgroup.Group
	writes.SetLimit(podWriters)
	for _, pod := range pods {
		change := cluster.Metadata{Labels: plan.Switch(pod.Labels, on)}
		if cost, has := w.group.Spec.Template.Annotations[corev1.PodDeletionCost]; doomed != isDoomed(pod) {
			var value *string
			if doomed {
				value = new(doomedCost)
			} else if has {
				value = &cost
			}
			change.Annotations = map[string]*string{corev1.PodDeletionCost: value}
		}
		// A pod that is ending must not be given requests again.
		if len(change.Labels)+len(change.Annotations) > 0 && (!on || plan.IsActive(pod)) {
			changed++
			writes.Go(func() error { return w.Pods.Patch(ctx, pod, cluster.Change{Metadata: change}) })
		}
	}
	return changed, writes.Wait()
}

// surplus returns the pods beyond a size: those that an earlier look has chosen, then those that are not ready, then the newest.
func surplus(pods []*corev1.Pod, size int32) []*corev1.Pod {
	rank := func(pod *corev1.Pod) int {
		switch {
		case isDoomed(pod):
			return 0
		case !plan.IsReady(pod):
			return 1
		}
		return 2
	}
	active := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !plan.IsActive(pod) })
	slices.SortFunc(active, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return active[:max(0, len(active)-int(size))]
}

func (w *worker) drainSurplus(ctx context.Context) (finding, error) {
	pods, err := w.pods(ctx, w.group)
	if err != nil {
		return finding{}, err
	}
	pods = surplus(pods, w.step.Size.Replicas)
	if _, err := w.switchPods(ctx, pods, false, true); err != nil {
		return finding{}, err
	}
	return w.drain(ctx, pods)
}

func (w *worker) drainGroup(ctx context.Context) (finding, error) {
	pods, err := w.pods(ctx, w.group)
	if err == nil && !w.group.Enabled() { // one may have been on its way while the template changed
		_, err = w.switchPods(ctx, pods, false, false)
	}
	if err != nil {
		return finding{}, err
	}
	return w.drain(ctx, pods)
}

// editPod carries out the steps that concern one pod.
func (w *worker) editPod(ctx context.Context) (finding, error) {
	pod, err := w.Pods.Get(ctx, w.step.Pod)
	if err != nil || pod == nil || pod.UID != w.step.UID {
		return finding{}, err
	}
	belong := func(value *string) error {
		return w.Pods.Patch(ctx, pod, cluster.Change{Metadata: cluster.Metadata{Labels: map[string]*string{w.group.Name: value}}})
	}
	switch pods := []*corev1.Pod{pod}; w.step.Action {
	case plan.DetachPod:
		return finding{}, belong(nil)
	case plan.RestorePod:
		_, err := w.switchPods(ctx, pods, w.group.Enabled(), false)
		return finding{}, cmp.Or(err, belong(new("true")))
	case plan.DrainPod:
		if _, err := w.switchPods(ctx, pods, false, false); err != nil {
			return finding{}, err
		}
		return w.drain(ctx, pods)
	default:
		return finding{}, w.Pods.Delete(ctx, pod)
	}
}
