package proxy_test

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/tls/certs"
)

// scriptedIssuer has a certificate for every name but "pending.test", and challenges for all but "idle.test".
type scriptedIssuer struct {
	issued, challenge *tls.Certificate
	wanted            atomic.Pointer[map[string]bool]
}

func (i *scriptedIssuer) Want(names map[string]bool) { i.wanted.Store(&names) }
func (*scriptedIssuer) Report() []report.Certificate { return nil }

func (i *scriptedIssuer) Certificate(name string) *tls.Certificate {
	if name == "pending.test" {
		return nil
	}
	return i.issued
}

func (*scriptedIssuer) HTTPChallenge(_ context.Context, token string) ([]byte, bool) {
	return []byte("proof"), token == "own"
}

func (i *scriptedIssuer) TLSChallenge(_ context.Context, name string) *tls.Certificate {
	if name == "idle.test" {
		return nil
	}
	return i.challenge
}

func startWithIssuer(t *testing.T) (issuer *scriptedIssuer, plain, secure string) {
	t.Helper()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "origin") }))
	t.Cleanup(origin.Close)
	issuer = &scriptedIssuer{}
	var err error
	issuer.issued, err = certs.NewLazy("issued.test").Get()
	require.NoError(t, err)
	issuer.challenge, err = certs.NewLazy("challenge.test").Get()
	require.NoError(t, err)

	state := fileState()
	for _, name := range []string{"app.test", "pending.test", "idle.test", "own.test", "plain.test"} {
		state = withHost(t, state, name, origin.URL)
		state.Hosts[len(state.Hosts)-1].Certificate = &route.Certificate{Automatic: true}
	}
	state.Hosts[0].Aliases = []string{"www.app.test"}
	state.Hosts[3].Certificate = &route.Certificate{}
	state.Hosts[4].Certificate = nil

	p := proxy.New(proxy.Options{Log: slog.New(slog.DiscardHandler), Sources: []route.Source{route.File}, AccessLog: io.Discard, Issuer: issuer})
	t.Cleanup(func() { p.Shutdown(context.Background()) })
	require.NoError(t, p.Publish(route.File, state))
	listeners := p.Status().Listeners
	return issuer, listeners[0].Address, listeners[1].Address
}

func TestOnlyAutomaticHostsAreWantedAndServedIssuedCertificates(t *testing.T) {
	issuer, _, secure := startWithIssuer(t)
	require.NotNil(t, issuer.wanted.Load())
	assert.Equal(t, map[string]bool{"app.test": true, "www.app.test": true, "pending.test": true, "idle.test": true}, *issuer.wanted.Load())
	for name, want := range map[string]string{
		"app.test": "issued.test", "WWW.app.test": "issued.test", "pending.test": "pending.test", "own.test": "own.test", "unknown.test": "sluice.invalid",
	} {
		conn, err := tls.Dial("tcp", secure, &tls.Config{ServerName: name, InsecureSkipVerify: true})
		require.NoError(t, err)
		assert.Equal(t, []string{want}, conn.ConnectionState().PeerCertificates[0].DNSNames, name)
		conn.Close()
	}
}

func TestOnlyTheIssuersOwnTokenIsAnsweredBeforeRouting(t *testing.T) {
	_, plain, secure := startWithIssuer(t)
	plain, secure = "http://"+plain, "https://"+secure
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: "app.test", InsecureSkipVerify: true}}
	for _, c := range []struct {
		listener, host, token string
		status                int
		body                  string
	}{
		{plain, "APP.test:80", "own", http.StatusOK, "proof"},
		{plain, "unknown.test", "own", http.StatusOK, "proof"},
		{secure, "app.test", "own", http.StatusOK, "proof"},
		{secure, "app.test", "foreign", http.StatusOK, "origin"},
		{plain, "app.test", "foreign", http.StatusPermanentRedirect, ""},
		{plain, "plain.test", "foreign", http.StatusOK, "origin"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.listener+"/.well-known/acme-challenge/"+c.token, nil)
		require.NoError(t, err)
		request.Host = c.host
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		require.NoError(t, err)
		assert.Equal(t, c.status, response.StatusCode, c)
		assert.Equal(t, c.body, string(body), c)
	}
}

func TestAChallengeHandshakeCarriesNoRequest(t *testing.T) {
	_, _, secure := startWithIssuer(t)
	dial := func(name string, protocols ...string) (*tls.Conn, error) {
		return tls.Dial("tcp", secure, &tls.Config{ServerName: name, NextProtos: protocols, InsecureSkipVerify: true})
	}
	conn, err := dial("app.test", "acme-tls/1")
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, "acme-tls/1", conn.ConnectionState().NegotiatedProtocol)
	assert.Equal(t, []string{"challenge.test"}, conn.ConnectionState().PeerCertificates[0].DNSNames)
	require.NoError(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)

	_, err = dial("idle.test", "acme-tls/1")
	assert.ErrorContains(t, err, "no application protocol")

	mixed, err := dial("app.test", "acme-tls/1", "http/1.1")
	require.NoError(t, err)
	defer mixed.Close()
	assert.Equal(t, []string{"issued.test"}, mixed.ConnectionState().PeerCertificates[0].DNSNames)
}
