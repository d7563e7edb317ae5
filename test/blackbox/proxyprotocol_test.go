package blackbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	trustLoopbackHeaders = `proxy_protocol = ["127.0.0.1"]`
	proxyV1Header        = "PROXY TCP4 192.0.2.7 198.51.100.1 4000 443\r\n"
	proxyV2Signature     = "\r\n\r\n\x00\r\nQUIT\n"
	proxyV2Local         = proxyV2Signature + "\x20\x00\x00\x00"
)

// proxyV2Header has the addresses of proxyV1Header, and any padding in a TLV of the type NOOP.
func proxyV2Header(padding string) string {
	sized := func(s string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(s)))) + s }
	body := "\xc0\x00\x02\x07\xc6\x33\x64\x01\x0f\xa0\x01\xbb"
	if padding != "" {
		body += "\x04" + sized(padding)
	}
	return proxyV2Signature + "\x21\x11" + sized(body)
}

func clientEcho(t *testing.T) string {
	t.Helper()
	return harness.Location("/", harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Forwarded-For"))
	})).HCL())
}

// getBehindHeader returns the body of a reply, on a connection whose first write pieces has rewritten.
func getBehindHeader(t *testing.T, s *harness.Sluice, protocol wire.Protocol, host string, pieces func([]byte) [][]byte) string {
	t.Helper()
	conn := &firstWrite{dialTCP(t, s.Address(protocol)), pieces}
	transport := &http.Transport{
		Protocols: new(http.Protocols), TLSClientConfig: anyServer(host),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	transport.Protocols.SetHTTP1(!protocol.HTTP2())
	transport.Protocols.SetHTTP2(protocol == wire.HTTP2TLS)
	transport.Protocols.SetUnencryptedHTTP2(protocol == wire.H2C)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme(protocol)+"://"+host, nil)
	require.NoError(t, err)
	request.Header.Set("X-Forwarded-For", "203.0.113.9")
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func TestProxyProtocolNamesTheClientOfHTTP(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(trustLoopbackHeaders, believeLoopback), harness.Host("app.test", clientEcho(t)))
	const direct = "203.0.113.9, 127.0.0.1" // only the peer itself is a trusted proxy
	for _, protocol := range harness.ClientProtocols() {
		for header, want := range map[string]string{
			proxyV1Header: "192.0.2.7", proxyV2Header(""): "192.0.2.7", proxyV2Header(noise(4081)): "192.0.2.7",
			"PROXY TCP6 2001:db8::7 2001:db8::1 4000 443\r\n": "2001:db8::7",
			"": direct, "PROXY UNKNOWN\r\n": direct, proxyV2Local: direct,
		} {
			together := func(first []byte) [][]byte { return [][]byte{append([]byte(header), first...)} }
			apart := func(first []byte) [][]byte {
				return append(slices.Collect(slices.Chunk([]byte(header), 3+len(header)/8)), first[:1], first[1:])
			}
			assert.Equal(t, want, getBehindHeader(t, s, protocol, "app.test", together), "%v %.40q", protocol, header)
			assert.Equal(t, want, getBehindHeader(t, s, protocol, "app.test", apart), "%v %.40q", protocol, header)
		}
	}
}

func TestProxyProtocolNamesTheAddressThatWasReached(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(trustLoopbackHeaders), selfSignedHost("198.51.100.1", "respond {}"))
	conn := dialTCP(t, s.HTTPS)
	conn.put(proxyV1Header)
	_, state := secureTCP(t, conn, anyServer(""))
	assert.NoError(t, state.PeerCertificates[0].VerifyHostname("198.51.100.1"))
}

func TestProxyProtocolToThePortOfHTTPSSparesTheRedirect(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(trustLoopbackHeaders), selfSignedHost("app.test", harness.Respond("served")))
	for header, want := range map[string]string{proxyV1Header: "served", strings.Replace(proxyV1Header, " 443", " 80", 1): "", "": ""} {
		first := func(request []byte) [][]byte { return [][]byte{[]byte(header), request} }
		assert.Equal(t, want, getBehindHeader(t, s, wire.HTTP1, "app.test", first), header)
	}
}

