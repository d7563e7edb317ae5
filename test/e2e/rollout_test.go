//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/test/e2e/testbed"
)

func TestRolloutOperations(t *testing.T) {
	// Each runs in the namespace of its name.
	tests := map[string]func(stage){
		"default": stage.testExample, "deploy": stage.testDeploy, "versions": stage.testVersions, "balancers": stage.testManyBalancers,
		"enable": stage.testEnableAndDestroy, "resize": stage.testResize, "autoscaler": stage.testAutoscaler, "terminate": stage.testTerminate,
		"blue-green": stage.testBlueGreen, "highlander": stage.testHighlander,
		"rolling": stage.testRolling, "rolling-sizes": stage.testRollingSizes, "rolling-failure": stage.testRollingFailure,
		"services": stage.testBalancerEdits, "dry-run": stage.testDryRun, "cancel": stage.testCancel,
		"foreign": stage.testForeignObjects, "refusals": stage.testRefusals,
	}
	cluster, s := startStages(t, append(slices.Sorted(maps.Keys(tests)), "outage"))
	ingress, err := os.ReadFile("../../examples/rollout/ingress.yaml")
	require.NoError(t, err)
	cluster.Apply(string(ingress))

	// They mostly wait, and t.Parallel would run only as many as there are cores.
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(s.in(t, name)) }) })
	}
	running.Wait()
	t.Run("outage", func(t *testing.T) { s.in(t, "outage").testTimeToLive(cluster) })
}

func (s stage) testExample() {
	const examples = "../../examples/rollout/"
	s.run("apply -f " + examples + "balancer.yaml")
	assert.Equal(s.t, "servergroup/shop-prod-v000 deployed", s.run("rollout deploy -f "+examples+"group.yaml"))
	assert.Equal(s.t, "servergroup/shop-prod-v001 deployed", s.run("rollout clone shop-prod-v000 -f "+examples+"next.yaml"))

	original, clone := s.set("shop-prod-v000"), s.set("shop-prod-v001")
	original.Spec.Template.Spec.Containers[0].Env[0].Value = "second version"
	assert.Equal(s.t, original.Spec.Template.Spec, clone.Spec.Template.Spec, "all else is the original's")
	assert.Equal(s.t, map[string]string{"shop-prod-v001": "true", "load-balancer-shop": "true"}, clone.Spec.Template.Labels)
	assert.Regexp(s.t, `shop-prod-v000 +v000 +disabled +2/2 .*\nshop-prod-v001 +v001 +enabled +2/2 +0\.0 `, s.run("get servergroups"))

	assert.Equal(s.t, "servergroup/shop-prod-v000 restored", s.run("rollout rollback shop-prod"))
	assert.Regexp(s.t, `v000 +enabled +2/2 .*\n.*v001 +disabled +2/2 `, s.run("get servergroups"))
}

