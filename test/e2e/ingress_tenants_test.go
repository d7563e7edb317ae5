//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestAnIngressCannotReachLoopback(t *testing.T) {
	cluster, sluice := start(t, "external_names = true")
	var reached atomic.Int32
	private := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	_, port, _ := net.SplitHostPort(private.Address)
	deploy(cluster, "default", "web")
	cluster.Apply(
		fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: inside}
spec: {type: ExternalName, externalName: localhost, ports: [{name: http, port: %s}]}`, port),
		site("default", "upstream", "inside"),
		annotated(site("default", "auth", "web"), "blocks", fmt.Sprintf(`forward_auth { url = "http://localhost:%s/" }`, port)),
		annotated(site("default", "mirror", "web"), "blocks", fmt.Sprintf(`mirror { upstream = "localhost:%s" }`, port)),
		annotated(site("default", "literal", "web"), "blocks", fmt.Sprintf(`forward_auth { url = "http://%s/" }`, private.Address)),
		site("default", "last", "web"),
	)
	sluice.awaitAnswers("last.test/", "web")

	for _, host := range []string{"upstream.test", "auth.test", "literal.test"} {
		assert.GreaterOrEqual(t, sluice.Get(host+"/").Status, http.StatusInternalServerError, host)
	}
	sluice.Get("mirror.test/")
	sluice.awaitProblem("Ingress default/literal", "loopback")
	assert.Zero(t, reached.Load())
}

// Nothing in these objects is forbidden by itself, so only the check of each dial can refuse them.
func TestAnIngressCannotReachTheAdminListener(t *testing.T) {
	cluster, kubeconfig := startCluster(t)
	self := &testbed.Pod{IP: "10.244.0.1", Ready: true}
	s := harness.Start(t,
		harness.Block("kubernetes", harness.Set("kubeconfig", kubeconfig)),
		harness.Block("admin", harness.Set("listen", self.IP+":8080"), harness.Set("token", adminToken)),
	)
	sluice := controller{s, t}
	require.Equal(t, http.StatusOK, sluice.probe("/healthz"))
	deploy(cluster, "default", "web")
	cluster.Apply(
		testbed.Service("default", "self", "http"), testbed.EndpointSlice("default", "self", self), site("default", "upstream", "self"),
		annotated(site("default", "auth", "web"), "blocks", fmt.Sprintf(`forward_auth { url = "http://%s/healthz" }`, s.Admin)),
	)
	sluice.awaitAnswers("upstream.test/healthz", "502")
	sluice.awaitAnswers("auth.test/", "503")
	assert.Empty(t, sluice.status().Problems)
	assert.Contains(t, s.Stderr(), "admin listener")
}

func TestAHostStaysWithTheNamespaceThatClaimedItFirst(t *testing.T) {
	cluster, kubeconfig := startCluster(t)
	store := harness.Block("store", harness.Set("url", testbed.StartRedis(t).URL()))
	settings := []string{"reserve_hosts = true", `wildcard_namespaces = ["default"]`}
	sluice := launchWith(t, store, kubeconfig, settings...)
	cluster.Kubectl("create", "namespace", "blog")
	deploy(cluster, "blog", "blog")
	deploy(cluster, "default", "shop")
	cluster.Apply(
		site("blog", "old", "blog"),
		ingress("blog", "wild", "*.test", path("Prefix", "/", "blog")),
		site("default", "shop", "shop"),
	)
	sluice.awaitAnswers("shop.test/", "shop")
	sluice.awaitProblem("Ingress blog/wild", "wildcard_namespaces")
	assert.Equal(t, []string{"404"}, sluice.answers("any.test/"))

	// An older Ingress is edited to take the host. A replica that starts later sees only that it is older.
	cluster.Apply(ingress("blog", "old", "shop.test", path("Prefix", "/", "blog"), path("Prefix", "/pay", "blog")))
	sluice.awaitProblem("Ingress blog/old", "default")
	later := launchWith(t, store, kubeconfig, settings...)
	later.awaitReady()
	for _, replica := range []controller{sluice, later} {
		assert.Equal(t, []string{"shop"}, replica.answers("shop.test/pay"))
	}

	cluster.Kubectl("delete", "ingress", "shop")
	sluice.awaitAnswers("shop.test/pay", "blog")
	later.awaitAnswers("shop.test/pay", "blog")
}
