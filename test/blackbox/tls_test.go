package blackbox

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// handshake returns the outcome of a TLS handshake with Sluice.
func handshake(t *testing.T, s *harness.Sluice, config *tls.Config) (tls.ConnectionState, error) {
	t.Helper()
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: wire.Patience}, Config: config}
	conn, err := dialer.DialContext(t.Context(), "tcp", s.HTTPS)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState(), nil
}

// presented returns the certificate for a name in SNI, or for none.
func presented(t *testing.T, s *harness.Sluice, name string) *x509.Certificate {
	t.Helper()
	state, err := handshake(t, s, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	require.NoError(t, err, name)
	return state.PeerCertificates[0]
}

// secureSite takes the names of files, or their text.
func secureSite(name, pem, key string, lines ...string) string {
	return harness.Host(name, append(lines,
		harness.Block("certificate", harness.Set("pem", pem), harness.Set("key", key)), harness.Respond(name))...)
}

func TestCertificateIsChosenBySNI(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	exact, wildcard := ca.Issue("www.example.test", "alias.test"), ca.Issue("*.example.test")
	s := harness.Start(t,
		secureSite("*.example.test", wildcard.PEM, wildcard.Key),
		secureSite("www.example.test", exact.PEM, exact.Key, `aliases = ["alias.test"]`),
		harness.Host("own.test", "self_signed = true", harness.Respond("own.test")),
	)
	for name, want := range map[string]testca.Certificate{
		"www.example.test": exact, "WWW.Example.Test": exact, "alias.test": exact, "other.example.test": wildcard,
	} {
		assert.Equal(t, want.TLS.Leaf.SerialNumber, presented(t, s, name).SerialNumber, name)
	}
	for _, name := range []string{"", "unknown.test", "two.labels.example.test"} {
		assert.NotContains(t, fmt.Sprint(presented(t, s, name).DNSNames), ".test", "the fallback gives a host away to %q", name)
	}

	own := presented(t, s, "own.test")
	roots := x509.NewCertPool()
	roots.AddCert(own)
	_, err := handshake(t, s, &tls.Config{ServerName: "own.test", RootCAs: roots})
	require.NoError(t, err, "a client can choose to trust the self-signed certificate")

	for _, protocol := range []wire.Protocol{wire.HTTP1TLS, wire.HTTP2TLS} {
		reply := s.Dial(t, protocol, "www.example.test").Send(wire.Message{Host: "own.test"}).Reply()
		assert.Equal(t, "own.test", reply.Body, "routing follows Host")
	}

	s.Reconfigure(harness.Host("own.test", "self_signed = true", harness.Respond("changed")))
	assert.True(t, own.Equal(presented(t, s, "own.test")), "a reload made a new self-signed certificate")
	assert.Error(t, presented(t, s, "www.example.test").VerifyHostname("www.example.test"), "a certificate outlived its host")
}

func TestOnlyTLS12And13AreSpoken(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	certificate := ca.Issue("app.test")
	s := harness.Start(t, secureSite("app.test", certificate.PEM, certificate.Key))
	for version, accepted := range map[uint16]bool{tls.VersionTLS10: false, tls.VersionTLS11: false, tls.VersionTLS12: true, tls.VersionTLS13: true} {
		state, err := handshake(t, s, &tls.Config{
			ServerName: "app.test", RootCAs: ca.Pool(), MinVersion: version, MaxVersion: version, NextProtos: []string{"h2", "http/1.1"},
		})
		if accepted {
			require.NoError(t, err, tls.VersionName(version))
			assert.Equal(t, "h2", state.NegotiatedProtocol)
		} else {
			assert.ErrorContains(t, err, "protocol version", tls.VersionName(version))
		}
	}

	// This client offers no protocol in ALPN.
	client := http.Client{Timeout: wire.Patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{ServerName: "app.test", RootCAs: ca.Pool()}, DisableKeepAlives: true,
	}}
	reply, err := client.Get("https://" + s.HTTPS)
	require.NoError(t, err)
	defer reply.Body.Close()
	assert.Equal(t, "HTTP/1.1", reply.Proto)
}

func TestPEMLoadsAsToolsWriteIt(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	intermediate := ca.Intermediate()
	chained, combined := intermediate.Issue("chain.test"), ca.Issue("combined.test")
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)

	s := harness.New(t)
	s.WriteFile("chain.pem", strings.ReplaceAll("subject=CN=chain.test\n"+chained.PEM+"\n"+intermediate.PEM, "\n", "\r\n"))
	s.WriteFile("chain.key", chained.Key)
	s.WriteFile("combined.pem", combined.Key+combined.PEM)
	s.WriteFile("rsa.pem", ca.IssueWithKey(rsaKey, "rsa.test").PEM)
	s.WriteFile("rsa.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)})))
	s.Start(
		secureSite("chain.test", "chain.pem", "chain.key"),
		secureSite("combined.test", "combined.pem", "combined.pem"),
		secureSite("rsa.test", "rsa.pem", "rsa.key"),
	)
	for _, name := range []string{"chain.test", "combined.test", "rsa.test"} {
		_, err := handshake(t, s, &tls.Config{ServerName: name, RootCAs: ca.Pool()})
		assert.NoError(t, err, name)
	}
}

