//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestChartRunsBesideIngressNginx(t *testing.T) {
	values, err := os.ReadFile(chartDir + "/values-ingress-nginx.yaml")
	require.NoError(t, err)
	r := renderChart(t, string(values))
	for _, line := range []string{`compatibility = "ingress-nginx"`, `ingress_class = "nginx"`, `nginx_configmap = "ingress-nginx/ingress-nginx-controller"`, "write_status = false"} {
		assert.Contains(t, r.config(), line)
	}
	assert.NotRegexp(t, "kind: IngressClass|hostPort", r.text)
	assert.Equal(t, corev1.ServiceTypeLoadBalancer, r.service().Type)
	var readsConfigMaps bool
	for _, role := range []string{"ClusterRole sluice", "ClusterRole sluice:routes"} {
		for _, rule := range rendered[rbacv1.ClusterRole](r, role).Rules {
			if readsConfigMaps = readsConfigMaps || rule.Resources[0] == "configmaps"; rule.Resources[0] != "events" {
				assert.Subset(t, []string{"get", "list", "watch"}, rule.Verbs, rule.Resources)
			}
		}
	}
	assert.True(t, readsConfigMaps)
	result := r.sluice().Exec("check")
	assert.Zero(t, result.Code, result.Stderr)
}

func TestChartTakesOverTheClassAsTheGuideSays(t *testing.T) {
	page, err := os.ReadFile("../../docs/ingress-nginx.md")
	require.NoError(t, err)
	r := renderChart(t, string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]))
	assert.Equal(t, "sluice.ingress/controller", rendered[networkingv1.IngressClass](r, "IngressClass nginx").Spec.Controller)
	assert.Contains(t, r.config(), `publish_service = "sluice/sluice"`)
}

func TestChartOpensAndGrantsWhatTheNginxValuesName(t *testing.T) {
	r := renderChart(t, `
compatibility: ingress-nginx
namespaces: [shop]
nginx:
  configMap: old/settings
  defaultCertificate: old/wildcard
  defaultBackend: shop/errors
  tcpServices: ports/tcp
  tcpPorts: [{port: 22, nodePort: 30022}]`)
	assert.True(t, r.has("IngressClass nginx"))
	assert.Contains(t, r.service().Ports, corev1.ServicePort{Name: "tcp-22", Port: 22, TargetPort: intstr.FromString("tcp-22"), NodePort: 30022})
	assert.Contains(t, r.pod().Spec.Containers[0].Ports, corev1.ContainerPort{Name: "tcp-22", ContainerPort: 22})
	assert.NotEmpty(t, r.pod().Spec.SecurityContext.Sysctls, "the port is below 1024")
	assert.NotContains(t, r.config(), "tcp-22")

	core, read := []string{""}, []string{"get", "list", "watch"}
	assert.Equal(t, []rbacv1.PolicyRule{
		{APIGroups: core, Resources: []string{"configmaps"}, Verbs: read},
		{APIGroups: core, Resources: []string{"secrets"}, ResourceNames: []string{"wildcard"}, Verbs: read[1:]},
	}, rendered[rbacv1.Role](r, "Role old/sluice:nginx").Rules)
	assert.Equal(t, []rbacv1.PolicyRule{
		{APIGroups: core, Resources: []string{"configmaps"}, ResourceNames: []string{"tcp"}, Verbs: read},
	}, rendered[rbacv1.Role](r, "Role ports/sluice:nginx").Rules)
	result := r.sluice().Exec("check")
	assert.Zero(t, result.Code, result.Stderr)
}

func TestChartRefusesBadNginxValues(t *testing.T) {
	const on = "compatibility: ingress-nginx\n"
	for values, reason := range map[string]string{
		"compatibility: nginx":                                     "/compatibility",
		"nginx: {configMap: a/b}":                                  "no effect without compatibility",
		on + "nginx: {configMap: b}":                               "/nginx/configMap",
		on + "nginx: {tcpPorts: [{port: 22}]}":                     "needs nginx.tcpServices",
		on + "nginx: {tcpServices: a/b, tcpPorts: [{port: 8080}]}": "port 8080 is in use",
		on + "nginx: {defaultBackend: a/b}\nnamespaces: [shop]":    "add a to namespaces",
		on + "nginx: {tcpServices: a/b, tcpPorts: [{port: 22, nodePort: 30080}]}\nservice: {nodePorts: {http: 30080}}": "the same node port",
	} {
		_, err := tryRenderChart(t, values)
		assert.ErrorContains(t, err, reason, values)
	}
}
