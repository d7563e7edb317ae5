//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestChartPassesLint(t *testing.T) {
	operator{}.run(t, "", "helm", "lint", "--strict", chartDir)
}

func TestChartManifestsAreCurrentAndHoldNoToken(t *testing.T) {
	committed, err := os.ReadFile(plainManifests)
	require.NoError(t, err)
	assert.Equal(t, operator{}.run(t, "", "../../scripts/render-manifests"), string(committed), "run make manifests")
	for _, name := range []string{"sluice-admin", "sluice-read"} {
		secret := rendered[corev1.Secret](parseRendering(t, string(committed)), "Secret sluice/"+name)
		assert.Empty(t, secret.Data)
		assert.Empty(t, secret.StringData)
	}
}

func TestChartValuesAreAllDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/helm.md")
	require.NoError(t, err)
	text, err := os.ReadFile(chartDir + "/values.schema.json")
	require.NoError(t, err)
	type schema struct{ Properties map[string]schema }
	var values schema
	require.NoError(t, yaml.Unmarshal(text, &values))
	delete(values.Properties, "global")
	values.Properties["resources"] = schema{} // its keys are those of Kubernetes
	require.Contains(t, values.Properties, "kind")
	for name, value := range values.Properties {
		assert.True(t, regexp.MustCompile("`"+name+"[.`]").Match(page), name)
		for key := range value.Properties {
			assert.True(t, strings.Contains(string(page), "`"+name+"."+key) || strings.Contains(string(page), "`."+key+"`"), "%s.%s", name, key)
		}
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		result := renderChart(t, string(example[1])).sluice().Exec("check")
		assert.Zero(t, result.Code, result.Stderr)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, reason := range map[string]string{
		`replicaCount: 3`:               "replicaCount",
		`service: {port: 80}`:           "'port' not allowed",
		`kind: StatefulSet`:             "/kind",
		`shutdownDelay: 30`:             "/shutdownDelay",
		`drainTimeout: 1d`:              "/drainTimeout",
		`drainTimeout: -1s`:             "/drainTimeout",
		`hostPorts: {https: 65536}`:     "/hostPorts/https",
		`namespaces: [Shop]`:            "/namespaces/0",
		`trustedProxies: [10.0.0.0/33]`: "/trustedProxies/0",
		`podAnnotations: {restart: 1}`:  "/podAnnotations/restart",

		`status: {addresses: ["edge.example.com:80"]}`:                      "/status/addresses/0",
		`status: {enabled: false, addresses: [192.0.2.1]}`:                  "no effect without status.enabled",
		`service: {ports: {http: 443}}`:                                     "must differ",
		`hostPorts: {enabled: true, http: 443}`:                             "must differ",
		`service: {type: ClusterIP, externalTrafficPolicy: Local}`:          "need service.type LoadBalancer or NodePort",
		`service: {type: NodePort, loadBalancerSourceRanges: [10.0.0.0/8]}`: "needs service.type LoadBalancer",
		`tcp: [{name: db, port: 7555, upstreams: ["db:1"]}]`:                "port 7555 is in use",
		`tcp: [{name: admin, port: 9000, upstreams: ["db:1"]}]`:             "another port has that name",
		`tcp: [{name: db, port: 9000}]`:                                     "name its upstreams",
		`ingressClass: {create: false, default: true}`:                      "needs ingressClass.create",
		`admin: {existingReadSecret: sluice-admin}`:                         "the token that can write",
		`letsEncrypt: {enabled: true, eabKeyID: id}`:                        "need each other",
		`letsEncrypt: {enabled: true, staging: true, directory: https://a}`: "keep one of them",
		`{kind: Deployment, podDisruptionBudget: {minAvailable: 2}}`:        "would block every drain",
		`service: {loadBalancerSourceRanges: [192.0.2.1]}`:                  "write 192.0.2.1/32",
		`service: {nodePorts: {http: 30080, https: 30080}}`:                 "the same node port",
		`podLabels: {app.kubernetes.io/name: edge}`:                         "selects by the label",
		`extraConfig: "server {}"`:                                          "cannot hold the block server",
	} {
		_, err := tryRenderChart(t, values)
		assert.ErrorContains(t, err, reason, values)
	}
}

