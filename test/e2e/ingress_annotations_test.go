//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

func authSecret(namespace, name, data string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: %s, labels: {sluice.ingress/auth: "true"}}
stringData: {%s}`, namespace, name, data)
}

func TestBlocksComeFromAnAnnotation(t *testing.T) {
	cluster, sluice := start(t)
	deploy(cluster, "default", "web")
	cluster.Apply(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    kubernetes.io/ingress.class: sluice
    proksi.ingress/blocks: |
      rate_limit { requests = 100  per = "1m" }
      body_limit { max = "10MiB" }
      request_id {}
spec:
  rules: [{host: shop.test, http: {paths: [` + path("Prefix", "/", "web") + `]}}]`)
	harness.Await(t, "the host is served", func() bool { return sluice.Get("shop.test/").Status == http.StatusOK })

	assert.NotEmpty(t, sluice.Get("shop.test/").Fields.Get("X-Request-Id"))
	upload := sluice.Dial(t, wire.HTTP1, "shop.test").Conn
	upload.Put(fmt.Sprintf("POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Length: %d\r\n\r\n", 10<<20+1))
	upload.Expect("HTTP/1.1 413")
	harness.Await(t, "the rate is limited", func() bool { return sluice.Get("shop.test/").Status == http.StatusTooManyRequests })
}

func TestCredentialsComeFromALabelledSecretOfTheSameNamespace(t *testing.T) {
	cluster, sluice := start(t)
	as := func(pass string) int {
		return sluice.Get("shop.test/admin", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ops:"+pass))).Status
	}
	deploy(cluster, "default", "web")
	cluster.Kubectl("create", "namespace", "other")
	cluster.Kubectl("create", "secret", "generic", "staff", "--from-literal=user=ops", "--from-literal=pass=first")
	admin := ingress("default", "admin", "shop.test", path("Prefix", "/admin", "web"))
	cluster.Apply(
		authSecret("other", "staff", "user: ops, pass: first"), site("default", "shop", "web"),
		annotated(admin, "blocks", "basic_auth {}", "auth-secret", "staff"),
	)
	sluice.awaitProblem("Ingress default/admin", "default/staff")
	sluice.awaitAnswers("shop.test/", "web")
	assert.Equal(t, http.StatusServiceUnavailable, as("first"))

	cluster.Kubectl("label", "secret", "staff", "sluice.ingress/auth=true")
	sluice.awaitAnswers("shop.test/admin", "401")
	assert.Equal(t, http.StatusOK, as("first"))

	cluster.Kubectl("patch", "secret", "staff", `--patch={"stringData": {"pass": "second"}}`)
	harness.Await(t, "the new password holds", func() bool { return as("second") == http.StatusOK })
	assert.Equal(t, http.StatusUnauthorized, as("first"))

	cluster.Kubectl("label", "secret", "staff", "sluice.ingress/auth-")
	sluice.awaitAnswers("shop.test/admin", "503")

	cluster.Apply(annotated(admin, "blocks", `basic_auth { user = "ops"  pass = "written down" }`))
	sluice.awaitProblem("Ingress default/admin", "auth-secret")
	assert.Equal(t, http.StatusServiceUnavailable, as("written down"))
	assert.NotContains(t, sluice.Stderr()+fmt.Sprint(sluice.status()), "written down")
}

func TestPodsAreSpokenToInTheirProtocol(t *testing.T) {
	cluster, sluice := start(t)
	spoken := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%s, TLS %t", r.Proto, r.TLS != nil) })
	ca := testca.New(t)
	secure := &testbed.Pod{IP: "10.244.200.1", Ready: true}
	(&harness.Endpoint{Protocol: wire.HTTP2TLS, Address: secure.IP + ":8080", TLS: &tls.Config{
		Certificates: []tls.Certificate{ca.Issue("secure.default.svc").TLS}, NextProtos: []string{"h2", "http/1.1"},
	}}).Serve(t, spoken)
	cluster.Apply(
		testbed.Service("default", "plain", "http"), testbed.EndpointSlice("default", "plain", cluster.StartPod(spoken)),
		testbed.Service("default", "secure", "https"), testbed.EndpointSlice("default", "secure", secure),
		authSecret("default", "right", fmt.Sprintf("ca.crt: %q", ca.PEM)),
		authSecret("default", "wrong", fmt.Sprintf("ca.crt: %q", testca.New(t).PEM)),
	)
	for name, c := range map[string]struct{ service, annotations, want string }{
		"http":      {"plain", "", "HTTP/1.1, TLS false"},
		"grpc":      {"plain", "protocol grpc", "HTTP/2.0, TLS false"},
		"https":     {"secure", "", "HTTP/1.1, TLS true"},
		"grpcs":     {"secure", "protocol grpcs", "HTTP/2.0, TLS true"},
		"verified":  {"secure", "ca-secret right", "HTTP/1.1, TLS true"},
		"untrusted": {"secure", "ca-secret wrong", "502"},
	} {
		cluster.Apply(annotated(site("default", name, c.service), strings.Fields(c.annotations)...))
		sluice.awaitAnswers(name+".test/", c.want)
	}
}
