package testbed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
)

// BrokenImage is that of pods which never turn ready under [Cluster.PlayKubelet].
const BrokenImage = "broken"

// PlayKubelet schedules pods, gives them an address and readiness, and ends them, until the test ends. Nothing runs in them.
func (c *Cluster) PlayKubelet() {
	c.t.Helper()
	c.Apply("apiVersion: v1\nkind: Node\nmetadata: {name: node}")
	connection, err := kubeclient.Connect(c.admin, 1000)
	require.NoError(c.t, err)
	groups, err := connection.Groups()
	require.NoError(c.t, err)
	var kubelet sync.WaitGroup
	kubelet.Go(func() { tendPods(c.t.Context(), groups.Core) })
	c.t.Cleanup(kubelet.Wait)
}

// tendPods tries what fails again in the next round.
func tendPods(ctx context.Context, api *rest.RESTClient) {
	for addresses := 0; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		var pods corev1.PodList
		_ = api.Get().Resource("pods").Do(ctx).Into(&pods)
		for _, pod := range pods.Items {
			of := func(r *rest.Request) *rest.Request { return r.Namespace(pod.Namespace).Resource("pods").Name(pod.Name) }
			if pod.DeletionTimestamp != nil {
				of(api.Delete()).Param("gracePeriodSeconds", "0").Do(ctx)
			} else if pod.Status.PodIP == "" {
				addresses++
				ready := corev1.ConditionTrue
				if pod.Spec.Containers[0].Image == BrokenImage {
					ready = corev1.ConditionFalse
				}
				of(api.Post()).SubResource("binding").SetHeader("Content-Type", "application/yaml").
					Body(fmt.Appendf(nil, "{metadata: {name: %s}, target: {name: node}}", pod.Name)).Do(ctx)
				of(api.Patch(types.MergePatchType)).SubResource("status").Body(fmt.Appendf(nil,
					`{"status": {"phase": "Running", "podIP": "10.244.%d.%d", "conditions": [{"type": "Ready", "status": %q}]}}`, 1+addresses/250, 1+addresses%250, ready)).Do(ctx)
			}
		}
	}
}
