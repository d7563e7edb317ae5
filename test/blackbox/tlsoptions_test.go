package blackbox

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// anyServer accepts whatever certificate is presented for name.
func anyServer(name string) *tls.Config {
	return &tls.Config{ServerName: name, InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}
}

// overEachTLS runs script for each version of TLS and of HTTP. Base makes a client's settings for a name.
func overEachTLS(t *testing.T, script func(t *testing.T, base func(name string) *tls.Config)) {
	t.Helper()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, protocol := range []string{"http/1.1", "h2"} {
			t.Run(tls.VersionName(version)+" "+protocol, func(t *testing.T) {
				script(t, func(name string) *tls.Config {
					config := anyServer(name)
					config.MaxVersion, config.NextProtos = version, []string{protocol}
					return config
				})
			})
		}
	}
}

// tlsSession is one connection with a test's own TLS settings, for requests to any host.
type tlsSession struct {
	t    *testing.T
	conn http.RoundTripper
	err  error
}

func openTLSSession(t *testing.T, s *harness.Sluice, config *tls.Config) tlsSession {
	t.Helper()
	if !slices.Contains(config.NextProtos, "h2") {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: wire.Patience}, "tcp", s.HTTPS, config)
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return tlsSession{t, oneConnection{conn, bufio.NewReader(conn)}, err}
	}
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, TLSHandshakeTimeout: wire.Patience, ResponseHeaderTimeout: wire.Patience}
	conn, err := transport.NewClientConn(t.Context(), "https", s.HTTPS)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return tlsSession{t, conn, err}
}

// oneConnection speaks HTTP/1.1. net/http gives a connection up if its own writer is 50 ms late.
type oneConnection struct {
	conn    *tls.Conn
	replies *bufio.Reader
}

func (c oneConnection) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := errors.Join(c.conn.SetDeadline(time.Now().Add(wire.Patience)), request.Write(c.conn)); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.replies, request)
	if err == nil {
		response.TLS = new(c.conn.ConnectionState())
	}
	return response, err
}

// tlsReply has the status 0 if the connection failed, which in TLS 1.3 a client may learn after its handshake.
type tlsReply struct {
	status  int
	header  http.Header
	resumed bool
}

func (c tlsSession) get(url string, fields ...string) tlsReply {
	c.t.Helper()
	if c.err != nil {
		return tlsReply{}
	}
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "https://"+url, nil)
	require.NoError(c.t, err)
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		request.Header.Add(name, value)
	}
	response, err := c.conn.RoundTrip(request)
	if err != nil {
		return tlsReply{}
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(c.t, err)
	return tlsReply{response.StatusCode, response.Header, response.TLS.DidResume}
}

func selfSignedHost(name string, lines ...string) string {
	return harness.Host(name, append(lines, "self_signed = true")...)
}

func TestTLSOptionsMinimumVersionHoldsOnEveryConnection(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, selfSignedHost("new.test", `min_tls_version = "1.3"`, "respond {}"), selfSignedHost("old.test", "respond {}"))
	overEachTLS(t, func(t *testing.T, base func(string) *tls.Config) {
		own, borrowed := 200, 200
		if base("").MaxVersion == tls.VersionTLS12 {
			own, borrowed = 0, 403
		}
		assert.Equal(t, own, openTLSSession(t, s, base("NEW.test")).get("new.test").status)
		other := openTLSSession(t, s, base("old.test"))
		assert.Equal(t, borrowed, other.get("new.test").status)
		assert.Equal(t, 200, other.get("old.test").status)
	})
}

func TestTLSOptionsHSTSIsOnEveryReplyOverHTTPS(t *testing.T) {
	t.Parallel()
	const field = "Strict-Transport-Security"
	own := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(field, "max-age=1") }))
	s := harness.Start(t, harness.Server(believeLoopback),
		selfSignedHost("app.test", "hsts {}", harness.Location("/own", own.HCL()), harness.Location("/down", harness.NewEndpoint(t, wire.HTTP1).HCL())),
		selfSignedHost("all.test", harness.Block("hsts", `max_age = "17520h"`, "include_subdomains = true", "preload = true"), "respond {}"),
		selfSignedHost("forget.test", `hsts { max_age = "0s" }`, "respond {}"),
		selfSignedHost("none.test", "respond {}"))
	for _, protocol := range []wire.Protocol{wire.HTTP1TLS, wire.HTTP2TLS} {
		client := s.Dial(t, protocol, "app.test")
		for target, status := range map[string]int{"/own": 200, "/down": 502, "/missing": 404} {
			reply := client.Get(target)
			assert.Equal(t, status, reply.Status)
			assert.Equal(t, "max-age=31536000", reply.Fields.Get(field), target)
		}
		for host, want := range map[string]string{"all.test": "max-age=63072000; includeSubDomains; preload", "forget.test": "max-age=0", "none.test": ""} {
			assert.Equal(t, want, client.Send(wire.Message{Host: host}).Reply().Fields.Get(field))
		}
	}
	assert.False(t, s.Get("app.test/own").Fields.Has(field), "RFC 6797 §7.2")
	assert.Equal(t, "max-age=31536000", s.Get("app.test/own", "X-Forwarded-Proto: https").Fields.Get(field))
}

func TestTLSOptionsMistakesAreRefused(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	assertMarkedMistakes(t, func(name string, lines ...string) string { return selfSignedHost(name, append(lines, "respond {}")...) }, map[string]string{
		`!min_tls_version = "1.1"`:                                  `"1.3"`,
		harness.Block("hsts", "!preload = true"):                    "include_subdomains",
		harness.Block("hsts", `!max_age = "-1h"`):                   "max_age",
		harness.Block("hsts", `!max_age = "100ms"`):                 "at least",
		"!client_auth {}":                                           "ca",
		harness.Block("client_auth", `!ca = "none.pem"`):            "none.pem",
		harness.Block("client_auth", "!"+harness.Set("ca", ca.Key)): "CERTIFICATE",
	})
	assertMarkedMistakes(t, harness.Host, map[string]string{
		"!min_tls_version = \"1.3\"\nrespond {}": "has no effect",
		"!hsts {}\nrespond {}":                   "has no effect",
		"!" + clientAuth(ca) + "respond {}":      "has no effect",
	})
	upstream := func(lines ...string) string {
		return harness.Block(`upstream "https://127.0.0.1:1"`, harness.Block("tls", lines...))
	}
	assertMarkedMistakes(t, harness.Site, map[string]string{
		upstream("!"+harness.Set("ca", ca.PEM), "insecure_skip_verify = true"): "has no effect",
		upstream("!" + harness.Set("pem", ca.PEM)):                             "needs its private key",
		upstream(`!server_name = "a b"`):                                       "must be a host name",
	})
}