func TestProxyProtocolOnATCPPort(t *testing.T) {
	t.Parallel()
	origin, address := newTCPOrigin(t, wire.HTTP1), harness.ReserveAddress(t)
	harness.Start(t, harness.Server(trustLoopbackHeaders),
		tcpForward("db", address, `ip_filter { deny = ["192.0.2.66"] }`, tcpUpstream(origin.Endpoint)))
	for _, header := range []string{
		"PROXY TCP4 192.0.2.66 198.51.100.1 4000 443\r\n",
		"PROXY TCP4 192.0.2.7 198.51.100.1 4000\r\n",
		"PROXY TCP4 192.0.2.7 198.51.100.1 65536 443\r\n",
		"PROXY TCP4 2001:db8::7 198.51.100.1 4000 443\r\n",
		"PROXY TCP4 192.0.2.7 198.51.100.1 4000 443\n",
		"PROXY " + strings.Repeat("x", 200),
		proxyV2Signature + "\x31\x11\x00\x00",
		proxyV2Signature + "\x21\x11\x00\x04abcd",
		proxyV2Signature + "\x21\x11\x10\x01",
	} {
		conn := dialTCP(t, address)
		conn.put(header)
		_, err := conn.Read(make([]byte, 1))
		require.True(t, errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET), "%q: %v", header, err)
	}
	// The upstream speaks first, also to a peer that sends no header.
	for _, header := range []string{proxyV1Header, proxyV2Header(""), ""} {
		near := dialTCP(t, address)
		near.put(header)
		converse(near, origin.next(t))
	}
	for _, header := range []string{proxyV1Header, ""} {
		dialTCP(t, address).put(header + "PROXIMITY")
		origin.next(t).expect("PROXIMITY")
	}
}

func TestProxyProtocolMeansNothingFromOthers(t *testing.T) {
	t.Parallel()
	origin, address := newTCPOrigin(t, wire.HTTP1), harness.ReserveAddress(t)
	s := harness.Start(t, harness.Server(`proxy_protocol = ["192.0.2.0/24"]`), harness.Site("app.test", "respond {}"),
		tcpForward("db", address, `ip_filter { allow = ["127.0.0.1"] }`, tcpUpstream(origin.Endpoint)))
	for _, header := range []string{proxyV1Header, proxyV2Header("")} {
		conn := dialTCP(t, s.HTTP)
		conn.put(header + "GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
		conn.expect("HTTP/1.1 400")
		dialTCP(t, address).put(header)
		origin.next(t).expect(header)
	}
}

func TestProxyProtocolIsSentToUpstreams(t *testing.T) {
	t.Parallel()
	origin, v1, v2 := newTCPOrigin(t, wire.HTTP1), harness.ReserveAddress(t), harness.ReserveAddress(t)
	checkedV1, checkedV2 := newTCPOrigin(t, wire.HTTP1), newTCPOrigin(t, wire.HTTP1)
	const sendV1, sendV2 = `proxy_protocol = "v1"`, `proxy_protocol = "v2"`
	harness.Start(t, harness.Server(trustLoopbackHeaders),
		tcpForward("v1", v1, tcpUpstream(origin.Endpoint, sendV1)), tcpForward("v2", v2, tcpUpstream(origin.Endpoint, sendV2)),
		tcpForward("checked", "127.0.0.1:0", "health_check {}", tcpUpstream(checkedV1.Endpoint, sendV1), tcpUpstream(checkedV2.Endpoint, sendV2)))
	assert.Equal(t, "PROXY UNKNOWN\r\n", checkedV1.next(t).rest())
	assert.Equal(t, proxyV2Local, checkedV2.next(t).rest())

	const six = "PROXY TCP6 2001:db8::7 2001:db8::1 4000 443\r\n"
	const mixed = "PROXY TCP6 ::ffff:192.0.2.7 2001:db8::1 4000 443\r\n"
	for _, c := range []struct{ address, in, out string }{
		{v1, proxyV2Header("x"), proxyV1Header}, {v2, proxyV1Header, proxyV2Header("")}, {v1, six, six}, {v1, mixed, mixed},
	} {
		dialTCP(t, c.address).put(c.in + "data")
		origin.next(t).expect(c.out + "data")
	}
	near := dialTCP(t, v1)
	near.put("data")
	origin.next(t).expect(fmt.Sprintf("PROXY TCP4 127.0.0.1 127.0.0.1 %d %d\r\ndata", near.LocalAddr().(*net.TCPAddr).Port, near.RemoteAddr().(*net.TCPAddr).Port))
}

func TestProxyProtocolMistakesAreRefused(t *testing.T) {
	t.Parallel()
	upstream := func(version string) string {
		return harness.Block(`upstream "127.0.0.1:1"`, "!"+harness.Set("proxy_protocol", version))
	}
	assertMarkedMistakes(t, func(_ string, lines ...string) string { return lines[0] }, map[string]string{
		harness.Server(`!proxy_protocol = ["balancer"]`): "balancer",
		harness.Site("app.test", upstream("v2")):         "carries the requests of many",
		tcpForward("db", ":0", upstream("v3")):           `"v2"`,
	})
}
