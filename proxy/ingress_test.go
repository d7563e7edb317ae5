package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/tls/certs"
)

// startPod answers with its name, and returns its address.
func startPod(t *testing.T, name string) string {
	t.Helper()
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	t.Cleanup(pod.Close)
	return pod.Listener.Addr().String()
}

type reply struct {
	status int
	header http.Header
	body   string
}

// fetch follows no redirect.
func fetch(t *testing.T, address, host, path string, header http.Header) reply {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	request.RequestURI, request.Host = "", host
	if header != nil {
		request.Header = header
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func explained(t *testing.T, p *proxy.Proxy, url string) string {
	t.Helper()
	explanation, err := p.Explain("", url, nil)
	require.NoError(t, err)
	return explanation.Outcome
}

func setHost(p *proxy.Proxy, host *route.Host) {
	p.Amend(route.Kubernetes, route.Change{Hosts: map[string]*route.Host{host.Name: host}})
}

func TestOnlyAPlainLocationEscapesTheRedirect(t *testing.T) {
	state := withHost(t, fileState(), "app.test", startPod(t, "solver"))
	host := state.Hosts[0]
	host.Certificate = &route.Certificate{}
	host.Locations = append(host.Locations,
		route.Location{Path: route.Path{Text: "/open"}, Plain: true, Backend: "app.test"},
		route.Location{Path: route.Path{Text: "/open/not"}, Backend: "app.test"})
	p, address, _ := start(t, state)

	assert.Equal(t, "solver", fetch(t, address, "app.test", "/open/token", nil).body)
	assert.Contains(t, explained(t, p, "http://app.test/open/token"), "forwarded to 1 upstream")
	for _, path := range []string{"/", "/open/not", "/open/../secret"} {
		assert.Equal(t, http.StatusPermanentRedirect, fetch(t, address, "app.test", path, nil).status, path)
		assert.Contains(t, explained(t, p, "http://app.test"+path), "308: ")
	}
}

func TestARedirectNamesThePublicPort(t *testing.T) {
	p, address, secure := start(t, fileState(), route.Kubernetes)
	setHost(p, &route.Host{Name: "app.test", Certificate: &route.Certificate{}})
	_, bound, err := net.SplitHostPort(secure)
	require.NoError(t, err)
	for port, want := range map[int]string{0: ":" + bound, 443: "", 4443: ":4443"} {
		state := fileState()
		state.Server.PublicHTTPSPort = port
		require.NoError(t, p.Publish(route.File, state))
		want = "https://app.test" + want + "/a?b"
		assert.Equal(t, want, fetch(t, address, "app.test:8080", "/a?b", nil).header.Get("Location"))
		assert.Contains(t, explained(t, p, "http://app.test/a?b"), want)
	}
}

func TestATenantsBrokenBlockClosesOnlyItsLocation(t *testing.T) {
	state := withHost(t, fileState(), "app.test", startPod(t, "pod"))
	state.Hosts[0].Locations = append(state.Hosts[0].Locations, route.Location{
		Path: route.Path{Text: "/admin"}, Origin: "Ingress a/b", Tenant: true, Backend: "app.test", Blocks: []route.Block{{Name: "unknown"}},
	})
	p, address, _ := start(t, state)

	assert.Equal(t, "pod", fetch(t, address, "app.test", "/", nil).body)
	assert.Equal(t, http.StatusServiceUnavailable, fetch(t, address, "app.test", "/admin/x", nil).status)
	assert.Contains(t, explained(t, p, "http://app.test/admin/x"), "503: unknown: ")
	assert.NotEmpty(t, p.Hosts()[0].Locations[1].Fault)
	problems := p.Status().Sources[0].Problems
	require.Len(t, problems, 1)
	assert.Equal(t, "Ingress a/b", problems[0].Origin)
	assert.Contains(t, problems[0].Message, "path /admin of host app.test answers 503")
}

// secretFor returns a pair that can be told by its name.
func secretFor(t *testing.T, name, origin string) *route.Certificate {
	t.Helper()
	pair, err := certs.NewLazy(name).Get()
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	return &route.Certificate{
		Origin: origin,
		PEM:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})),
		Key:    string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

func leafFor(t *testing.T, address, name string) *x509.Certificate {
	t.Helper()
	conn, err := tls.Dial("tcp", address, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	require.NoError(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

func TestAHostKeepsTheLastGoodPairOfItsSecretOnly(t *testing.T) {
	p, _, secure := start(t, fileState(), route.Kubernetes)
	first, unusable := secretFor(t, "first.test", "one"), &route.Certificate{Origin: "one", Unusable: true}
	setHost(p, &route.Host{Name: "other.test", Certificate: first})
	for i, step := range []struct {
		certificate *route.Certificate
		name, kind  string
	}{
		{unusable, "app.test", "self-signed"},
		{first, "first.test", "certificate"},
		{unusable, "first.test", "certificate"},
		{&route.Certificate{Origin: "one", PEM: "broken"}, "first.test", "certificate"},
		{secretFor(t, "second.test", "one"), "second.test", "certificate"},
		{&route.Certificate{Origin: "two", Unusable: true}, "app.test", "self-signed"},
		{first, "first.test", "certificate"},
		{&route.Certificate{Origin: "two", PEM: "broken"}, "app.test", "self-signed"},
		{first, "first.test", "certificate"},
		{&route.Certificate{}, "app.test", "self-signed"},
	} {
		setHost(p, &route.Host{Name: "app.test", Certificate: step.certificate})
		assert.Equal(t, []string{step.name}, leafFor(t, secure, "app.test").DNSNames, i)
		assert.Equal(t, step.kind, p.Hosts()[0].TLS, i)
		assert.Equal(t, []string{"first.test"}, leafFor(t, secure, "other.test").DNSNames, i)
	}
}

func TestASelfSignedCertificateIsMadeOnce(t *testing.T) {
	p, _, secure := start(t, fileState(), route.Kubernetes)
	setHost(p, &route.Host{Name: "*.app.test", Certificate: &route.Certificate{Automatic: true}})
	first := leafFor(t, secure, "a.app.test")
	setHost(p, &route.Host{Name: "*.app.test", Origin: "changed", Certificate: &route.Certificate{}})
	assert.Equal(t, first.Raw, leafFor(t, secure, "b.app.test").Raw)
}
