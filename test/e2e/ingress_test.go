//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func TestAnIngressIsCreatedScaledChangedAndDeleted(t *testing.T) {
	cluster, sluice := start(t)
	assert.Equal(t, []string{"404"}, sluice.answers("shop.test/"))

	a, b, c := cluster.StartPod(harness.Named("a")), cluster.StartPod(harness.Named("b")), cluster.StartPod(harness.Named("c"))
	cluster.Apply(
		testbed.Service("default", "web", "http"),
		testbed.EndpointSlice("default", "web", a),
		ingress("default", "shop", "shop.test", path("Prefix", "/", "web")),
	)
	sluice.awaitAnswers("shop.test/", "a")
	assert.Equal(t, 1, sluice.status().Hosts)
	load := sluice.StartLoad("shop.test")

	cluster.Apply(testbed.EndpointSlice("default", "web", a, b, c))
	sluice.awaitAnswers("shop.test/", "a", "b", "c")
	load.Await(10)

	a.Ready = false
	cluster.Apply(testbed.EndpointSlice("default", "web", a, b, c))
	sluice.awaitAnswers("shop.test/", "b", "c")
	load.Await(10)

	cluster.Apply(testbed.EndpointSlice("default", "web", c))
	sluice.awaitAnswers("shop.test/", "c")
	load.Await(10)
	a.Stop()
	b.Stop()

	deploy(cluster, "default", "api")
	cluster.Apply(ingress("default", "shop", "shop.test", path("Prefix", "/", "web"), path("Prefix", "/api", "api")))
	sluice.awaitAnswers("shop.test/api/orders", "api")
	assert.Equal(t, []string{"c"}, sluice.answers("shop.test/apiary"))
	load.Await(10)
	load.Stop()

	cluster.Apply(testbed.EndpointSlice("default", "web"))
	sluice.awaitAnswers("shop.test/", "503")

	cluster.Kubectl("delete", "ingress", "shop")
	sluice.awaitAnswers("shop.test/api", "404")
	assert.Zero(t, sluice.status().Hosts)
	assert.Empty(t, sluice.status().Problems)
}

func TestRequestsFindTheirBackend(t *testing.T) {
	cluster, sluice := start(t)
	for _, name := range []string{"exact", "pattern", "wildcard", "fallback"} {
		deploy(cluster, "default", name)
	}
	protocol := cluster.StartPod(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	cluster.Apply(
		testbed.Service("default", "h2c", "kubernetes.io/h2c"), testbed.EndpointSlice("default", "h2c", protocol),
		ingress("default", "one", "shop.test", path("Exact", "/cart", "exact"), path("Prefix", "/h2c", "h2c")),
		ingress("default", "two", "shop.test", path("ImplementationSpecific", "/users/:id", "pattern")),
		ingress("default", "three", "*.shop.test", path("Prefix", "/", "wildcard")),
	)
	sluice.awaitAnswers("shop.test/cart", "exact")
	sluice.awaitAnswers("shop.test/h2c", "HTTP/2.0")
	sluice.awaitAnswers("shop.test/users/7", "pattern")
	sluice.awaitAnswers("eu.shop.test/", "wildcard")
	assert.Equal(t, []string{"404"}, sluice.answers("shop.test/cart/items"))

	// An Ingress without a class is served once Sluice's class is the default.
	cluster.Kubectl("create", "ingress", "fallback", "--default-backend=fallback:80")
	assert.Equal(t, []string{"404"}, sluice.answers("other.test/"))
	cluster.Kubectl("annotate", "ingressclass", "sluice", "ingressclass.kubernetes.io/is-default-class=true")
	sluice.awaitAnswers("other.test/", "fallback")
	assert.Equal(t, []string{"fallback"}, sluice.answers("shop.test/cart/items"))
}

func TestWhatCannotBeServedClosesOnlyItsPath(t *testing.T) {
	cluster, sluice := start(t)
	deploy(cluster, "default", "web")
	cluster.Apply(
		ingress("default", "public", "shop.test", path("Prefix", "/", "web")),
		ingress("default", "admin", "shop.test", path("Prefix", "/admin", "admin")),
	)
	sluice.awaitProblem("Ingress default/admin", "there is no Service default/admin")
	sluice.awaitAnswers("shop.test/", "web")
	assert.Equal(t, []string{"503"}, sluice.answers("shop.test/admin"))

	deploy(cluster, "default", "admin")
	sluice.awaitAnswers("shop.test/admin", "admin")
	sluice.awaitNoProblem()

	cluster.Kubectl("annotate", "ingress", "admin", "sluice.ingress/blocks=basic_auth {}")
	sluice.awaitProblem("Ingress default/admin", "every path of this Ingress answers 503")
	assert.Equal(t, []string{"503"}, sluice.answers("shop.test/admin"))
	assert.Equal(t, []string{"web"}, sluice.answers("shop.test/"))
}

func TestListedNamespacesNeedNoRightsElsewhere(t *testing.T) {
	cluster, kubeconfig := startCluster(t)
	cluster.Kubectl("delete", "clusterrolebinding", "sluice-routes")
	cluster.Kubectl("create", "namespace", "shop")
	cluster.Kubectl("create", "rolebinding", "sluice", "--namespace=shop", "--clusterrole=sluice-routes", "--serviceaccount=sluice:sluice")
	for _, namespace := range []string{"shop", "default"} {
		deploy(cluster, namespace, "web")
		cluster.Apply(ingress(namespace, "web", namespace+".test", path("Prefix", "/", "web")))
	}

	sluice := launch(t, kubeconfig, `namespaces = ["shop"]`)
	sluice.awaitReady()
	assert.Equal(t, []string{"web"}, sluice.answers("shop.test/"))
	assert.Equal(t, []string{"404"}, sluice.answers("default.test/"))
	assert.Empty(t, sluice.status().Problems)
}
