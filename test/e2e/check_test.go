//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func TestCheckAgreesWithTheCluster(t *testing.T) {
	cluster := testbed.Start(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	cluster.Apply(documentedRBAC(t))
	offline := harness.New(t)

	t.Run("on problems", func(t *testing.T) {
		sluice := launch(t, kubeconfig)
		text := strings.Join([]string{
			testbed.Service("default", "web", "http"),
			ingress("default", "a", "shop.test", path("Prefix", "/", "web")),
			ingress("default", "b", "shop.test", path("Prefix", "/", "web"), path("ImplementationSpecific", "/api/v[0-9]+", "web")),
		}, "\n---\n")
		cluster.Apply(text)
		sluice.awaitProblem("Ingress default/b", "claimed those requests first")
		offline.WriteFile("all.yaml", text)
		result := offline.Exec("check", "-c", sluice.Path(harness.ConfigFile), "all.yaml")
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stdout, "ingress/default/a is valid\n")
		problems := sluice.status().Problems
		assert.Equal(t, len(problems), strings.Count(result.Stderr, "error: VALIDATION_ERROR: all.yaml:"), result.Stderr)
		for _, problem := range problems {
			assert.Contains(t, result.Stderr, "ingress/default/b: "+problem.Message+"\n")
		}
	})

	t.Run("on what can be applied", func(t *testing.T) {
		cluster.Kubectl("create", "clusterrole", "author", "--verb=create", "--resource=ingresses")
		cluster.Kubectl("create", "clusterrolebinding", "author", "--clusterrole=author", "--serviceaccount=sluice:author")
		author := cluster.NewAccount("sluice", "author")
		valid := ingress("default", "shop", "shop.test", path("Prefix", "/a", "web"))
		for _, edit := range [][2]string{
			{"/a", "/a/"}, {"/a", "a"}, {"/a", "/a//b"}, {"/a", "/a/.."}, {"/a", "/a%2Fb"}, {"/a", "/a/.b"},
			{"pathType: Prefix,", ""}, {"Prefix", "prefix"}, {"pathType", "pathtype"},
			{"shop.test", "*.shop.test"}, {"shop.test", "Shop.test"}, {"shop.test", "shop.test."}, {"shop.test", "*"}, {"shop.test", "10.0.0.1"}, {"shop.test", ""},
			{"name: http", "number: 80"}, {"name: http", `number: "80"`}, {"name: http", "name: http, number: 80"}, {"name: http", `name: "80"`},
			{"name: web", "<<: {name: web}"}, {"name: shop", "name: Shop"}, {"name: shop", "generateName: shop-"},
			{"name: shop", "name: shop, annotations: {a: true}"}, {"k8s.io/v1", "k8s.io/v1beta1"}, {"kind: Ingress", "kind: Ingres"},
		} {
			require.Contains(t, valid, edit[0])
			offline.WriteFile("one.yaml", strings.Replace(valid, edit[0], edit[1], 1))
			kubectl := exec.CommandContext(t.Context(), "kubectl", "create", "--dry-run=server", "--filename="+offline.Path("one.yaml"))
			kubectl.Env = []string{"HOME=" + offline.Dir, "KUBECONFIG=" + author}
			answer, err := kubectl.CombinedOutput()
			result := offline.Exec("check", "one.yaml")
			assert.Equal(t, err == nil, result.Code == 0, "%q\nkubectl: %s\nsluice: %s", edit, answer, result.Stderr)
		}
	})
}
