//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// guide returns the manual's blocks of code in one language.
func guide(t *testing.T, language string) (blocks []string) {
	page, err := os.ReadFile("../../docs/deployments.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(page, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

// building is a cluster with the namespace lab, and a Sluice that builds in it with the documented rights.
type building struct {
	controller
	cluster           *testbed.Cluster
	kubeconfig, store string
}

func startBuilding(t *testing.T, store string) *building {
	b := &building{store: store}
	b.cluster, b.kubeconfig = startCluster(t)
	b.cluster.Apply(guide(t, "yaml")[1])
	b.cluster.Kubectl("create", "namespace", "lab")
	b.t = t
	b.launch()
	return b
}

// launch starts a replica that has no local copy.
func (b *building) launch() {
	b.controller = launchWith(b.t, harness.Block("ingress_builder")+harness.Block("store", harness.Set("url", b.store)), b.kubeconfig)
	b.Env = append(b.Env, "SLUICE_SERVER="+b.Admin, "SLUICE_TOKEN="+adminToken)
	b.awaitReady()
	b.AwaitLog("holding a lease", "ingress-builder")
}

func (b *building) stop() {
	b.Signal(syscall.SIGTERM)
	b.AwaitExit()
}

func (b *building) run(args ...string) harness.Result {
	b.t.Helper()
	result := b.Exec(args...)
	require.Zero(b.t, result.Code, result.Stderr)
	return result
}

func (b *building) apply(manifests string, flags ...string) harness.Result {
	b.t.Helper()
	b.WriteFile("manifests.yaml", manifests)
	return b.run(append([]string{"apply", "-f", "manifests.yaml"}, flags...)...)
}

func (b *building) configure(config string, flags ...string) {
	b.t.Helper()
	b.run(append([]string{"deployments", "update", "shop-lab", "--config", config}, flags...)...)
}

func (b *building) ingress(name string) (ingress networkingv1.Ingress) {
	require.NoError(b.t, json.Unmarshal([]byte(b.cluster.Kubectl("get", "ingress", name, "-n", "lab", "-o", "json")), &ingress))
	return ingress
}

// field returns "" for an object of the namespace lab that does not exist.
func (b *building) field(object, jsonPath string) string {
	return b.cluster.Kubectl("get", object, "-n", "lab", "--ignore-not-found", "-o", "jsonpath="+jsonPath)
}

func (b *building) awaitField(object, jsonPath, want string) {
	b.t.Helper()
	harness.Await(b.t, fmt.Sprintf("%s has %s = %q", object, jsonPath, want), func() bool { return b.field(object, jsonPath) == want })
}

// built lists the built objects of all namespaces, with their versions.
func (b *building) built() string {
	return b.cluster.Kubectl("get", "ingresses,services,configmaps", "-A", "-l", "sluice.ingress/deployment",
		"-o", "jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} {.metadata.resourceVersion};{end}")
}

func (b *building) awaitWarning(part string) {
	b.t.Helper()
	api, err := client.New(b.Admin, adminToken)
	require.NoError(b.t, err)
	harness.Await(b.t, "the status warns of "+part, func() bool {
		status, err := api.Status(b.t.Context())
		require.NoError(b.t, err)
		return slices.ContainsFunc(status.Warnings, func(warning string) bool { return strings.Contains(warning, part) })
	})
}

// shop is another deployment of the guide's driver, with that name for its service web.
func shop(name, web string) string {
	return fmt.Sprintf(`
---
{apiVersion: sluice/v1, kind: Deployment, metadata: {name: %s}, spec: {driver: shop, version: "1.0", environment: lab,
  config: {service_names: {web: %s, admin: %[1]s-admin}}}}`, name, web)
}

func TestAnOverrideChangesOneIngressInPlaceAndClearingRestoresIt(t *testing.T) {
	b := startBuilding(t, "memory:")
	b.apply(`
{apiVersion: sluice/v1, kind: Cluster, metadata: {name: default}, spec: {config: {ingress_class: traefik, fqdn_suffix: example.com}}}
---
{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {cluster: default, namespace: lab, config: {}}}
---
{apiVersion: sluice/v1, kind: Driver, metadata: {name: infrahub}, spec: {version: "1.7.3",
  values: {UI_URL: '{{ (index .services "task-manager").human_readable_url }}'}, services: [
  {name: infrahub, scope: internal, kind: http, port: 8000},
  {name: task-manager, scope: external, kind: http, port: 4200, selector: {app: task-manager}},
  {name: docs, scope: external, kind: http, port: 80}]}}`)
	const plain = `
apiVersion: styrmin/v1
kind: Deployment
metadata:
  name: infrahub-lab
spec:
  driver: infrahub
  version: "1.7.3"
  environment: lab
`
	const overridden = plain + `  config:
    services:
      - name: task-manager
        ingress_class: tailscale
        fqdn_suffix: tailnet.example.ts.net
        tls: true
`
	b.apply(plain, "--wait")
	before, docs := b.ingress("infrahub-lab-task-manager"), b.ingress("infrahub-lab-docs")
	assert.Equal(t, map[string]string{
		"kubernetes.io/ingress.class":                         "traefik",
		"traefik.ingress.kubernetes.io/router.entrypoints":    "web,websecure",
		"external-dns.alpha.kubernetes.io/hostname":           "task-manager-lab.example.com",
		"external-dns.alpha.kubernetes.io/cloudflare-proxied": "true",
	}, before.Annotations)
	assert.Equal(t, "4200", b.field("service/task-manager", "{.spec.ports[0].port}"))

	preview := b.apply(overridden, "--dry-run")
	assert.Contains(t, preview.Stdout, "Ingress lab/infrahub-lab-task-manager configured (dry run)\n apiVersion: networking.k8s.io/v1\n")
	assert.Contains(t, preview.Stdout, "\n+  ingressClassName: tailscale\n")
	assert.Contains(t, preview.Stderr, "warning: deployment/infrahub-lab: there is no IngressClass tailscale")

	b.apply(overridden, "--wait")
	const host = "task-manager-lab.tailnet.example.ts.net"
	after := b.ingress("infrahub-lab-task-manager")
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, map[string]string{"kubernetes.io/ingress.class": "tailscale"}, after.Annotations)
	assert.Equal(t, []string{"tailscale", host}, []string{*after.Spec.IngressClassName, after.Spec.Rules[0].Host})
	assert.Equal(t, []networkingv1.IngressTLS{{Hosts: []string{host}}}, after.Spec.TLS)
	assert.Equal(t, "https://"+host, b.field("configmap/infrahub-lab-values", "{.data.UI_URL}"))
	assert.Regexp(t, `Class: +tailscale \(overridden\)`, b.run("describe", "deployment", "infrahub-lab").Stdout)

	assert.Contains(t, b.apply(plain).Stdout, "unchanged")
	cleared := b.apply(plain+"  config: {env_vars: {A: b}}", "--wait")
	assert.Regexp(t, `(?m)^warning: .* clears the override of task-manager$`, cleared.Stderr)
	restored := b.ingress("infrahub-lab-task-manager")
	assert.Equal(t, before.UID, restored.UID)
	assert.Equal(t, before.Annotations, restored.Annotations)
	assert.Equal(t, before.Spec, restored.Spec)
	assert.Equal(t, docs.ResourceVersion, b.ingress("infrahub-lab-docs").ResourceVersion)

	// A change of the environment reaches its deployments.
	b.apply("{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {config: {dedicated_ingress: {}}}}", "--wait")
	dedicated := b.ingress("infrahub-lab-docs")
	assert.Nil(t, dedicated.Spec.IngressClassName)
	assert.Equal(t, "sluice-lab", dedicated.Annotations["kubernetes.io/ingress.class"])
}

func TestAnOverrideMovesAServiceBetweenTwoControllers(t *testing.T) {
	b := startBuilding(t, "memory:")
	private := launch(t, b.kubeconfig, `ingress_class = "private"`)
	for _, name := range []string{"web", "admin"} {
		b.cluster.Apply(testbed.EndpointSlice("lab", name, b.cluster.StartPod(harness.Named(name))))
	}
	b.apply(guide(t, "yaml")[0], "--wait")
	b.awaitAnswers("web-lab.example.com/", "web")
	b.awaitAnswers("admin-lab.example.com/", "admin")
	b.awaitAnswers(b.ingress("shop-lab-web").Spec.Rules[1].Host+"/", "web")
	load := b.StartLoad("web-lab.example.com")

	override := regexp.MustCompile(`--config '(.*)'`).FindStringSubmatch(guide(t, "sh")[0])
	require.NotNil(t, override)
	b.configure(override[1], "--wait")
	private.awaitAnswers("admin-lab.corp.example/", "308")
	visitor := private.Dial(t, wire.HTTP2TLS, "admin-lab.corp.example")
	harness.Await(t, "the other controller serves it over TLS", func() bool { return visitor.Get("/").Body == "admin" })
	b.awaitAnswers("admin-lab.example.com/", "404")
	assert.Equal(t, []string{"404"}, b.answers("admin-lab.corp.example/"))
	assert.Equal(t, []string{"404"}, private.answers("web-lab.example.com/"))
	load.Await(10)

	b.configure("{}", "--wait")
	b.awaitAnswers("admin-lab.example.com/", "admin")
	private.awaitAnswers("admin-lab.corp.example/", "404")
	load.Await(10)
	load.Stop()

	b.configure(`{"ipWhitelist": ["192.0.2.0/24"]}`)
	b.awaitAnswers("web-lab.example.com/", "403")
	b.configure(`{"ipWhitelist": ["192.0.2.0/24", "127.0.0.1"]}`)
	b.awaitAnswers("web-lab.example.com/", "web")
}

func TestDriftIsRepairedSurplusIsPrunedAndOthersObjectsAreLeft(t *testing.T) {
	b := startBuilding(t, "memory:")
	b.cluster.Kubectl("create", "ingress", "shop-lab-admin", "-n", "lab", "--rule=foreign.test/=foreign:80")
	foreign := b.ingress("shop-lab-admin")
	b.apply(guide(t, "yaml")[0])
	b.awaitWarning("the Ingress lab/shop-lab-admin exists and is left alone")
	assert.Contains(t, b.run("get", "deployments").Stdout, "failing")

	b.cluster.Kubectl("annotate", "ingress", "shop-lab-web", "-n", "lab", "example.com/note=kept")
	for _, drift := range []struct{ object, patch, field string }{
		{"ingress/shop-lab-web", `{"op": "replace", "path": "/spec/rules/0/host", "value": "other.test"}`, "{.spec}"},
		{"ingress/shop-lab-web", `{"op": "add", "path": "/spec/tls", "value": [{"hosts": ["other.test"]}]}`, "{.spec}"},
		{"ingress/shop-lab-web", `{"op": "replace", "path": "/metadata/annotations/kubernetes.io~1ingress.class", "value": "other"}`, "{.metadata.annotations}"},
		{"ingress/shop-lab-web", `{"op": "remove", "path": "/metadata/labels"}`, "{.metadata.labels}"},
		{"service/web", `{"op": "replace", "path": "/spec/ports/0/port", "value": 81}`, "{.spec}"},
		{"service/web", `{"op": "replace", "path": "/spec/type", "value": "NodePort"}`, "{.spec}"},
		{"configmap/shop-lab-values", `{"op": "replace", "path": "/data", "value": {"OTHER": "x"}}`, "{.data}"},
	} {
		want := b.field(drift.object, "{.metadata.uid}"+drift.field)
		b.cluster.Kubectl("patch", drift.object, "-n", "lab", "--type=json", "--patch=["+drift.patch+"]")
		b.awaitField(drift.object, "{.metadata.uid}"+drift.field, want)
	}
	assert.Equal(t, "kept", b.ingress("shop-lab-web").Annotations["example.com/note"])
	b.cluster.Kubectl("delete", "service", "web", "-n", "lab")
	b.awaitField("service/web", "{.spec.selector.app}", "web")

	b.configure(`{"service_names": {"web": "www"}}`)
	b.awaitField("service/web", "{.kind}", "")
	assert.Equal(t, "www", b.ingress("shop-lab-web").Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name)

	// The old objects serve until those in the new namespace can be written.
	b.apply("{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {namespace: moved}}")
	b.awaitWarning("kubectl create namespace moved")
	assert.Contains(t, b.built(), "Ingress lab/shop-lab-web")
	b.cluster.Kubectl("create", "namespace", "moved")
	harness.Await(t, "the objects have moved", func() bool { return strings.Count(b.built(), " moved/") == 5 && !strings.Contains(b.built(), " lab/") })

	b.WriteFile("all.yaml", guide(t, "yaml")[0])
	b.run("delete", "-f", "all.yaml")
	harness.Await(t, "the objects have gone", func() bool { return b.built() == "" })
	assert.Equal(t, foreign, b.ingress("shop-lab-admin"))
}

func TestAnIngressLeadsOnlyToItsOwnService(t *testing.T) {
	const backend = "{.spec.rules[0].http.paths[0].backend.service.name}"
	b := startBuilding(t, "memory:")
	b.apply(guide(t, "yaml")[0]+shop("a", "one")+shop("b", "two"), "--wait")

	// Each deployment wants what the other has.
	b.apply(shop("a", "two") + shop("b", "one"))
	b.awaitField("ingress/a-web", backend, "two")
	b.awaitField("ingress/b-web", backend, "one")
	assert.Equal(t, "a", b.field("service/two", `{.metadata.labels.sluice\.ingress/deployment}`))

	b.cluster.Kubectl("create", "service", "clusterip", "foreign", "-n", "lab", "--tcp=8080")
	b.apply(shop("a", "foreign"))
	b.awaitWarning("the Ingress lab/a-web waits for the Service lab/foreign")
	assert.Equal(t, "two", b.field("ingress/a-web", backend))
	assert.Equal(t, "Service", b.field("service/two", "{.kind}"))

	// An Ingress that cannot be changed keeps the Service that it names.
	b.allowWritingIngresses(false)
	b.apply(shop("b", "three"))
	b.awaitWarning("the Ingress lab/b-web cannot be written")
	assert.Equal(t, "Service", b.field("service/one", "{.kind}"))
}

// allowWritingIngresses edits the documented role's first rule, and waits until that is in force.
func (b *building) allowWritingIngresses(allowed bool) {
	verbs := `"get", "list", "watch"`
	if allowed {
		verbs += `, "create", "patch", "delete"`
	}
	b.cluster.Kubectl("patch", "clusterrole", "sluice-builder", "--type=json", `--patch=[{"op": "replace", "path": "/rules/0/verbs", "value": [`+verbs+`]}]`)
	mayWrite := regexp.MustCompile(`(?m)^ingresses\.networking.*delete`)
	harness.Await(b.t, "the role is in force", func() bool {
		return mayWrite.MatchString(b.cluster.Kubectl("auth", "can-i", "--list", "--as=system:serviceaccount:sluice:sluice")) == allowed
	})
}

func TestPruningSparesCopiesReportsFailuresAndFollowsAnImport(t *testing.T) {
	b := startBuilding(t, testbed.StartRedis(t).URL())
	b.apply(guide(t, "yaml")[0]+shop("deleted", "deleted-web"), "--wait")
	b.cluster.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "lab", "name": "copy", "labels": %s}}`,
		b.field("configmap/deleted-values", "{.metadata.labels}")))

	b.allowWritingIngresses(false)
	b.run("delete", "deployment", "deleted")
	b.awaitWarning("the deployment deleted has been deleted, but the Ingress lab/deleted-web cannot be deleted")
	b.allowWritingIngresses(true)
	harness.Await(t, "its objects have gone", func() bool { return !strings.Contains(b.built(), "deleted-") })
	assert.Equal(t, "ConfigMap", b.field("configmap/copy", "{.kind}"))

	// The backup has a failure that is over by the time of its import, and lacks a deployment.
	b.cluster.Kubectl("create", "service", "clusterip", "taken", "-n", "lab", "--tcp=8080")
	b.apply(shop("blocked", "taken"))
	b.awaitWarning("the Service lab/taken exists")
	b.run("store", "export", "-o", "backup.jsonl")
	b.cluster.Kubectl("delete", "service", "taken", "-n", "lab")
	b.apply(shop("later", "later-web"), "--wait")
	ready := func() bool { return !strings.Contains(b.run("get", "deployments").Stdout, "failing") }
	harness.Await(t, "the failure is over", ready)
	built := time.Now()
	harness.Await(t, "the objects are older than the API server's resolution", func() bool { return time.Since(built) > time.Second })

	b.run("store", "import", "--replace", "backup.jsonl")
	harness.Await(t, "what the backup lacks has gone", func() bool { return !strings.Contains(b.built(), "later-") })
	harness.Await(t, "the old failure has left the status", ready)
	assert.NotContains(t, strings.ToLower(b.Stderr()), "middleware", "a cluster without Traefik is no news")
}

// The builder creates with such an apply, so as not to take over an object that appears just before.
func TestAnApplyWithAnImpossibleVersionOnlyCreates(t *testing.T) {
	cluster := testbed.Start(t)
	const manifest = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "resourceVersion": "1"}}`
	connection, err := kubeclient.Connect(cluster.NewAccount("default", "writer"), 10)
	require.NoError(t, err)
	cluster.Kubectl("create", "rolebinding", "writer", "--clusterrole=cluster-admin", "--serviceaccount=default:writer")
	groups, err := connection.Groups()
	require.NoError(t, err)
	apply := func() error {
		return groups.Core.Patch(types.ApplyPatchType).Namespace("default").Resource("configmaps").Name("a").
			Param("fieldManager", "test").Param("force", "true").Body([]byte(manifest)).Do(t.Context()).Error()
	}
	harness.Await(t, "the role is in force, and the object is created", func() bool { return apply() == nil })
	assert.True(t, apierrors.IsConflict(apply()))
}

