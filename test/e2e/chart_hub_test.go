//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func checkHub(t *testing.T, r rendering) {
	service := rendered[corev1.Service](r, "Service sluice/sluice-hub")
	assert.Equal(t, map[string]string{"pool": "edge"}, service.Annotations)
	assert.Equal(t, corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
		Selector: r.service().Selector, LoadBalancerSourceRanges: []string{"192.0.2.0/24"},
		Ports: []corev1.ServicePort{{Name: "hub", Port: 443, TargetPort: intstr.FromString("hub"), NodePort: 30671}},
	}, service.Spec)
	assert.Contains(t, r.pod().Spec.Containers[0].Ports, corev1.ContainerPort{Name: "hub", ContainerPort: 45671})
	assert.Len(t, r.service().Ports, 3, "the hub is not on the public Service")
	assert.Len(t, rendered[corev1.Secret](r, "Secret sluice/sluice-join").Data["token"], 43)
	assert.Contains(t, rendered[rbacv1.Role](r, "Role sluice/sluice").Rules, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"get", "list", "watch", "create", "patch", "update", "delete"},
	})
	for _, line := range []string{
		`advertise = "2001:db8::1"`, `bridge_ports = "20000-20100"`, `load_balancer_timeout = "90s"`, `namespace = "sluice"`,
		"pod_selector = {\n    \"app.kubernetes.io/instance\" = \"sluice\"\n    \"app.kubernetes.io/name\" = \"sluice\"\n  }",
	} {
		assert.Contains(t, r.config(), line)
	}
}

func checkHubOnHostPorts(t *testing.T, r rendering) {
	assert.Equal(t, corev1.ServiceTypeClusterIP, rendered[corev1.Service](r, "Service sluice/sluice-hub").Spec.Type)
	assert.Contains(t, r.pod().Spec.Containers[0].Ports, corev1.ContainerPort{Name: "hub", ContainerPort: 45671, HostPort: 7000})
	assert.False(t, r.has("Secret sluice/sluice-join"))
	sources := r.pod().Spec.Volumes[0].Projected.Sources
	assert.Equal(t, "own", sources[len(sources)-1].Secret.Name)
}

func TestChartHubLeavesNoTraceWhenOff(t *testing.T) {
	const tokens = "admin: {tokensFrom: cluster}\n"
	assert.Equal(t, renderChart(t, tokens).text, renderChart(t, tokens+"hub: {advertise: hub.test, bridgePorts: 20000-20100}").text)
}

func TestChartHubTakesAPodAddressOfEitherFamily(t *testing.T) {
	s := renderChart(t, "hub: {enabled: true}").sluice()
	for _, ip := range []string{"10.244.0.7", "fd00::7"} {
		s.Env = append(s.Env, "SLUICE_POD_IP="+ip) // the last one counts
		result := s.Exec("check")
		assert.Zero(t, result.Code, result.Stderr)
	}
}

func TestChartRefusesAHubThatCannotWork(t *testing.T) {
	for _, c := range []struct{ hub, others, reason string }{
		{`advertise: "hub.test:45671"`, "", "/hub/advertise"},
		{"bridgePorts: many", "", "/hub/bridgePorts"},
		{"bridgePorts: 80-90", "", "within 1024-65535"},
		{"bridgePorts: 3000-2000", "", "a rising range"},
		{"bridgePorts: 3000-70000", "", "within 1024-65535"},
		{"loadBalancerTimeout: 999ms", "", "at least 1s"},
		{"certificateLifetime: 1.5s", "", "at least 2s"},
		{"existingSecret: sluice-admin", "", "a token of the admin API"},
		{"existingSecret: sluice-read", "", "a token of the admin API"},
		{"", "admin: {tokensFrom: cluster}", "set hub.existingSecret"},
		{"service: {type: ClusterIP, nodePort: 30671}", "", "need hub.service.type LoadBalancer or NodePort"},
		{"service: {type: NodePort, loadBalancerClass: a}", "", "needs hub.service.type LoadBalancer"},
		{"service: {nodePort: 30671}", "service: {nodePorts: {http: 30671}}", "the same node port"},
		{"", "hostPorts: {enabled: true, hub: 443}", "hostPorts.hub must differ"},
		{"", `tcp: [{name: db, port: 45671, upstreams: ["db:1"]}]`, "port 45671 is in use"},
		{"", `tcp: [{name: hub, port: 9000, upstreams: ["db:1"]}]`, "another port has that name"},
		{"", `extraConfig: "node {}"`, "cannot hold the block node"},
	} {
		_, err := tryRenderChart(t, "hub: {enabled: true, "+c.hub+"}\n"+c.others)
		assert.ErrorContains(t, err, c.reason, c)
	}
	_, err := tryRenderChart(t, `tcp: [{name: db, port: 9000, upstreams: ["service://db"]}]`)
	require.ErrorContains(t, err, "needs hub.enabled")
}
