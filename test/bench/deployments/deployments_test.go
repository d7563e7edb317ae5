//go:build e2e

// Package deployments measures the ingress builder on a real API server.
package deployments

import (
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const (
	environments = 20
	// Three Ingresses, their Services and a ConfigMap.
	objectsOfEach = 7
	patience      = 5 * time.Minute
)

var count = flag.Int("deployments", 1000, "how many to build")

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

func name(i int) string { return fmt.Sprint("app-", i) }

func namespace(i int) string { return fmt.Sprint("env-", i%environments) }

func manifests() []byte {
	text := []byte(`
{apiVersion: sluice/v1, kind: Cluster, metadata: {name: default}, spec: {config: {fqdn_suffix: example.com}}}
---
{apiVersion: sluice/v1, kind: Driver, metadata: {name: app}, spec: {version: "1", values: {URL: "{{ .services.web.human_readable_url }}"}, services: [
  {name: web, scope: external, kind: http, port: 80, selector: {app: web}},
  {name: api, scope: external, kind: http, port: 80, selector: {app: api}},
  {name: admin, scope: external, kind: http, port: 80, selector: {app: admin}}]}}
`)
	for i := range environments {
		text = fmt.Appendf(text, "---\n{apiVersion: sluice/v1, kind: Environment, metadata: {name: %s}, spec: {}}\n", namespace(i))
	}
	for i := range *count {
		text = fmt.Appendf(text, `---
{apiVersion: sluice/v1, kind: Deployment, metadata: {name: %s}, spec: {driver: app, version: "1", environment: %s,
  config: {service_names: {web: web-%d, api: api-%[3]d, admin: admin-%[3]d}}}}
`, name(i), namespace(i), i)
	}
	return text
}

type bench struct {
	*testing.B
	cluster           *testbed.Cluster
	kubeconfig, store string
	sluice            *harness.Sluice
	api               *client.Client
}

func BenchmarkDeployments(tb *testing.B) {
	b := &bench{B: tb, cluster: testbed.Start(tb), store: testbed.StartRedis(tb).URL()}
	b.kubeconfig = b.cluster.NewAccount("bench", "bench")
	b.cluster.Kubectl("create", "clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--serviceaccount=bench:bench")
	for i := range environments {
		b.cluster.Kubectl("create", "namespace", namespace(i))
	}
	b.start()

	started := time.Now()
	_, err := b.api.Apply(b.Context(), manifests(), client.WriteOptions{})
	require.NoError(b, err)
	b.await(500*time.Millisecond, "all are built", b.allReady)
	converged := time.Since(started)
	require.Len(b, strings.Fields(b.cluster.Kubectl("get", "ingresses,services,configmaps", "-A", "-l", "sluice.ingress/deployment", "-o", "name")), objectsOfEach**count)

	millis := b.timeOverrides()
	idle := b.writesOfARestart()
	b.ReportMetric(converged.Seconds(), "converge-s")
	b.ReportMetric(millis[len(millis)/2], "median-ms")
	b.ReportMetric(millis[len(millis)-1], "max-ms")
	b.ReportMetric(float64(idle), "idle-writes")
}

func (b *bench) start() {
	b.sluice = harness.Start(b,
		harness.Block("admin", harness.Set("listen", "127.0.0.1:0")), harness.Block("store", harness.Set("url", b.store)),
		harness.Block("kubernetes", harness.Set("kubeconfig", b.kubeconfig)), harness.Block("ingress_builder"),
	)
	b.sluice.AwaitLog("holding a lease", "ingress-builder")
	var err error
	b.api, err = client.New(b.sluice.Admin, "")
	require.NoError(b, err)
}

func (b *bench) await(pause time.Duration, what string, condition func() bool) {
	for started := time.Now(); !condition(); time.Sleep(pause) {
		require.Less(b, time.Since(started), patience, "waiting until %s", what)
	}
}

func (b *bench) allReady() bool {
	list, err := b.api.Deployments(b.Context())
	require.NoError(b, err)
	return len(list.Items) == *count && !slices.ContainsFunc(list.Items, func(d client.ManagedDeployment) bool { return d.Status.State != managed.Ready })
}

// timeOverrides returns sorted times, from before each write until the API server shows its Ingress changed.
func (b *bench) timeOverrides() (millis []float64) {
	connection, err := kubeclient.Connect(b.kubeconfig, -1)
	require.NoError(b, err)
	defer connection.Close()
	groups, err := connection.Groups()
	require.NoError(b, err)
	for i := 0; b.Loop(); i++ {
		require.Less(b, i, *count, "each override needs a deployment of its own: lower -benchtime")
		d, err := b.api.Deployment(b.Context(), name(i))
		require.NoError(b, err)
		d.Spec.Config.Services = []client.Override{{Name: "admin", TLS: new(true)}}
		started := time.Now()
		_, err = b.api.UpdateDeployment(b.Context(), name(i), d.Spec.Config, client.WriteOptions{})
		require.NoError(b, err)
		b.await(2*time.Millisecond, "the Ingress has changed", func() bool {
			var ingress networkingv1.Ingress
			require.NoError(b, groups.Networking.Get().Namespace(namespace(i)).Resource("ingresses").Name(name(i)+"-admin").Do(b.Context()).Into(&ingress))
			return len(ingress.Spec.TLS) > 0
		})
		millis = append(millis, time.Since(started).Seconds()*1000)
	}
	b.await(100*time.Millisecond, "all are built", b.allReady)
	slices.Sort(millis)
	return millis
}

// writesOfARestart makes Sluice pass over everything. A deployment that is deleted afterwards is
// queued behind that pass, so once its objects have gone the pass is over.
func (b *bench) writesOfARestart() int {
	before := b.writes()
	require.GreaterOrEqual(b, before, objectsOfEach**count, "the metrics miss writes")
	b.sluice.Signal(syscall.SIGTERM)
	b.sluice.AwaitExit()
	b.start()
	_, err := b.api.Delete(b.Context(), managed.DeploymentKind, name(0), client.WriteOptions{})
	require.NoError(b, err)
	b.await(100*time.Millisecond, "its objects have gone", func() bool { return len(b.sluice.Logs("built object deleted")) == objectsOfEach })
	return b.writes() - before - objectsOfEach
}

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(?:ingresses|services|configmaps)".*subresource="",verb="(?:APPLY|PATCH|POST|PUT|DELETE)".*\} (\d+)$`)

func (b *bench) writes() (total int) {
	for _, match := range writeCount.FindAllStringSubmatch(b.cluster.Kubectl("get", "--raw=/metrics"), -1) {
		n, err := strconv.Atoi(match[1])
		require.NoError(b, err)
		total += n
	}
	return total
}
