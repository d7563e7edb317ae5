//go:build e2e

package console

import (
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const shopIngresses = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: storefront
  annotations:
    sluice.ingress/blocks: |
      request_id {}
      compress {}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http: {paths: [{pathType: Prefix, path: /, backend: {service: {name: web, port: {name: http}}}}]}
    - host: status.example.com
      http: {paths: [{pathType: Prefix, path: /, backend: {service: {name: web, port: {name: http}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: cart
  annotations:
    sluice.ingress/blocks: |
      rate_limit { requests = 500 }
      body_limit { max = "1MiB" }
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http: {paths: [{pathType: Prefix, path: /api/cart, backend: {service: {name: cart, port: {name: http}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: blog}
spec:
  ingressClassName: sluice
  rules:
    - host: blog.example.com
      http: {paths: [{pathType: Prefix, path: /, backend: {service: {name: ghost, port: {name: http}}}}]}`

// testIngressesAndTheirTroubles also makes the manual's picture: see docs/console.md.
func testIngressesAndTheirTroubles(t *testing.T, cluster *testbed.Cluster) {
	cluster.Kubectl("create", "namespace", "shop")
	pod := func() *testbed.Pod { return cluster.StartPod(http.HandlerFunc(shop)) }
	web, cart := []*testbed.Pod{pod(), pod(), pod()}, []*testbed.Pod{pod(), pod()}
	cluster.Apply(shopIngresses,
		testbed.Service("shop", "web", "http"), testbed.EndpointSlice("shop", "web", web...),
		testbed.Service("shop", "cart", "http"), testbed.EndpointSlice("shop", "cart", cart...))
	dead := harness.NewEndpoint(t, wire.HTTP1)
	s := startSluice(t,
		harness.Block("kubernetes", "enabled = true", `namespaces = ["shop"]`, harness.Set("kubeconfig", cluster.AdminKubeconfig())),
		harness.Host("status.example.com", "locked = true", answering("ok")),
		harness.Host("api.example.com", certificateBlock(t, "api.example.com", 9), harness.Location("/", quickChecks,
			harness.Block(`group "stable"`, "weight = 95", harness.Serve(t, wire.HTTP1, harness.Named("stable")).HCL()),
			harness.Block(`group "canary"`, "weight = 5", dead.HCL()))))
	storeHost(t, s, "docs.example.com", "docs")
	if *screenshots != "" {
		defer browse(t, s)()
	}

	b := open(t, s, "/")
	b.card("Sources").row("kubernetes").see("Synced")
	attention := b.card("Needs attention")
	attention.row("Ingress shop/blog").see("ghost")
	attention.row("Conflict").see("status.example.com", "not from Ingress shop/storefront")
	attention.row(dead.Address).see("Unhealthy", "api.example.com")
	attention.row("Certificate").see("It expires in 9 days.")
	b.checkLayout("overview")

	attention.click("api.example.com")
	b.card("Routing").see("stable · 95%", "canary · 5% down "+dead.Address)
	b.checkLayout("host-groups")

	b.click("Hosts")
	b.row("shop.example.com").see("5 of 5 up")
	b.checkLayout("hosts")

	b.click("shop.example.com")
	lane := b.card("Routing").within("li", "/api/cart")
	lane.see("kubernetes Ingress shop/cart", "rate_limit", cart[0].Address(), cart[1].Address())
	b.card("Requests").see("1 min ago")
	b.checkLayout("host")
	cluster.Apply(testbed.EndpointSlice("shop", "cart", cart[0]))
	lane.seeNo(cart[1].Address())
}

// shop answers as an application might: mostly soon, and mostly well.
func shop(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(time.Duration((6 + 9*rand.ExpFloat64()) * float64(time.Millisecond)))
	switch n := rand.IntN(400); {
	case n == 0:
		w.WriteHeader(http.StatusInternalServerError)
	case n < 9:
		w.WriteHeader(http.StatusNotFound)
	}
}

// browse sends requests for the minute that the charts show, and goes on until stop is called.
func browse(t *testing.T, s *harness.Sluice) (stop func()) {
	done, began := make(chan struct{}), time.Now()
	var visitors sync.WaitGroup
	for i := range 12 {
		client := s.Dial(t, wire.HTTP1, "shop.example.com")
		visitors.Go(func() {
			for {
				pause := 40 + 14*math.Sin(time.Since(began).Seconds()/6)
				select {
				case <-done:
					return
				case <-time.After(time.Duration(pause) * time.Millisecond):
					client.Get([]string{"/", "/api/cart"}[i%2])
				}
			}
		})
	}
	time.Sleep(time.Minute)
	return func() {
		close(done)
		visitors.Wait()
	}
}