func (s stage) testDeploy() {
	s.refused("no pull Secret", "rollout deploy --account private", serverGroup("shop", "shop"))
	assert.Empty(s.t, s.names("replicasets"))
	s.create("secrets", `{metadata: {name: registry}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	s.run("apply", s.balancer("web", "account: private", "ports: [{port: 80}]"))
	s.run("rollout deploy --account private", `
apiVersion: sluice/v1
kind: ServerGroup
metadata: {name: shop}
spec:
  replicas: 2
  loadBalancers: [web]
  template:
    metadata: {labels: {team: sales}}
    spec: {imagePullSecrets: [{name: own}], containers: [{name: app, image: shop}, {name: helper, image: helper}]}`)
	s.assertGroup("shop-v000", 2, true)
	set := s.set("shop-v000")
	assert.Equal(s.t, map[string]string{"shop-v000": "true"}, set.Spec.Selector.MatchLabels)
	assert.Equal(s.t, map[string]string{"shop-v000": "true", "load-balancer-web": "true", "team": "sales"}, set.Spec.Template.Labels)
	assert.Equal(s.t, []corev1.LocalObjectReference{{Name: "own"}, {Name: "registry"}}, set.Spec.Template.Spec.ImagePullSecrets)
	assert.Empty(s.t, s.names("deployments"))

	s.run("rollout clone shop-v000 --account private", serverGroup("shop", "next", "replicas: 1"))
	s.assertGroup("shop-v000", 2, true)
	s.assertGroup("shop-v001", 1, true)
	set.Spec.Template.Spec.Containers[0].Image = "next"
	assert.Equal(s.t, set.Spec.Template.Spec, s.set("shop-v001").Spec.Template.Spec)
	s.refused("NOT_FOUND", "rollout disable shop-v000") // it is another account's
}

func replicaSet(name, metadata string) string {
	return fmt.Sprintf(`{metadata: {name: %s, %s}, spec: {selector: {matchLabels: {%[1]s: "true"}},
  template: {metadata: {labels: {%[1]s: "true"}}, spec: {containers: [{name: app, image: other}]}}}}`, name, metadata)
}

func (s stage) testVersions() {
	// This stands for a thousand deploys.
	s.create("replicasets", replicaSet("shop-v998", "labels: {sluice.ingress/account: default, sluice.ingress/name: shop-v998, sluice.ingress/cluster: shop}"))
	s.create("replicasets", replicaSet("shop-v001", ""))
	for _, want := range []string{"shop-v999", "shop-v000", "shop-v002", "shop-v003"} {
		assert.Equal(s.t, want, s.deploy())
	}
}

func (s stage) testManyBalancers() {
	s.run("apply", s.balancer("web"), s.balancer("internal"))
	s.run("rollout deploy", serverGroup("shop", "shop", "loadBalancers: [web, internal]"))
	s.run("rollout deploy", serverGroup("blog", "blog", "loadBalancers: [web]"))
	assert.Equal(s.t, map[string]string{"shop-v000": "true", "load-balancer-web": "true", "load-balancer-internal": "true"}, s.pods("shop-v000")[0].Labels)
	assert.Regexp(s.t, `internal .* shop-v000 .*\nweb .* blog-v000,shop-v000 `, s.run("get loadbalancers"))

	s.refused("LAST_ENABLED_GROUP.*internal", "rollout disable shop-v000")
	s.run("rollout disable shop-v000 --force")
	assert.Equal(s.t, map[string]string{"shop-v000": "true", "load-balancer-web": "false", "load-balancer-internal": "false"}, s.pods("shop-v000")[0].Labels)
	s.assertGroup("blog-v000", 1, true)
}

func (s stage) testEnableAndDestroy() {
	group := s.deploy("replicas: 3")
	pods := s.names("pods")
	s.refused("LAST_ENABLED_GROUP", "rollout disable "+group)
	s.refused("LAST_ENABLED_GROUP", "rollout destroy "+group)
	s.assertGroup(group, 3, true)

	s.run("rollout disable --force " + group)
	s.assertGroup(group, 3, false)
	template := s.first("replicasets", func(c change) bool { return c.Object.Spec.Template.Labels["load-balancer-web"] == "false" })
	pod := s.first("pods", func(c change) bool { return c.Object.Metadata.Labels["load-balancer-web"] == "false" })
	assert.Less(s.t, template.revision(), pod.revision(), "the template comes first")
	s.run("rollout enable " + group)
	s.assertGroup(group, 3, true)
	assert.Equal(s.t, pods, s.names("pods"))

	next := s.deploy()
	s.run("rollout destroy " + group)
	assert.Equal(s.t, []string{next}, s.names("replicasets"))
	s.run("rollout destroy --force " + next)
	assert.Empty(s.t, s.names("replicasets"))
	s.await("the pods have gone", func() bool { return len(s.names("pods")) == 0 })
	assert.Equal(s.t, []string{"web"}, s.names("services"))
}

func (s stage) autoscale(name, kind, target string) {
	s.create("horizontalpodautoscalers", fmt.Sprintf("{metadata: {name: %s}, spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: %s}}}", name, kind, target))
}

func (s stage) bounds(name string) string {
	spec := fetch[autoscalingv2.HorizontalPodAutoscaler](s, "horizontalpodautoscalers/"+name).Spec
	return fmt.Sprintf("%d-%d", *spec.MinReplicas, spec.MaxReplicas)
}

func (s stage) testResize() {
	group := s.deploy()
	// Neither counts: one points elsewhere, and the other has another name.
	s.autoscale(group, "ReplicaSet", "elsewhere")
	s.autoscale("other", "ReplicaSet", group)
	s.run("rollout resize " + group + " 4")
	s.assertGroup(group, 4, true)
	s.run("rollout resize " + group + " 2")
	s.assertGroup(group, 2, true)
	ended := s.first("pods", func(c change) bool { return c.Object.Metadata.DeletionTimestamp != nil })
	assert.Equal(s.t, "false", ended.Object.Metadata.Labels["load-balancer-web"], "Kubernetes ends a pod that was drained")
	s.refused("no autoscaler", "rollout resize "+group+" 2-5")
	assert.Equal(s.t, "1-9", s.bounds(group))
	assert.Equal(s.t, "1-9", s.bounds("other"))
}

func (s stage) testAutoscaler() {
	group := s.deploy()
	s.autoscale(group, "ReplicaSet", group)
	s.run("rollout resize " + group + " 3-5")
	assert.Equal(s.t, "3-5", s.bounds(group))
	s.assertGroup(group, 3, true)
	s.run("rollout resize " + group + " 2")
	assert.Equal(s.t, "2-2", s.bounds(group))
	s.assertGroup(group, 2, true)
}

func (s stage) testTerminate() {
	group := s.deploy()
	terminate := func(size int) (pod string) {
		pod = s.pods(group)[0].Name
		assert.Equal(s.t, "pod/"+pod+" terminated", s.run("rollout terminate "+pod))
		s.await("the pod is replaced", func() bool { return !slices.Contains(s.names("pods"), pod) && len(s.pods(group)) == size })
		s.assertGroup(group, size, true)
		return pod
	}
	last := terminate(1)
	replacement := s.first("pods", func(c change) bool { return c.Object.Metadata.Name != last })
	drained := s.first("pods", func(c change) bool { return c.Object.Metadata.Labels["load-balancer-web"] == "false" })
	assert.Less(s.t, replacement.revision(), drained.revision(), "the last pod serves until it has a replacement")

	s.run("rollout resize " + group + " 2")
	terminate(2)
}

func (s stage) testBlueGreen() {
	for _, size := range []string{"1", "1", "1", "2"} {
		s.deploy("strategy: blue-green", "keep: 2", "replicas: "+size)
	}
	require.Equal(s.t, []string{"shop-v001", "shop-v002", "shop-v003"}, s.names("replicasets"))
	s.assertGroup("shop-v001", 1, false)
	s.assertGroup("shop-v002", 1, false)
	s.assertGroup("shop-v003", 2, true)

	s.run("rollout rollback shop")
	s.assertGroup("shop-v001", 1, false)
	s.assertGroup("shop-v002", 2, true)
	s.assertGroup("shop-v003", 2, false)
	sized := s.first("replicasets", func(c change) bool { return c.Object.Metadata.Name == "shop-v002" && c.Object.Spec.Replicas == 2 })
	disabled := s.first("replicasets", func(c change) bool {
		return c.Object.Metadata.Name == "shop-v003" && c.Object.Spec.Template.Labels["load-balancer-web"] == "false"
	})
	assert.Equal(s.t, "true", sized.Object.Spec.Template.Labels["load-balancer-web"])
	assert.Less(s.t, sized.revision(), disabled.revision())

	s.run("rollout rollback shop --to shop-v003")
	s.assertGroup("shop-v002", 2, false)
	s.assertGroup("shop-v003", 2, true)
	s.refused("NOT_FOUND", "rollout rollback shop --to shop-v000")
}

func (s stage) testHighlander() {
	s.deploy()
	s.deploy()
	s.refused("ROLLED_BACK", "rollout deploy --ready-timeout 1s", serverGroup("shop", testbed.BrokenImage, "strategy: highlander", "loadBalancers: [web]"))
	s.assertGroup("shop-v000", 1, true)
	s.assertGroup("shop-v001", 1, true)
	s.assertGroup("shop-v002", 1, false)
	assert.Regexp(s.t, "v002 +failed +0/1", s.run("get servergroups"))

	s.deploy("strategy: highlander")
	assert.Equal(s.t, []string{"shop-v003"}, s.names("replicasets"))
	s.assertGroup("shop-v003", 1, true)
	s.refused("only group", "rollout rollback shop")
}

// assertRolledTo checks that the Deployment has that group's template, and no ReplicaSets but those.
func (s stage) assertRolledTo(group string, all ...string) {
	s.t.Helper()
	deployment := fetch[appsv1.Deployment](s, "deployments/shop")
	assert.Equal(s.t, s.set(group).Spec.Template, deployment.Spec.Template)
	assert.False(s.t, deployment.Spec.Paused)
	require.Equal(s.t, all, s.names("replicasets"))
	for _, name := range all {
		set := s.set(name)
		require.Len(s.t, set.OwnerReferences, 1, name)
		assert.Equal(s.t, deployment.UID, set.OwnerReferences[0].UID, name)
		if name != group {
			assert.Zero(s.t, *set.Spec.Replicas, name)
		}
	}
}

func (s stage) testRolling() {
	s.deploy("strategy: rolling", "replicas: 2")
	s.assertRolledTo("shop-v000", "shop-v000")
	s.assertGroup("shop-v000", 2, true)
	deployment := fetch[appsv1.Deployment](s, "deployments/shop")
	assert.Equal(s.t, map[string]string{"shop": "true"}, deployment.Spec.Selector.MatchLabels)
	assert.Equal(s.t, map[string]string{"shop": "true", "version": "000", "shop-v000": "true", "load-balancer-web": "true"}, deployment.Spec.Template.Labels)
	assert.Equal(s.t, map[string]string{"version": "000", "shop-v000": "true"}, s.set("shop-v000").Spec.Selector.MatchLabels)

	s.deploy("strategy: rolling", "replicas: 2")
	s.assertRolledTo("shop-v001", "shop-v000", "shop-v001")
	assert.Equal(s.t, deployment.UID, fetch[appsv1.Deployment](s, "deployments/shop").UID, "it is edited in place")
	for _, group := range []string{"shop-v000", "shop-v001"} {
		has := func(c change) bool { return c.Object.Spec.Template.Labels[group] == "true" }
		created := s.first("replicasets", has)
		assert.Zero(s.t, created.Object.Spec.Replicas)
		assert.Less(s.t, created.revision(), s.first("deployments", has).revision(), "the ReplicaSet comes first")
	}
	for _, strategy := range []string{"none", "blue-green", "highlander"} {
		s.refused("WRONG_STRATEGY", "rollout deploy", serverGroup("shop", "shop", "strategy: "+strategy))
	}
	s.refused("WRONG_STRATEGY", "rollout enable shop-v000")

	pods := s.pods("shop-v001")
	s.run("rollout disable shop-v001 --force")
	s.assertGroup("shop-v001", 2, false)
	s.assertRolledTo("shop-v001", "shop-v000", "shop-v001")
	s.run("rollout enable shop-v001")
	s.assertGroup("shop-v001", 2, true)
	assert.Equal(s.t, pods[0].UID, s.pods("shop-v001")[0].UID, "no pod is replaced")

	// This stands for a watch that it failed through no fault of its own.
	s.send(s.request("PATCH", "replicasets/shop-v000").Body([]byte(`{"metadata": {"annotations": {"sluice.ingress/failed": "true"}}}`)))
	s.refused("NOT_FOUND", "rollout rollback shop")
	s.run("rollout rollback shop --to shop-v000")
	assert.NotContains(s.t, s.set("shop-v000").Annotations, "sluice.ingress/failed")
	s.assertRolledTo("shop-v000", "shop-v000", "shop-v001")
	s.assertGroup("shop-v000", 2, true)

	s.run("rollout destroy shop-v001")
	s.assertRolledTo("shop-v000", "shop-v000")
	s.run("rollout destroy shop-v000 --force")
	assert.Empty(s.t, s.names("deployments"))
	assert.Empty(s.t, s.names("replicasets"))
}

func (s stage) testRollingSizes() {
	s.deploy("strategy: rolling", "replicas: 3")
	s.run("rollout resize shop-v000 2")
	s.assertGroup("shop-v000", 2, true)
	s.run("rollout clone shop-v000")
	assert.Contains(s.t, s.run("rollout rollback shop --dry-run"), "roll the Deployment shop to shop-v000")
	s.run("rollout clone shop-v000") // which has no pods by now
	s.assertRolledTo("shop-v002", "shop-v000", "shop-v001", "shop-v002")
	s.assertGroup("shop-v002", 2, true)

	s.autoscale("shop", "Deployment", "shop")
	s.run("rollout resize shop-v002 3-4")
	assert.Equal(s.t, "3-4", s.bounds("shop"))
	s.assertGroup("shop-v002", 3, true)

	s.run("rollout destroy shop-v002 --force")
	assert.Empty(s.t, s.names("replicasets"), "the older groups go with the Deployment")
	s.deploy("strategy: blue-green")
	s.refused("WRONG_STRATEGY", "rollout deploy", serverGroup("shop", "shop", "strategy: rolling"))
}

func (s stage) testRollingFailure() {
	s.deploy("strategy: rolling")
	pod := s.pods("shop-v000")[0]
	s.refused("ROLLED_BACK", "rollout deploy", serverGroup("shop", testbed.BrokenImage, "strategy: rolling", "loadBalancers: [web]", "readyTimeout: 2s"))
	s.assertRolledTo("shop-v000", "shop-v000", "shop-v001")
	assert.Equal(s.t, pod.UID, s.pods("shop-v000")[0].UID)
	s.deploy("strategy: rolling")
	s.assertRolledTo("shop-v002", "shop-v000", "shop-v002")
}

func (s stage) testBalancerEdits() {
	service := func() corev1.Service { return fetch[corev1.Service](s, "services/web") }
	assert.Equal(s.t, "loadbalancer/web created", s.run("apply", s.balancer("web", "ports: [{port: 80}]")))
	created := service()
	assert.Equal(s.t, map[string]string{"load-balancer-web": "true"}, created.Spec.Selector)
	assert.Equal(s.t, "loadbalancer/web unchanged", s.run("apply", s.balancer("web", "ports: [{port: 80}]")))
	assert.Equal(s.t, "loadbalancer/web unchanged", s.run("apply", s.run("get loadbalancer web -o yaml")))
	assert.Equal(s.t, created, service())
	group := s.deploy()
	pods := s.pods(group)

	edit := s.balancer("web", "type: NodePort", "annotations: {team: sales}", "ports: [{port: 81, targetPort: 8080}, {port: 82}]")
	assert.Equal(s.t, "loadbalancer/web configured", s.run("apply", edit))
	edited := service()
	assert.Equal(s.t, created.UID, edited.UID)
	assert.Equal(s.t, corev1.ServiceTypeNodePort, edited.Spec.Type)
	assert.Equal(s.t, "sales", edited.Annotations["team"])
	assert.Len(s.t, edited.Spec.Ports, 2)
	assert.Equal(s.t, "loadbalancer/web unchanged", s.run("apply", edit))
	s.run("apply", s.balancer("web", "ports: [{port: 80}]"))
	assert.Equal(s.t, created.Spec, service().Spec)
	assert.Empty(s.t, service().Annotations)

	s.refused("VALIDATION_ERROR", "apply", s.balancer("web", "clusterIP: 192.0.2.1", "ports: [{port: 80}]"))
	assert.Equal(s.t, created.UID, service().UID, "it stays if Kubernetes would refuse its successor")
	for _, fields := range []string{"clusterIP: None", "type: LoadBalancer, loadBalancerClass: example.com/a", "type: LoadBalancer, loadBalancerClass: example.com/b", "type: LoadBalancer"} {
		before := service()
		result := s.exec("apply", s.balancer("web", fields, "ports: [{port: 80}]"))
		assert.Contains(s.t, result.Stderr, "deleted and created again", fields)
		assert.NotEqual(s.t, before.UID, service().UID, fields)
		assert.Equal(s.t, created.Spec.Selector, service().Spec.Selector, fields)
	}

	assert.Equal(s.t, "loadbalancer/web deleted", s.run("delete loadbalancer web"))
	assert.Empty(s.t, s.names("services"))
	assert.Equal(s.t, pods, s.pods(group))
}

func (s stage) testDryRun() {
	assert.Equal(s.t, "loadbalancer/web created (dry run)", s.run("apply --dry-run", s.balancer("web")))
	assert.Contains(s.t, s.run("rollout deploy --dry-run", serverGroup("shop", "shop", "strategy: rolling")), "1. create shop-v000")
	for _, resource := range []string{"services", "replicasets", "deployments"} {
		assert.Empty(s.t, s.names(resource))
	}
	s.deploy()
	s.deploy()
	operations, pods := s.run("get operations"), s.names("pods")
	for _, line := range []string{"clone shop-v000", "resize shop-v000 3", "disable shop-v000", "enable shop-v000", "destroy shop-v000", "rollback shop", "terminate " + pods[0]} {
		assert.Contains(s.t, s.run("rollout "+line+" --dry-run"), "(dry run)")
	}
	s.run("delete loadbalancer web --dry-run")
	assert.Equal(s.t, operations, s.run("get operations"))
	assert.Equal(s.t, pods, s.names("pods"))
	assert.Equal(s.t, []string{"web"}, s.names("services"))
	s.assertGroup("shop-v000", 1, true)
	s.assertGroup("shop-v001", 1, true)
}

func (s stage) testCancel() {
	s.deploy()
	operation := strings.Fields(s.run("rollout deploy --wait=false", serverGroup("shop", testbed.BrokenImage, "strategy: blue-green", "loadBalancers: [web]")))[0]
	s.await("the new group has a pod", func() bool { return len(s.pods("shop-v001")) == 1 })
	s.refused("OPERATION_IN_PROGRESS", "rollout resize shop-v000 2")
	s.refused("OPERATION_IN_PROGRESS", "rollout deploy", serverGroup("shop", "shop"))
	s.run("rollout deploy", serverGroup("blog", "blog"))

	s.refused("ROLLED_BACK.*cancelled", "rollout cancel "+operation)
	s.assertGroup("shop-v000", 1, true)
	s.assertGroup("shop-v001", 1, false)
	s.refused("ROLLED_BACK", "rollout status "+operation)
	s.run("rollout resize shop-v000 2")
}

func (s stage) testForeignObjects() {
	s.create("replicasets", replicaSet("shop-v000", ""))
	s.create("services", "{metadata: {name: web}, spec: {ports: [{port: 1}]}}")
	s.create("deployments", replicaSet("blog", ""))
	s.await("the set has a pod", func() bool { return len(s.pods("shop-v000")) == 1 })
	service, pod := fetch[corev1.Service](s, "services/web"), s.pods("shop-v000")[0]

	for _, line := range []string{"clone shop-v000", "resize shop-v000 3", "enable shop-v000", "disable shop-v000 --force", "destroy shop-v000 --force", "rollback shop", "terminate " + pod.Name} {
		s.refused("NOT_FOUND", "rollout "+line)
	}
	s.refused("NAME_TAKEN", "apply", s.balancer("web"))
	s.refused("NOT_FOUND", "delete loadbalancer web")
	s.refused("no load balancer", "rollout deploy", serverGroup("shop", "shop", "loadBalancers: [web]"))
	s.refused("NAME_TAKEN", "rollout deploy", serverGroup("blog", "blog", "strategy: rolling"))
	assert.Empty(s.t, s.run("get servergroups"))
	s.run("rollout deploy", serverGroup("shop", "shop", "strategy: highlander"))

	assert.EqualValues(s.t, 1, s.set("shop-v000").Generation)
	assert.Equal(s.t, pod.UID, s.pods("shop-v000")[0].UID)
	assert.Equal(s.t, service, fetch[corev1.Service](s, "services/web"))
	assert.NotContains(s.t, s.names("replicasets"), "blog-v000")
}

func (s stage) testRefusals() {
	for _, name := range []string{strings.Repeat("a", 59), "Shop", "shop_prod", "shop-v001", "load-balancer-web"} {
		s.refused("VALIDATION_ERROR.*metadata.name", "rollout deploy", serverGroup(name, "shop"))
	}
	for _, name := range []string{strings.Repeat("a", 50), "1web"} {
		s.refused("VALIDATION_ERROR.*metadata.name", "apply", s.balancer("web"), s.balancer(name))
	}
	s.refused("Kubernetes refuses", "rollout deploy", serverGroup("shop", `""`))
	s.refused("FORBIDDEN", "rollout deploy --account other", serverGroup("shop", "shop"))

	outside := s.in(s.t, "outside")
	outside.refused("FORBIDDEN", "rollout deploy", serverGroup("shop", "shop"))
	outside.refused("FORBIDDEN", "apply", outside.balancer("web"))
	outside.refused("FORBIDDEN", "get servergroups")

	off := s
	off.server = launch(s.t, s.kubeconfig).Admin
	off.refused("rollouts are off", "rollout deploy", serverGroup("shop", "shop"))
	off.refused("rollouts are off", "apply", s.balancer("web"))
	off.refused("rollouts are off", "get servergroups")

	for _, resource := range []string{"services", "replicasets"} {
		assert.Empty(s.t, s.names(resource))
		assert.Empty(s.t, outside.names(resource))
	}
	balancer := strings.Repeat("b", 49)
	s.run("apply", s.balancer(balancer))
	s.run("rollout deploy", serverGroup(strings.Repeat("a", 58), "shop", "strategy: rolling", "loadBalancers: ["+balancer+"]"))
}

func (s stage) testTimeToLive(cluster *testbed.Cluster) {
	group := s.deploy("replicas: 2")
	s.send(s.request("PATCH", "pods/"+s.pods(group)[0].Name).Body([]byte(`{"metadata": {"annotations": {"cache.spinnaker.io/ttl": "1"}}}`)))
	assert.Regexp(s.t, "enabled +2/2 ", s.run("get servergroups"))

	cluster.KillAPIServer()
	result := s.exec("get servergroups")
	assert.Contains(s.t, result.Stderr, "is shown as it was at")
	assert.Contains(s.t, result.Stdout, "1/2 (1 unknown)")
	s.refused("CLUSTER_UNAVAILABLE", "rollout resize "+group+" 3")
}
