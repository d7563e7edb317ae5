package plan

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/servergroup"
)

// group returns one of the cluster "shop" behind the load balancer "web", with all its pods ready.
func group(version int, size int32, enabled bool) *appsv1.ReplicaSet {
	wish := Wish{Cluster: "shop", Name: fmt.Sprintf("shop-v%03d", version), Spec: servergroup.Spec{Replicas: &size}}
	set := wish.replicaSet(servergroup.Scope{}, nil)
	set.UID, set.Annotations[orderNote], set.Status.ReadyReplicas = types.UID(set.Name), strconv.Itoa(version), size
	set.Spec.Template.Labels[balancerPrefix+"web"] = strconv.FormatBool(enabled)
	return set
}

func inventory(sets ...*appsv1.ReplicaSet) *Inventory {
	inv := &Inventory{Balancers: map[string]*corev1.Service{"web": {}}}
	inv.SetGroups(sets)
	return inv
}

func readyPod(set *appsv1.ReplicaSet, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set.Spec.Template.DeepCopy().Labels, OwnerReferences: []metav1.OwnerReference{{UID: set.UID}}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

// outline puts a question mark after each step whose failure is undone.
func outline(steps []Step) (lines []string) {
	for _, s := range steps {
		if lines = append(lines, string(s.Action)+" "+s.Target); s.Reverts {
			lines[len(lines)-1] += "?"
		}
	}
	return lines
}

func TestDrainedPodsServeAgainIfTheyCannotBeEnded(t *testing.T) {
	set := group(0, 3, true)
	p, err := Change(inventory(set), servergroup.Request{Type: servergroup.Resize, Name: set.Name, Replicas: new(int32(1))})
	require.NoError(t, err)
	assert.Equal(t, []string{"drain-surplus shop-v000?", "scale shop-v000?"}, outline(p.Steps))
	assert.Equal(t, []string{"enable shop-v000"}, outline(p.Undo))

	p, err = Rollback(inventory(set, group(1, 1, true)), servergroup.Request{Name: "shop"})
	require.NoError(t, err)
	assert.Contains(t, outline(p.Steps), "drain-surplus shop-v000?")
	assert.Equal(t, []string{"enable shop-v000"}, outline(p.Undo))

	pods := []*corev1.Pod{readyPod(set, "a"), readyPod(set, "b")}
	p = Terminate(inventory(set), servergroup.Request{}, Group{ReplicaSet: set}, pods[0], pods)
	assert.Equal(t, []string{"drain-pod shop-v000?", "delete-pod shop-v000?"}, outline(p.Steps))
	assert.Equal(t, []string{"restore-pod shop-v000"}, outline(p.Undo))
}

func TestTheLastPodThatServesIsReplacedFirst(t *testing.T) {
	set := group(0, 2, true)
	for name, stop := range map[string]func(*corev1.Pod){
		"ending":    func(other *corev1.Pod) { other.DeletionTimestamp = new(metav1.Now()) },
		"not ready": func(other *corev1.Pod) { other.Status.Conditions = nil },
		"disabled":  func(other *corev1.Pod) { other.Labels[balancerPrefix+"web"] = "false" },
	} {
		pods := []*corev1.Pod{readyPod(set, "a"), readyPod(set, "b")}
		stop(pods[1])
		p := Terminate(inventory(set), servergroup.Request{}, Group{ReplicaSet: set}, pods[0], pods)
		assert.Equal(t, DetachPod, p.Steps[0].Action, name)
	}
}

func TestAGroupThatFailsAgainKeepsItsMark(t *testing.T) {
	failed := group(1, 1, false)
	failed.Annotations[FailedNote] = "true"
	p, err := Rollback(inventory(group(0, 1, true), failed), servergroup.Request{Name: "shop", To: "v001"})
	require.NoError(t, err)
	assert.Equal(t, []string{"mark-failed shop-v001", "disable shop-v001", "drain shop-v001"}, outline(p.Undo))
}

func TestACloneOverridesOnlyWhatItsWatchGives(t *testing.T) {
	const minute = servergroup.Duration(time.Minute)
	set := group(0, 1, true)
	set.Annotations[settingsNote] = `{"watch": {"period": "1m", "maxErrorPercent": 1}}`
	for _, c := range []struct{ over, want *servergroup.Watch }{
		{nil, &servergroup.Watch{Period: minute, MaxErrorPercent: new(1.0)}},
		{&servergroup.Watch{Period: 2 * minute}, &servergroup.Watch{Period: 2 * minute, MaxErrorPercent: new(1.0)}},
		{&servergroup.Watch{MaxErrorPercent: new(0.0)}, &servergroup.Watch{Period: minute, MaxErrorPercent: new(0.0)}},
		{&servergroup.Watch{}, &servergroup.Watch{}},
	} {
		_, spec, err := Clone(inventory(set), servergroup.Request{Name: set.Name, Spec: &servergroup.Spec{Settings: servergroup.Settings{Watch: c.over}}})
		require.NoError(t, err)
		assert.Equal(t, c.want, spec.Watch)
	}
}

func TestBlueGreenKeepsTheGroupThatHasJustServed(t *testing.T) {
	spec := servergroup.Spec{Settings: servergroup.Settings{Strategy: servergroup.BlueGreen, Keep: new(1)}, LoadBalancers: []string{"web"}}
	p, err := Deploy(inventory(group(1, 1, true), group(2, 1, false)), servergroup.Request{}, Wish{Cluster: "shop", Name: "shop-v003", Spec: spec})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"create-group shop-v003", "await-ready shop-v003?", "await-routed shop-v003?",
		"disable shop-v001?", "drain shop-v001", "drain shop-v002", "destroy shop-v002",
	}, outline(p.Steps))
}

func TestAResizeToNothingWarnsAndSparesTheAutoscaler(t *testing.T) {
	inv := inventory(group(0, 2, true))
	target := autoscalingv2.CrossVersionObjectReference{Kind: "ReplicaSet", Name: "shop-v000"}
	inv.Autoscalers = map[string]*autoscalingv2.HorizontalPodAutoscaler{"shop-v000": {Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: target}}}
	p, err := Change(inv, servergroup.Request{Type: servergroup.Resize, Name: "shop-v000", Replicas: new(int32(0))})
	require.NoError(t, err)
	assert.Equal(t, []string{"a load balancer of shop-v000 will have no pod"}, p.Warnings)
	assert.Equal(t, &Size{Direct: true}, p.Steps[len(p.Steps)-1].Size)
}
