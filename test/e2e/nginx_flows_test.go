//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// nginxFlow is one use of ingress-nginx, with hosts and objects of its own in a shared cluster.
type nginxFlow struct {
	controller
	cluster *testbed.Cluster
}

func TestIngressesOfIngressNginxAreServedUnchanged(t *testing.T) {
	// An auth-url on $host leads back to Sluice, by the host's name and the usual port.
	testbed.ResolveToNode(t, loginHost)
	server := harness.Block("server", `http_address = "127.0.0.1:0"`, harness.Set("https_address", testbed.NodeAddress+":443"))
	cluster, kubeconfig := startCluster(t)
	sluice := launchWith(t, server, kubeconfig, `compatibility = "ingress-nginx"`)
	sluice.awaitReady()

	for name, run := range map[string]func(*testing.T, nginxFlow){
		"login": nginxLogin, "canary": nginxCanary, "rewrite": nginxRewrite, "sticky": nginxSticky,
		"client certificates": nginxClientCertificates, "solver": nginxSolver,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, nginxFlow{controller{sluice.In(t), t}, cluster.In(t)})
		})
	}
}

// ofNginx moves what [ingress] returns to the class nginx, with annotations as pairs of name and value.
func ofNginx(manifest string, pairs ...string) string {
	manifest = strings.ReplaceAll(annotated(manifest, pairs...), "sluice.ingress/", "nginx.ingress.kubernetes.io/")
	return strings.Replace(manifest, "ingressClassName: sluice", "ingressClassName: nginx", 1)
}

// serviceOf returns the manifests of a Service with those pods.
func serviceOf(name string, pods ...*testbed.Pod) string {
	return testbed.Service("default", name, "http") + "\n---" + testbed.EndpointSlice("default", name, pods...)
}

// echo returns a Service whose pod answers with the target that it got, and the values of those fields.
func (f nginxFlow) echo(name string, fields ...string) string {
	return serviceOf(name, f.cluster.StartPod(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI)
		for _, field := range fields {
			fmt.Fprint(w, " ", r.Header.Values(field))
		}
	})))
}

// tally counts the bodies of n replies.
func (f nginxFlow) tally(n int, url string, fields ...string) map[string]int {
	counts := map[string]int{}
	for range n {
		counts[f.Get(url, fields...).Body]++
	}
	return counts
}

func nginxRewrite(t *testing.T, f nginxFlow) {
	f.cluster.Apply(
		f.echo("rewritten", "X-Forwarded-Prefix"), serviceOf("unwritten", f.cluster.StartPod(harness.Named("rest"))),
		ofNginx(site("default", "rewrite", "unwritten")),
		ofNginx(ingress("default", "rewrite-api", "rewrite.test", path("ImplementationSpecific", "/api(/|$)(.*)", "rewritten")),
			"use-regex", "true", "rewrite-target", "/$2", "x-forwarded-prefix", "/api"),
	)
	f.awaitAnswers("rewrite.test/", "rest")
	f.awaitAnswers("rewrite.test/api", "/ [/api]")
	for target, want := range map[string]string{
		"/api/":                 "/ [/api]",
		"/api/orders/7?a=b%26c": "/orders/7?a=b%26c [/api]",
		"/API/Orders":           "/Orders [/api]",
		"/api/a%20b%3Fc":        "/a%20b%3Fc [/api]",
		"/apiary":               "rest",
		"/api/../other":         "rest",
	} {
		assert.Equal(t, want, f.Get("rewrite.test"+target).Body, target)
	}
}

func nginxCanary(t *testing.T, f nginxFlow) {
	const url = "canary.test/"
	canary := func(weight string) string {
		return ofNginx(ingress("default", "canary-next", "canary.test", path("Prefix", "/", "next")),
			"canary", "true", "canary-by-header", "X-Canary", "canary-by-cookie", "beta", "canary-weight", weight)
	}
	awaitChosen := func(want string) {
		t.Helper()
		harness.Await(t, want+" answers the header", func() bool { return f.Get(url, "X-Canary: always").Body == want })
	}
	pod := f.cluster.StartPod(harness.Named("next"))
	f.cluster.Apply(serviceOf("stable", f.cluster.StartPod(harness.Named("stable"))), serviceOf("next", pod), ofNginx(site("default", "canary", "stable")))
	f.awaitAnswers(url, "stable")

	load := f.StartLoad("canary.test")
	f.cluster.Apply(canary("25"))
	awaitChosen("next")
	load.Await(10)
	load.Stop() // it would take turns from the count
	assert.Equal(t, map[string]int{"stable": 30, "next": 10}, f.tally(40, url))
	for want, requests := range map[string][][]string{
		"next":   {{"X-Canary: always"}, {"Cookie: a=b; beta=always"}, {"X-Canary: always", "Cookie: beta=never"}, {"X-Canary: other", "Cookie: beta=always"}},
		"stable": {{"X-Canary: never"}, {"Cookie: beta=never"}, {"X-Canary: never", "Cookie: beta=always"}},
	} {
		for _, fields := range requests {
			assert.Equal(t, map[string]int{want: 8}, f.tally(8, url, fields...), fields)
		}
	}

	load = f.StartLoad("canary.test")
	f.cluster.Apply(canary("100"))
	f.awaitAnswers(url, "next")
	assert.Equal(t, "stable", f.Get(url, "X-Canary: never").Body)

	f.cluster.Apply(testbed.EndpointSlice("default", "next"))
	awaitChosen("stable")
	assert.Equal(t, []string{"stable"}, f.answers(url))
	load.Await(10)

	f.cluster.Apply(testbed.EndpointSlice("default", "next", pod))
	awaitChosen("next")
	load.Await(10)

	f.cluster.Kubectl("delete", "ingress", "canary-next")
	awaitChosen("stable")
	load.Await(10)
}
