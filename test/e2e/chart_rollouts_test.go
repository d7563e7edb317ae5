//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"
)

func TestChartGrantsRolloutsTheirRights(t *testing.T) {
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	rules := []rbacv1.PolicyRule{
		rule("apps", "replicasets", "get", "list", "create", "patch", "delete"),
		rule("", "services", "get", "list", "create", "patch", "delete"),
		rule("apps", "deployments", "get", "list", "create", "patch", "delete", "update"),
		rule("", "pods", "get", "list", "patch", "delete"),
		rule("autoscaling", "horizontalpodautoscalers", "list", "patch"),
		rule("discovery.k8s.io", "endpointslices", "list"),
	}
	off, plain := renderChart(t, ""), renderChart(t, "rollouts: {enabled: true}")
	assert.Equal(t, rules, rendered[rbacv1.Role](plain, "Role default/sluice:rollouts").Rules)
	assert.NotEqual(t, off.pod().Annotations, plain.pod().Annotations, "an account needs a restart")

	r := renderChart(t, `rollouts: {enabled: true, namespaces: [shop, "123"], dockerRegistries: [login, "1.5"]}`)
	secrets := rule("", "secrets", "get")
	secrets.ResourceNames = []string{"login", "1.5"}
	rules = append(rules, secrets)
	for _, namespace := range []string{"shop", "123"} {
		assert.Equal(t, rules, rendered[rbacv1.Role](r, "Role "+namespace+"/sluice:rollouts").Rules)
		binding := rendered[rbacv1.RoleBinding](r, "RoleBinding "+namespace+"/sluice:rollouts")
		assert.Equal(t, rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "sluice:rollouts"}, binding.RoleRef)
		assert.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "sluice", Name: "sluice"}}, binding.Subjects)
	}
	assert.Len(t, r.objects, len(off.objects)+4)
	assert.Contains(t, r.config(), `account "default" {
  namespaces = ["shop","123"]
  docker_registries = ["login","1.5"]
}`)
	result := r.sluice().Exec("check")
	assert.Zero(t, result.Code, result.Stderr)
}

func TestChartRolloutsLeaveNoTraceWhenOff(t *testing.T) {
	const tokens = "admin: {tokensFrom: cluster}\n"
	assert.Equal(t, renderChart(t, tokens).text, renderChart(t, tokens+"rollouts: {namespaces: [shop], dockerRegistries: [login]}").text)
}

func TestChartRefusesRolloutsThatCannotWork(t *testing.T) {
	for _, c := range []struct{ rollouts, others, reason string }{
		{"namespaces: []", "", "needs rollouts.namespaces"},
		{`namespaces: [""]`, "", "/rollouts/namespaces/0"},
		{"namespaces: [shop, shop]", "", "/rollouts/namespaces"},
		{`dockerRegistries: ["registry.test:5000"]`, "", "/rollouts/dockerRegistries/0"},
		{"", `extraConfig: 'account "default" {}'`, "cannot hold the account default"},
	} {
		_, err := tryRenderChart(t, "rollouts: {enabled: true, "+c.rollouts+"}\n"+c.others)
		assert.ErrorContains(t, err, c.reason, c)
	}
}