func TestChartGivesPodsTimeToShutDown(t *testing.T) {
	for _, c := range []struct {
		delay, drain        string
		delaySeconds, grace int
	}{
		{"0s", "0s", 0, 5},
		{"1m30s", "1h", 90, 3695},
		{"500ms", "1.5m", 1, 96},
		{"09s", "1m0.001s", 9, 75},
	} {
		r := renderChart(t, fmt.Sprintf("{shutdownDelay: %s, drainTimeout: %s}", c.delay, c.drain))
		assert.EqualValues(t, c.grace, *r.pod().Spec.TerminationGracePeriodSeconds, c)
		// The first probe may fail at once.
		probe := r.pod().Spec.Containers[0].ReadinessProbe
		assert.Greater(t, int((probe.FailureThreshold-1)*probe.PeriodSeconds), c.delaySeconds, c)
		result := r.sluice().Exec("check")
		assert.Zero(t, result.Code, result.Stderr)
	}
}

func TestChartReplacesPodsOnlyForWhatCannotBeReloaded(t *testing.T) {
	const site = `extraConfig: 'host "a.test" {}'`
	for _, c := range []struct {
		before, after string
		replaces      bool
	}{
		{"", "{logging: {level: debug, accessLog: true}, trustedProxies: [10.0.0.0/8], publicHTTPSPort: 444, " + site + "}", false},
		{"", "logging: {format: text}", true},
		{"", "reserveHosts: true", true},
		{"", "letsEncrypt: {enabled: true}", true},
		{"", "hub: {enabled: true}", true},
		{"hub: {enabled: true}", "hub: {enabled: true, bridgePorts: 20000-20100}", true},
		{"hub: {enabled: true}", "hub: {enabled: true, advertise: hub.test, loadBalancerTimeout: 1m, certificateLifetime: 1h, maxConnections: 9}", false},
		{"liveReload: false", "{liveReload: false, " + site + "}", true},
	} {
		before, after := renderChart(t, c.before), renderChart(t, c.after)
		assert.NotEqual(t, before.config(), after.config(), c.after)
		assert.Equal(t, c.replaces, !assert.ObjectsAreEqual(before.pod(), after.pod()), c.after)
	}
}

func TestChartLetsBufferedBodiesGoToAnotherVolume(t *testing.T) {
	env := renderChart(t, "extraEnv: [{name: TMPDIR, value: /bodies}]").pod().Spec.Containers[0].Env
	assert.Equal(t, []corev1.EnvVar{{Name: "TMPDIR", Value: "/bodies"}}, env)
}

func TestChartKeepsTextAsText(t *testing.T) {
	const text = `"} ${env("HOME")} $${a} %{if} %%{ \ \u0041 <&> {{ .Release.Name }} #: '$`
	r := renderChart(t, fmt.Sprintf(`
letsEncrypt: {enabled: true, directory: "https://ca.test", eabKeyID: %[1]s, eabSecret: "123"}
podAnnotations: {note: %[2]s}
service: {annotations: {note: %[2]s}}
ingressClass: {name: "true"}
namespaces: ["007", "no"]
extraConfig: %[3]s`, strconv.Quote(text), strconv.Quote(text+"\n---\nkind: x\n"), strconv.Quote("  # {{ a }}\n#---\n")))

	file, problems := hclsyntax.ParseConfig([]byte(r.config()), "config.hcl", hcl.InitialPos)
	require.Empty(t, problems)
	blocks := file.Body.(*hclsyntax.Body).Blocks
	acme := blocks[slices.IndexFunc(blocks, func(b *hclsyntax.Block) bool { return b.Type == "lets_encrypt" })]
	id, problems := acme.Body.Attributes["eab_key_id"].Expr.Value(nil)
	require.Empty(t, problems)
	assert.Equal(t, text, id.AsString())
	assert.Contains(t, r.config(), "\n  # {{ a }}\n#---\n")
	assert.Equal(t, text+"\n---\nkind: x\n", r.pod().Annotations["note"])
	assert.Equal(t, text+"\n---\nkind: x\n", rendered[corev1.Service](r, "Service sluice/sluice").Annotations["note"])
	assert.Subset(t, slices.Collect(maps.Keys(r.objects)), []string{"IngressClass true", "Role 007/sluice:routes", "Role no/sluice:routes"})
	result := r.sluice().Exec("check")
	assert.Zero(t, result.Code, result.Stderr)
}

func TestChartReleasesInTwoNamespacesShareNoObject(t *testing.T) {
	for _, namespaces := range []string{"namespaces=[]", `namespaces=["shop"]`} {
		release := func(name string) string {
			return operator{}.run(t, "", "helm", "template", "sluice", chartDir, "--namespace="+name, "--set=ingressClass.name="+name, "--set-json="+namespaces)
		}
		both := release("inside") + release("outside")
		assert.True(t, parseRendering(t, both).has("ClusterRole inside:sluice")) // parsing refuses a name that comes twice
	}
}
