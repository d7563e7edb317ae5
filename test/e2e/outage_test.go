//go:build e2e

package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
)

func TestSluiceIsUnreadyUntilItHasSynced(t *testing.T) {
	const waiting = "waiting for the Kubernetes API server"
	cluster := testbed.Start(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	deploy(cluster, "default", "web")
	cluster.Apply(ingress("default", "shop", "shop.test", path("Prefix", "/", "web")))
	cluster.KillAPIServer()

	sluice := launch(t, kubeconfig)
	sluice.AwaitLog(waiting, "connection refused")
	assert.Equal(t, http.StatusServiceUnavailable, sluice.probe("/readyz"))
	assert.Equal(t, http.StatusOK, sluice.probe("/healthz"))
	assert.False(t, sluice.status().Synced)

	cluster.StartAPIServer()
	sluice.AwaitLog(waiting, "refuses to show ingresses")
	assert.Equal(t, http.StatusServiceUnavailable, sluice.probe("/readyz"))

	cluster.Apply(documentedRBAC(t))
	sluice.awaitReady()
	assert.Equal(t, []string{"web"}, sluice.answers("shop.test/"), "the routes are live before Sluice is ready")
	assert.True(t, sluice.status().Synced)
}

func TestRoutesOutliveTheAPIServer(t *testing.T) {
	const origin = "API server " + testbed.APIServer
	cluster, sluice := start(t)
	deploy(cluster, "default", "web")
	cluster.Apply(ingress("default", "shop", "shop.test", path("Prefix", "/", "web")))
	sluice.awaitAnswers("shop.test/", "web")
	load := sluice.StartLoad("shop.test")

	cluster.KillAPIServer()
	sluice.awaitProblem(origin, "cannot be reached")
	load.Await(20)
	assert.Equal(t, http.StatusOK, sluice.probe("/readyz"))

	cluster.StartAPIServer()
	sluice.awaitNoProblem()
	deploy(cluster, "default", "api")
	cluster.Apply(ingress("default", "api", "api.test", path("Prefix", "/", "api")))
	sluice.awaitAnswers("api.test/", "api")
	load.Stop()

	cluster.KillAPIServer()
	sluice.awaitProblem(origin, "cannot be reached")
	sluice.Signal(syscall.SIGTERM)
	sluice.AwaitExit()
}
