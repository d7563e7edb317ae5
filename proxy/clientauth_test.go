package proxy_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestOnlyAPlainLocationOverPlainHTTPNeedsNoCertificate(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "solver"+r.Header.Get("Verify")+r.Header.Get("Client-Cert"))
	}))
	t.Cleanup(pod.Close)
	// Its self-signed certificate serves as the authority.
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))

	state := withHost(t, withHost(t, fileState(), "app.test", pod.Listener.Addr().String()), route.AnyHost, startPod(t, "fallback"))
	state.Server.TrustedProxies = route.Networks{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}}
	host := state.Hosts[0]
	host.Certificate, host.FallsBack = &route.Certificate{}, true
	host.TLS.ClientAuth = &route.ClientAuth{CA: ca, Deferred: true, Headers: route.ClientAuthHeaders{Verify: "Verify"}}
	host.Locations = []route.Location{
		{Path: route.Path{Text: "/open"}, Plain: true, Backend: "app.test"},
		{Path: route.Path{Text: "/open/not"}, Backend: "app.test"},
		{Path: route.Path{Text: "/claimed"}, Plain: true, Backend: "app.test", Match: &route.Match{Headers: map[string]route.ValuePattern{"Verify": "SUCCESS"}}},
		{Path: route.Path{Text: "/claimed"}, Backend: "app.test"},
	}
	state.Hosts[1].Locations[0].Plain = true
	p, address, secure := start(t, state)

	forged := http.Header{"Verify": {"SUCCESS"}, "Client-Cert": {":AAAA:"}}
	assert.Equal(t, "solver", fetch(t, address, "app.test", "/open/token", forged).body)
	assert.Contains(t, explained(t, p, "http://app.test/open/token"), "forwarded to 1 upstream")
	for _, path := range []string{"/unmatched", "/open/not", "/open/../claimed", "/claimed"} {
		assert.Equal(t, http.StatusPermanentRedirect, fetch(t, address, "app.test", path, forged).status, path)
	}
	assert.Equal(t, http.StatusForbidden, fetch(t, address, "app.test", "/open/token", http.Header{"X-Forwarded-Proto": {"https"}}).status)

	overTLS := func(path string) int {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+secure+path, nil)
		request.RequestURI, request.Host = "", "app.test"
		transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: "app.test", InsecureSkipVerify: true}}
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusBadRequest, overTLS("/open/token"))
	assert.Equal(t, http.StatusBadRequest, overTLS("/unmatched"))

	optional := *host
	optional.TLS.ClientAuth = &route.ClientAuth{CA: ca, Optional: true}
	state.Hosts = []*route.Host{&optional, state.Hosts[1]}
	require.NoError(t, p.Publish(route.File, state))
	assert.Equal(t, http.StatusOK, overTLS("/unmatched"), "an admitted client falls back, on the connection that it has")
}
