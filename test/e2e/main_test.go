//go:build e2e

// Package e2e tests the real program against a real Kubernetes API server.
package e2e

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const adminToken = "e2e-admin-token"

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

// documentedRBAC returns the manifests of the manual, so that Sluice runs with those rights and no more.
func documentedRBAC(t *testing.T) string {
	page, err := os.ReadFile("../../docs/kubernetes.md")
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)## Permissions.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, match)
	return string(match[1])
}

// controller is a Sluice that serves Ingresses.
type controller struct {
	*harness.Sluice
	t *testing.T
}

// launch does not wait until Sluice is ready. The lines go into its kubernetes block.
func launch(t *testing.T, kubeconfig string, lines ...string) controller {
	return launchWith(t, "", kubeconfig, lines...)
}

// launchWith is [launch] with more blocks.
func launchWith(t *testing.T, blocks, kubeconfig string, lines ...string) controller {
	s := harness.New(t)
	s.WriteConfig(
		blocks,
		harness.Block("kubernetes", append(lines, "enabled = true", harness.Set("kubeconfig", kubeconfig))...),
		harness.Block("admin", harness.Set("listen", "127.0.0.1:0"), harness.Set("token", adminToken)),
	)
	s.Launch("run", "-c", harness.ConfigFile)
	s.HTTP = s.AwaitLog("listening", `"protocol":"http"`).Address
	s.HTTPS = s.AwaitLog("listening", `"protocol":"https"`).Address
	s.Admin = s.AwaitLog("listening", `"protocol":"admin"`).Address
	return controller{s, t}
}

// startCluster returns an empty cluster, and the kubeconfig of an account with the documented rights.
func startCluster(t *testing.T) (_ *testbed.Cluster, kubeconfig string) {
	cluster := testbed.Start(t)
	kubeconfig = cluster.NewAccount("sluice", "sluice")
	cluster.Apply(documentedRBAC(t))
	return cluster, kubeconfig
}

// start returns an empty cluster with a ready Sluice. The lines go into its kubernetes block.
func start(t *testing.T, lines ...string) (*testbed.Cluster, controller) {
	cluster, kubeconfig := startCluster(t)
	c := launch(t, kubeconfig, lines...)
	c.awaitReady()
	return cluster, c
}

func (c controller) probe(path string) int { return harness.Get(c.t, c.Admin, c.Admin+path).Status }

func (c controller) awaitReady() {
	c.t.Helper()
	harness.Await(c.t, "Sluice is ready", func() bool { return c.probe("/readyz") == http.StatusOK })
}

// answers returns who answers a dozen requests: the bodies of 200s, and any other statuses.
func (c controller) answers(url string) []string {
	seen := map[string]bool{}
	for range 12 {
		reply := c.Get(url)
		if reply.Status != http.StatusOK {
			reply.Body = fmt.Sprint(reply.Status)
		}
		seen[reply.Body] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func (c controller) awaitAnswers(url string, want ...string) {
	c.t.Helper()
	harness.Await(c.t, fmt.Sprintf("%s is answered by %q", url, want), func() bool { return slices.Equal(want, c.answers(url)) })
}

type sourceStatus struct {
	Name     string
	Synced   bool
	Degraded bool
	Hosts    int
	Problems []problem
}

type problem struct{ Origin, Message string }

// status returns what the admin API says of the Kubernetes source.
func (c controller) status() sourceStatus { return c.statusOf("kubernetes") }

func (c controller) statusOf(source string) sourceStatus {
	c.t.Helper()
	reply := harness.Get(c.t, c.Admin, c.Admin+"/api/v1/status", "Authorization: Bearer "+adminToken)
	require.Equal(c.t, http.StatusOK, reply.Status)
	var status struct{ Sources []sourceStatus }
	require.NoError(c.t, json.Unmarshal([]byte(reply.Body), &status))
	i := slices.IndexFunc(status.Sources, func(s sourceStatus) bool { return s.Name == source })
	require.NotEqual(c.t, -1, i, reply.Body)
	return status.Sources[i]
}

func (c controller) awaitProblem(origin, part string) {
	c.t.Helper()
	c.awaitProblemOf("kubernetes", origin, part)
}

func (c controller) awaitProblemOf(source, origin, part string) (message string) {
	c.t.Helper()
	harness.Await(c.t, fmt.Sprintf("%s has the problem %q", origin, part), func() bool {
		return slices.ContainsFunc(c.statusOf(source).Problems, func(p problem) bool {
			message = p.Message
			return p.Origin == origin && strings.Contains(message, part)
		})
	})
	return message
}

func (c controller) awaitNoProblem() {
	c.t.Helper()
	harness.Await(c.t, "no problem is left", func() bool { return len(c.status().Problems) == 0 })
}

// ingress returns the manifest of an Ingress with one rule. Each path is what [path] returns.
func ingress(namespace, name, host string, paths ...string) string {
	return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %s, name: %s}
spec:
  ingressClassName: sluice
  rules: [{host: %q, http: {paths: [%s]}}]`, namespace, name, host, strings.Join(paths, ", "))
}

// annotated adds annotations of Sluice's, as pairs of name and value, to what [ingress] returns.
func annotated(manifest string, pairs ...string) string {
	var fields []string
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, fmt.Sprintf("sluice.ingress/%s: %q", pair[0], pair[1]))
	}
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+strings.Join(fields, ", ")+"}, ", 1)
}

// site is an [ingress] that is named after its host, NAME.test, and leads all of it to one Service.
func site(namespace, name, service string) string {
	return ingress(namespace, name, name+".test", path("Prefix", "/", service))
}

func path(pathType, text, service string) string {
	return fmt.Sprintf("{pathType: %s, path: %q, backend: {service: {name: %s, port: {name: http}}}}", pathType, text, service)
}

// deploy creates a Service with one pod, which answers with the Service's name.
func deploy(cluster *testbed.Cluster, namespace, name string) {
	cluster.Apply(testbed.Service(namespace, name, "http"), testbed.EndpointSlice(namespace, name, cluster.StartPod(harness.Named(name))))
}
