//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

func tlsSecret(namespace, name string, certificate testca.Certificate) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: %s}
type: kubernetes.io/tls
stringData: {tls.crt: %q, tls.key: %q}`, namespace, name, certificate.PEM, certificate.Key)
}

// secured adds an entry of spec.tls to what [ingress] returns.
func secured(manifest, host, secret string) string {
	return manifest + fmt.Sprintf("\n  tls: [{hosts: [%q], secretName: %q}]", host, secret)
}

// certificate returns what Sluice presents for a host.
func (c controller) certificate(host string) *x509.Certificate {
	client := c.Dial(c.t, wire.HTTP1TLS, host)
	defer client.Conn.Hangup()
	return client.Conn.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

func (c controller) awaitCertificate(host string, want testca.Certificate) {
	c.t.Helper()
	harness.Await(c.t, host+" presents its certificate", func() bool { return c.certificate(host).Equal(want.TLS.Leaf) })
}

func TestTLSSecretsAreFollowed(t *testing.T) {
	cluster, sluice := start(t)
	ca := testca.New(t)
	first, second, blog := ca.Issue("shop.test"), ca.Issue("shop.test"), ca.Issue("blog.test")
	deploy(cluster, "default", "web")
	cluster.Kubectl("create", "namespace", "other")
	cluster.Apply(
		tlsSecret("other", "shop", first), tlsSecret("default", "blog", blog),
		secured(site("default", "blog", "web"), "blog.test", "blog"),
		secured(site("default", "shop", "web"), "shop.test", "shop"),
	)

	// The Secret of that name in another namespace is not taken, and the fallback is this host's alone.
	sluice.awaitProblem("Ingress default/shop", "there is no Secret default/shop")
	sluice.awaitAnswers("blog.test/", "308")
	sluice.awaitCertificate("blog.test", blog)
	assert.False(t, sluice.certificate("shop.test").Equal(first.TLS.Leaf))
	visitor := sluice.Dial(t, wire.HTTP2TLS, "shop.test")
	harness.Await(t, "the host is served", func() bool { return visitor.Get("/").Body == "web" })

	cluster.Apply(tlsSecret("default", "shop", first))
	sluice.awaitCertificate("shop.test", first)
	sluice.awaitNoProblem()

	cluster.Apply(tlsSecret("default", "shop", testca.Certificate{PEM: second.PEM, Key: first.Key}))
	sluice.awaitProblem("Ingress default/shop", "keeps its last good certificate")
	assert.True(t, sluice.certificate("shop.test").Equal(first.TLS.Leaf))

	cluster.Apply(tlsSecret("default", "shop", second))
	sluice.awaitCertificate("shop.test", second)
	assert.Equal(t, "web", visitor.Get("/").Body, "a connection outlives its certificate")

	// cert-manager's solver merges into the host, and is not redirected.
	deploy(cluster, "default", "solver")
	cluster.Apply(ingress("default", "solver", "shop.test", path("ImplementationSpecific", "/.well-known/acme-challenge/token", "solver")))
	sluice.awaitAnswers("shop.test/.well-known/acme-challenge/token", "solver")
	assert.Equal(t, http.StatusPermanentRedirect, sluice.Get("shop.test/").Status)
}

func TestIngressesWithoutASecretGetAutomaticCertificates(t *testing.T) {
	cluster, kubeconfig := startCluster(t)
	ca := testbed.StartPebble(t, testbed.PebbleOptions{})
	sluice := launchWith(t, harness.Block("lets_encrypt",
		"enabled = true", harness.Set("email", "ops@example.com"), harness.Set("directory", ca.Directory), harness.Set("ca_file", ca.CA),
	), kubeconfig)
	newACMEBalancer(t, ca.HTTP).sendTo(sluice.HTTP)
	own := testca.New(t).Issue("own.test")
	deploy(cluster, "default", "web")
	deploy(cluster, "default", "solver")
	cluster.Apply(
		tlsSecret("default", "own", own), secured(site("default", "own", "web"), "own.test", "own"),
		annotated(site("default", "plain", "web"), "tls", "false"),
		secured(site("default", "listed", "web"), "listed.test", ""),
		annotated(site("default", "unlisted", "web"), "blocks", `ip_filter { allow = ["192.0.2.1"] }`),
		ingress("default", "solver", "unlisted.test", path("Exact", "/.well-known/acme-challenge/foreign", "solver")),
	)

	acmeAwait(t, ca, "listed.test", nil, sluice.Sluice)
	acmeAwait(t, ca, "unlisted.test", nil, sluice.Sluice)
	sluice.awaitAnswers("unlisted.test/.well-known/acme-challenge/foreign", "solver")
	sluice.awaitAnswers("plain.test/", "web")
	sluice.awaitCertificate("own.test", own)
	assert.Equal(t, 2, ca.Counts().Orders)
}
