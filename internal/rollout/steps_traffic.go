package rollout

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/rollout/internal/plan"
)

// observe asks Kubernetes and then the replicas about the group's load balancers, so that the replicas' word is the later.
func (w *worker) observe(ctx context.Context) (o observation, err error) {
	for _, name := range w.group.Balancers() {
		service := w.inv.Balancers[name]
		if service == nil {
			continue
		}
		endpoints, err := w.Slices.List(ctx, discoveryv1.LabelServiceName+"="+name)
		if err != nil {
			return o, err
		}
		b := balancer{name: name, uid: string(service.UID), listed: map[types.UID]bool{}}
		for _, slice := range endpoints {
			for _, e := range slice.Endpoints {
				if e.TargetRef != nil {
					b.listed[e.TargetRef.UID] = b.listed[e.TargetRef.UID] || e.Conditions.Ready == nil || *e.Conditions.Ready
				}
			}
		}
		o.balancers = append(o.balancers, b)
	}
	if len(o.balancers) > 0 {
		o.replicas, o.unlisted = w.manager.options.Traffic(ctx, o.uids())
	}
	return o, nil
}

func (w *worker) awaitRouted(ctx context.Context) (finding, error) {
	pods, err := w.pods(ctx, w.group)
	if err != nil {
		return finding{}, err
	}
	o, err := w.observe(ctx)
	if err != nil {
		return finding{}, err
	}
	if pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !plan.IsReady(pod) }); len(pods) == 0 && w.step.Reverts && w.group.Size() > 0 {
		return w.expect(waiting("a ready pod"))
	}
	return w.expect(o.routes(pods))
}

// drain ends with a warning once it is late.
func (w *worker) drain(ctx context.Context, pods []*corev1.Pod) (finding, error) {
	o, err := w.observe(ctx)
	f := o.drained(pods)
	if f.waitingFor != "" && w.late {
		f = finding{warnings: append(f.warnings, w.group.Name+" was given up on after "+w.step.Timeout.String()+" of waiting for "+f.waitingFor)}
	}
	return f, err
}

func (w *worker) watch(ctx context.Context) (finding, error) {
	pods, err := w.pods(ctx, w.group)
	if err != nil {
		return finding{}, err
	}
	// Without pods there are no replies to count, though every request fails.
	if w.group.Size() > 0 && !slices.ContainsFunc(pods, plan.IsReady) {
		return finding{}, failure("none of its pods is ready any more")
	}
	o, err := w.observe(ctx)
	if err != nil {
		return finding{}, err
	}
	w.tally.add(o, pods)
	return w.tally.judge(*w.step.Watch, w.late)
}
