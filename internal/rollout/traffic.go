package rollout

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	defaultMaxErrorPercent = 5.0
	defaultMinRequests     = 20
)

// observation is what is known of the traffic behind some load balancers.
type observation struct {
	balancers []balancer
	replicas  []report.Traffic
	// unlisted is why there may be other replicas.
	unlisted error
}

type balancer struct {
	name, uid string
	// listed has the pods in its EndpointSlices, and whether each is ready there.
	listed map[types.UID]bool
}

func (o observation) uids() (uids []string) {
	for _, b := range o.balancers {
		uids = append(uids, b.uid)
	}
	return uids
}

// podTraffic adds up a pod's addresses. One that has ended, as by an eviction, still shows those that another may have by now.
func podTraffic(service report.ServiceTraffic, pod *corev1.Pod) (sum report.PodTraffic) {
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return sum
	}
	for _, ip := range pod.Status.PodIPs {
		sum = sum.Plus(service.Pods[ip.IP])
	}
	return sum
}

// each calls judge for every pod, behind every load balancer, at every replica that routes to that one's pods.
// The first text that it returns is what is waited for. So is a replica that does not answer.
func (o observation) each(judge func(replica string, pod *corev1.Pod, t report.PodTraffic) string, pods []*corev1.Pod) (f finding) {
	if o.unlisted != nil {
		return waiting("the list of replicas: %v", o.unlisted)
	}
	for _, b := range o.balancers {
		warned := false
		for _, r := range o.replicas {
			service := r.Services[b.uid]
			if r.Error != "" && !r.Unreachable {
				f.waitingFor = cmp.Or(f.waitingFor, fmt.Sprintf("the replica %s to answer: %s", r.Replica, r.Error))
			}
			if service.ByClusterIP && !warned {
				warned = true
				f.warnings = append(f.warnings, fmt.Sprintf("a route reaches the load balancer %s through its cluster IP, so Sluice cannot tell which pods have its requests", b.name))
			}
			for _, pod := range pods {
				if service.ByPod && f.waitingFor == "" {
					f.waitingFor = judge(r.Replica, pod, podTraffic(service, pod))
				}
			}
		}
	}
	return f
}

// unreachable returns a replica that can never be asked, if there is one.
func (o observation) unreachable() (report.Traffic, bool) {
	for _, r := range o.replicas {
		if r.Unreachable {
			return r, true
		}
	}
	return report.Traffic{}, false
}

// routes finds whether ready pods get requests from everywhere.
func (o observation) routes(pods []*corev1.Pod) finding {
	for _, b := range o.balancers {
		for _, pod := range pods {
			if !b.listed[pod.UID] {
				return waiting("%s to be ready in the EndpointSlices of %s", pod.Name, b.name)
			}
		}
	}
	f := o.each(func(replica string, pod *corev1.Pod, t report.PodTraffic) string {
		if t.Usable {
			return ""
		}
		return fmt.Sprintf("the replica %s to route to %s", replica, pod.Name)
	}, pods)
	if r, ok := o.unreachable(); ok {
		f.warnings = append(f.warnings, fmt.Sprintf("the replica %s was not waited for, because %s", r.Replica, r.Error))
	}
	return f
}

// drained finds whether pods have no request, and can get none. A replica that cannot be asked may have some.
func (o observation) drained(pods []*corev1.Pod) finding {
	for _, b := range o.balancers {
		for _, pod := range pods {
			if _, listed := b.listed[pod.UID]; listed {
				return waiting("%s to leave the EndpointSlices of %s", pod.Name, b.name)
			}
		}
	}
	var inFlight int64
	f := o.each(func(replica string, pod *corev1.Pod, t report.PodTraffic) string {
		if inFlight += t.InFlight; t.Routed {
			return fmt.Sprintf("the replica %s to stop routing to %s", replica, pod.Name)
		}
		return ""
	}, pods)
	if r, ok := o.unreachable(); ok && len(pods) > 0 {
		f.waitingFor = cmp.Or(f.waitingFor, fmt.Sprintf("the replica %s, which cannot be asked because %s", r.Replica, r.Error))
	}
	if inFlight > 0 {
		f.waitingFor = cmp.Or(f.waitingFor, fmt.Sprintf("%d requests in flight", inFlight))
	}
	return f
}

// tally counts a group's replies from the replicas' counters, which start again when a pod leaves a route and returns.
type tally struct {
	last             map[tallyKey]report.PodTraffic
	requests, errors uint64
}

type tallyKey struct {
	replica, service string
	pod              types.UID
}

func (t *tally) add(o observation, pods []*corev1.Pod) {
	if t.last == nil {
		t.last = map[tallyKey]report.PodTraffic{}
	}
	for _, r := range o.replicas {
		for _, b := range o.balancers {
			service, answered := r.Services[b.uid]
			for _, pod := range pods {
				if !answered {
					break
				}
				key, now := tallyKey{r.Replica, b.uid, pod.UID}, podTraffic(service, pod)
				if last := t.last[key]; now.Requests >= last.Requests && now.Errors >= last.Errors {
					t.requests, t.errors = t.requests+now.Requests-last.Requests, t.errors+now.Errors-last.Errors
				}
				t.last[key] = now
			}
		}
	}
}

// judge fails early once there are enough replies, and at the end of the period on however few.
func (t *tally) judge(watch servergroup.Watch, over bool) (finding, error) {
	limit := *cmp.Or(watch.MaxErrorPercent, new(defaultMaxErrorPercent))
	enough := t.requests >= uint64(cmp.Or(watch.MinRequests, defaultMinRequests))
	switch share := 100 * float64(t.errors) / float64(max(1, t.requests)); {
	case share > limit && (enough || over):
		return finding{}, failure("%d of its %d replies were 5xx, which is %.1f %% and above the limit of %v %%", t.errors, t.requests, share, limit)
	case !over:
		return waiting("the period to end, with %d 5xx in %d replies so far", t.errors, t.requests), nil
	case !enough:
		return finding{warnings: []string{fmt.Sprintf("Sluice saw only %d replies of the new group, so the watch shows little", t.requests)}}, nil
	}
	return finding{}, nil
}