func TestCertificateFilesAreReloaded(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	old, renewed := ca.Issue("app.test"), ca.Issue("app.test")
	s := harness.New(t)
	s.WriteFile("certs/app.pem", old.PEM)
	s.WriteFile("certs/app.key", old.Key)
	s.Start(secureSite("app.test", "certs/app.pem", "certs/app.key"))
	lasting := s.Dial(t, wire.HTTP2TLS, "app.test")

	for _, bad := range []string{renewed.PEM[:len(renewed.PEM)/2], renewed.PEM} { // half written, then without its key
		s.AwaitLogAfter(func() { s.WriteFile("certs/app.pem", bad) }, "configuration not applied")
		assert.True(t, old.TLS.Leaf.Equal(presented(t, s, "app.test")), "the last good certificate stays")
	}
	s.WriteFile("certs/app.key", renewed.Key)
	harness.Await(t, "the new certificate is served", func() bool { return renewed.TLS.Leaf.Equal(presented(t, s, "app.test")) })
	assert.Equal(t, 200, lasting.Get("/").Status)
	assert.NotContains(t, s.Stderr(), strings.Split(old.Key, "\n")[1], "a key is in the log")
}

func TestHostWithACertificateRedirectsPlainHTTP(t *testing.T) {
	t.Parallel()
	s := harness.Start(t,
		harness.Host("app.test", "self_signed = true", `aliases = ["*.app.test", "::1"]`, harness.Respond("secure")),
		harness.Host("plain.test", "tls = false", harness.Respond("plain")),
	)
	_, port, err := net.SplitHostPort(s.HTTPS)
	require.NoError(t, err)
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		for host, want := range map[string]string{"app.test": "app.test", "www.app.test:8080": "www.app.test", "[::1]:8080": "[::1]"} {
			reply := s.Dial(t, protocol, host).Send(wire.Message{Method: "POST", Target: "//a%2Fb/%0D%0A?c=d"}).Reply()
			assert.Equal(t, 308, reply.Status)
			assert.Equal(t, "https://"+want+":"+port+"//a%2Fb/%0D%0A?c=d", reply.Fields.Get("Location"))
		}
		assert.Equal(t, "plain", s.Dial(t, protocol, "plain.test").Get("/").Body)
	}
	assert.Equal(t, "secure", s.Dial(t, wire.HTTP1TLS, "app.test").Get("/").Body)
}

func TestUpstreamCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http1", "http2"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			endpoint := harness.NewEndpoint(t, wire.HTTP1TLS)
			endpoint.TLS.Certificates = []tls.Certificate{endpoint.CA.Issue("app.internal").TLS}
			endpoint.TLS.ClientCAs, endpoint.TLS.ClientAuth = endpoint.CA.Pool(), tls.VerifyClientCertIfGiven
			endpoint.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Server-Name", r.TLS.ServerName)
				for _, certificate := range r.TLS.PeerCertificates {
					w.Header().Add("X-Client", certificate.Subject.CommonName)
				}
			}))
			site := func(name string, settings ...string) string {
				upstream := fmt.Sprintf("upstream %q", endpoint.URL())
				return harness.Site(name, harness.Block(upstream, harness.Set("protocol", protocol), harness.Block("tls", settings...)))
			}
			const trusted, named = `ca = "ca.pem"`, `server_name = "app.internal"`
			identity := endpoint.CA.Issue("sluice.internal")
			s := harness.New(t)
			s.WriteFile("ca.pem", endpoint.CA.PEM)
			s.Start(
				site("verified.test", trusted, named),
				site("identified.test", trusted, named, harness.Set("pem", identity.PEM), harness.Set("key", identity.Key)),
				site("unverified.test", "insecure_skip_verify = true"),
				site("system-roots.test", named),
				site("other-roots.test", harness.Set("ca", testca.New(t).PEM), named),
				site("other-name.test", trusted),
				harness.Site("default.test", fmt.Sprintf("upstream %q {}", endpoint.URL())),
			)

			// All share one address, so each request could borrow a connection that is not meant for it.
			assert.Equal(t, "sluice.internal", s.Get("identified.test/").Fields.Get("X-Client"))
			verified := s.Get("verified.test/")
			assert.Equal(t, "app.internal", verified.Fields.Get("X-Server-Name"))
			assert.False(t, verified.Fields.Has("X-Client"))
			assert.Equal(t, 200, s.Get("unverified.test/").Status)
			for _, host := range []string{"default.test", "system-roots.test", "other-roots.test", "other-name.test"} {
				assertOwnReply(t, 502, s.Get(host+"/"))
			}
			// The client's Host has no say in which name is verified.
			s.Reconfigure(site("app.internal", trusted))
			assertOwnReply(t, 502, s.Get("app.internal/"))
		})
	}
}