func TestAStoreThatIsAwayOrEmptyPrunesNothing(t *testing.T) {
	redis := testbed.StartRedis(t)
	b := startBuilding(t, redis.URL())
	b.apply(guide(t, "yaml")[0]+shop("deleted", "deleted-web")+shop("lost", "lost-web"), "--wait")

	// A deployment that is deleted while no builder runs is pruned by the next, which writes nothing else.
	b.stop()
	unbuilt := harness.Start(t, harness.Block("admin", harness.Set("listen", "127.0.0.1:0")), harness.Block("store", harness.Set("url", b.store)))
	require.Zero(t, unbuilt.Exec("delete", "deployment", "deleted", "--server", unbuilt.Admin).Code)
	unbuilt.Kill()
	kept := regexp.MustCompile(`\w+ lab/deleted-[^;]*;`).ReplaceAllString(b.built(), "")
	b.launch()
	harness.Await(t, "only its objects have gone", func() bool { return b.built() == kept })

	redis.Stop()
	redis.Wipe()
	redis.Start()
	b.AwaitLog("no longer holding a lease", "ingress-builder")
	assert.Equal(t, kept, b.built())

	// A new replica cannot tell that the store was ever anything else.
	b.stop()
	b.launch()
	b.awaitWarning("the store does not know their deployment (lost, shop-lab)")
	b.apply(guide(t, "yaml")[0], "--wait")
	b.awaitWarning("the store does not know their deployment (lost)")
	assert.Equal(t, kept, b.built())

	b.run("store", "accept")
	harness.Await(t, "the objects that were lost have gone", func() bool {
		return b.built() == regexp.MustCompile(`\w+ lab/lost-[^;]*;`).ReplaceAllString(kept, "")
	})
}

func TestTraefikEnforcesTheAllowList(t *testing.T) {
	b := startBuilding(t, "memory:")
	b.cluster.Apply(testbed.EndpointSlice("lab", "web", b.cluster.StartPod(harness.Named("web"))))
	b.apply(guide(t, "yaml")[0])
	b.configure(`{"ingress_class": "traefik", "ip_whitelist": ["192.0.2.0/24"]}`)
	b.awaitWarning("install Traefik's CRDs")

	address := b.cluster.StartTraefik()
	await := func(status int) {
		harness.Await(t, fmt.Sprint("Traefik answers ", status), func() bool { return harness.Get(t, address, "web-lab.example.com/").Status == status })
	}
	b.configure(`{"ingress_class": "traefik", "ip_whitelist": ["192.0.2.1"]}`, "--wait")
	await(http.StatusForbidden)
	b.configure(`{"ingress_class": "traefik", "ip_whitelist": ["127.0.0.0/8"]}`, "--wait")
	await(http.StatusOK)
	b.configure(`{"ingress_class": "traefik"}`, "--wait")
	assert.Empty(t, b.cluster.Kubectl("get", "middlewares", "-A", "-o", "name"))
}
