package rollout

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

func onePod() []*corev1.Pod {
	return []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "pod"}, Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}, {IP: "fd00::1"}}}}}
}

func seenBy(replica string, t report.PodTraffic) report.Traffic {
	pods := map[string]report.PodTraffic{"fd00::1": t, "10.0.0.2": {Routed: true, Usable: true, InFlight: 9, Requests: 9, Errors: 9}}
	return report.Traffic{Replica: replica, Services: map[string]report.ServiceTraffic{"uid": {ByPod: true, Pods: pods}}}
}

func observing(listed bool, replicas ...report.Traffic) observation {
	b := balancer{name: "shop", uid: "uid", listed: map[types.UID]bool{}}
	if listed {
		b.listed["pod"] = true
	}
	return observation{balancers: []balancer{b}, replicas: replicas}
}

func TestEnableAndDrainWaitForEveryReplica(t *testing.T) {
	serving, idle, without := seenBy("a", report.PodTraffic{Routed: true, Usable: true}), seenBy("b", report.PodTraffic{}), report.Traffic{Replica: "c"}
	silent, hidden := report.Traffic{Replica: "d", Error: "timeout"}, report.Traffic{Replica: "e", Error: "it has no listener", Unreachable: true}
	busy, unlisted := seenBy("f", report.PodTraffic{InFlight: 2}), observing(true, serving)
	unlisted.unlisted = errors.New("the store is down")
	for want, o := range map[string]observation{
		"":                                 observing(true, serving, without, hidden),
		"the replica b to route to pod":    observing(true, serving, idle),
		"the replica d to answer: timeout": observing(true, serving, silent),
		"pod to be ready in the EndpointSlices of shop": observing(false, without),
		"the list of replicas: the store is down":       unlisted,
	} {
		assert.Equal(t, want, o.routes(onePod()).waitingFor)
	}
	for want, o := range map[string]observation{
		"":                                     observing(false, idle, without),
		"4 requests in flight":                 observing(false, busy, idle, busy),
		"the replica a to stop routing to pod": observing(false, idle, serving),
		"the replica d to answer: timeout":     observing(false, idle, silent),
		"pod to leave the EndpointSlices of shop":                         observing(true, without),
		"the replica e, which cannot be asked because it has no listener": observing(false, idle, hidden),
	} {
		assert.Equal(t, want, o.drained(onePod()).waitingFor)
	}
}

func TestAnEvictedPodDoesNotAnswerForItsAddress(t *testing.T) {
	pods := onePod()
	pods[0].Status.Phase = corev1.PodFailed
	o := observing(false, seenBy("a", report.PodTraffic{Routed: true, InFlight: 1, Requests: 5, Errors: 5}))
	assert.Zero(t, o.drained(pods))
	var counted tally
	counted.add(o, pods)
	assert.Zero(t, counted.errors)
}

func TestTheWatchCountsEachReplyOnce(t *testing.T) {
	var counted tally
	watch := servergroup.Watch{MaxErrorPercent: new(10.0)}
	look := func(over bool, replicas ...report.Traffic) (finding, error) {
		counted.add(observing(true, replicas...), onePod())
		return counted.judge(watch, over)
	}
	_, err := look(false, seenBy("a", report.PodTraffic{Requests: 10, Errors: 2}))
	assert.NoError(t, err, "there are too few replies to end the period early")
	_, err = look(true, report.Traffic{Replica: "a", Error: "timeout"})
	assert.ErrorContains(t, err, "2 of its 10 replies")
	f, err := look(true, seenBy("a", report.PodTraffic{Requests: 15, Errors: 2}), seenBy("b", report.PodTraffic{Requests: 5}))
	assert.NoError(t, err)
	assert.Zero(t, f)

	_, _ = look(false, seenBy("a", report.PodTraffic{}))
	_, err = look(false, seenBy("a", report.PodTraffic{Requests: 1, Errors: 1}))
	assert.ErrorContains(t, err, "3 of its 21 replies")
}

func TestAFailureIsUndoneOnlyWhereThePlanSays(t *testing.T) {
	const ok, failed, skipped = servergroup.Succeeded, servergroup.Failed, servergroup.Skipped
	for _, c := range []struct {
		fails []int
		state servergroup.State
		steps []servergroup.State
	}{
		{nil, ok, []servergroup.State{ok, ok, ok}},
		{[]int{0}, failed, []servergroup.State{failed, skipped, skipped}},
		{[]int{1}, servergroup.RolledBack, []servergroup.State{ok, failed, skipped, ok}},
		{[]int{1, 3}, failed, []servergroup.State{ok, failed, skipped, failed}},
		{[]int{2}, failed, []servergroup.State{ok, ok, failed}},
	} {
		r := record{Undo: []plan.Step{{Text: "undo"}}}
		r.schedule([]plan.Step{{Text: "create"}, {Text: "try", Reverts: true}, {Text: "destroy"}})
		r.advance(time.Now())
		var states []servergroup.State
		for i := 0; i < len(r.Steps); i++ { //nolint:intrange // the undo adds steps
			if r.Steps[i].State == servergroup.Running {
				var cause error
				if len(c.fails) > 0 && c.fails[0] == i {
					cause, c.fails = errors.New("it broke"), c.fails[1:]
				}
				r.endStep(i, cause, time.Now())
			}
			states = append(states, r.Steps[i].State)
		}
		assert.Equal(t, c.steps, states)
		assert.Equal(t, c.state, r.State)
		assert.Empty(t, r.Work, "a template may hold secrets")
	}
}
