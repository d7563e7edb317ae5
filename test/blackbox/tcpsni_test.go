package blackbox

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

func passthroughHost(name string, lines ...string) string {
	return harness.Host(name, harness.Block("tcp", append(lines, "passthrough = true")...))
}

// secureTCP makes a handshake over conn.
func secureTCP(t *testing.T, conn net.Conn, config *tls.Config) (tcpEnd, tls.ConnectionState) {
	t.Helper()
	secured := tls.Client(conn, config)
	require.NoError(t, secured.HandshakeContext(t.Context()))
	return tcpEnd{secured, t}, secured.ConnectionState()
}

// firstWrite sends a connection's first bytes, such as a ClientHello, in its own way.
type firstWrite struct {
	net.Conn

	pieces func(first []byte) [][]byte
}

func (c *firstWrite) Write(p []byte) (int, error) {
	if c.pieces == nil {
		return c.Conn.Write(p)
	}
	for _, piece := range c.pieces(p) {
		if _, err := c.Conn.Write(piece); err != nil {
			return 0, err
		}
		time.Sleep(time.Millisecond) // so that each tends to be read by itself
	}
	c.pieces = nil
	return len(p), nil
}

// fragmentHello spreads a record over many (RFC 8446 §5.1), and those over segments with other bounds.
func fragmentHello(record []byte) [][]byte {
	var records []byte
	for fragment := range slices.Chunk(record[5:], 3) {
		records = append(append(append(records, record[:3]...), 0, byte(len(fragment))), fragment...)
	}
	return append([][]byte{records[:1]}, slices.Collect(slices.Chunk(records[1:], 37))...)
}

func TestTCPByNameSharesAPortWithHTTPS(t *testing.T) {
	t.Parallel()
	vault, redis := newTCPOrigin(t, wire.HTTP1TLS), newTCPOrigin(t, wire.HTTP1)
	s := harness.Start(t,
		passthroughHost("*.vault.test", fmt.Sprintf("upstream %q {}", vault.Address)),
		selfSignedHost("redis.test", harness.Block("tcp", `alpn = ["redis"]`, tcpUpstream(redis.Endpoint))),
		selfSignedHost("web.vault.test", harness.Respond("web")))
	for _, pieces := range []func([]byte) [][]byte{nil, fragmentHello} {
		dial := func(name string, protocols ...string) (tcpEnd, tls.ConnectionState) {
			config := anyServer(name)
			config.NextProtos = protocols
			return secureTCP(t, &firstWrite{dialTCP(t, s.HTTPS), pieces}, config)
		}
		near, state := dial("A.vault.test", "h2")
		assert.Equal(t, vault.TLS.Certificates[0].Leaf, state.PeerCertificates[0])
		assert.Equal(t, "h2", state.NegotiatedProtocol)
		exchangeBulk(near, vault.next(t), 1<<20)

		near, state = dial("redis.test", "h2", "redis")
		assert.Equal(t, []string{"redis.test"}, state.PeerCertificates[0].DNSNames)
		assert.Equal(t, "redis", state.NegotiatedProtocol)
		far := redis.next(t)
		converse(near, far)
		exchangeBulk(near, far, 1<<20)

		near, _ = dial("web.vault.test")
		near.put("GET / HTTP/1.1\r\nHost: web.vault.test\r\n\r\n")
		near.expect("HTTP/1.1 200")
	}
}

func TestTCPByNamePassesOnWhatFollowsTheHello(t *testing.T) {
	t.Parallel()
	origin := newTCPOrigin(t, wire.HTTP1)
	s := harness.Start(t, harness.Server(trustLoopbackHeaders), passthroughHost("vault.test", tcpUpstream(origin.Endpoint)))
	near, far := net.Pipe()
	var greeting sync.WaitGroup
	greeting.Go(func() { _ = tls.Client(near, anyServer("vault.test")).HandshakeContext(t.Context()) })
	hello := make([]byte, 1<<14)
	n, err := far.Read(hello)
	require.NoError(t, errors.Join(err, far.Close()))
	greeting.Wait()

	sent := string(hello[:n]) + noise(40<<10)
	for _, header := range []string{"", proxyV1Header, proxyV2Header(noise(4081))} {
		client := dialTCP(t, s.HTTPS)
		client.put(header + sent)
		require.NoError(t, client.closeWrite())
		assertSame(t, sent, origin.next(t).rest())
	}
}

func TestTCPByNameSendsARequestOnAnotherNamesConnectionAway(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, passthroughHost("vault.app.test", tcpUpstream(harness.NewEndpoint(t, wire.HTTP1))),
		harness.Host("vault.app.test", harness.Respond("plain")), selfSignedHost("*.app.test", harness.Respond("web")))
	for _, protocol := range []wire.Protocol{wire.HTTP1TLS, wire.HTTP2TLS} {
		client := s.Dial(t, protocol, "www.app.test")
		assertOwnReply(t, 421, client.Send(wire.Message{Host: "vault.app.test"}).Reply())
		assert.Equal(t, "web", client.Get("/").Body)
	}
	assert.Equal(t, "plain", s.Get("vault.app.test/").Body)
}

func TestTCPByNameKeepsTheHostsTLSOptions(t *testing.T) {
	t.Parallel()
	ca, origin := testca.New(t), newTCPOrigin(t, wire.HTTP1)
	s := harness.Start(t, selfSignedHost("open.test", "respond {}"),
		selfSignedHost("db.test", `min_tls_version = "1.3"`, clientAuth(ca), harness.Block("tcp", tcpUpstream(origin.Endpoint))))
	old := presenting(anyServer("db.test"), ca.Issue("member"))
	old.MaxVersion = tls.VersionTLS12
	resuming := anyServer("open.test")
	resuming.ClientSessionCache = new(oneTicket)
	require.Equal(t, 200, openTLSSession(t, s, resuming).get("open.test").status)
	resuming = resuming.Clone()
	resuming.ServerName = "db.test"
	for _, config := range []*tls.Config{anyServer("db.test"), presenting(anyServer("db.test"), testca.New(t).Issue("guest")), old, resuming} {
		_, err := tls.Client(dialTCP(t, s.HTTPS), config).Read(make([]byte, 1))
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	}
	near, _ := secureTCP(t, dialTCP(t, s.HTTPS), presenting(anyServer("db.test"), ca.Issue("member")))
	converse(near, origin.next(t)) // and so no other connection came first
}

func TestTCPByNameMistakesAreRefused(t *testing.T) {
	t.Parallel()
	tcp := func(lines ...string) string {
		return harness.Block("tcp", append(lines, `upstream "127.0.0.1:1" {}`)...)
	}
	const signed, through = "self_signed = true\n", "passthrough = true"
	assertMarkedMistakes(t, harness.Host, map[string]string{
		"!" + tcp():                                     "give the host a certificate",
		signed + tcp("!"+through):                       "certificate unused",
		signed + tcp(`!alpn = [""]`):                    "1 to 255 bytes",
		signed + tcp(`!listen = ":1"`):                  "listen",
		signed + tcp() + "!" + tcp():                    "tcp",
		signed + tcp() + "!hsts {}":                     "has no effect",
		signed + tcp() + "!location \"/\" {}":           "has no effect",
		signed + tcp() + "!ip_filter {}":                "move ip_filter",
		tcp(through, `!alpn = ["h2"]`):                  "has no effect",
		tcp(through) + "!tls = false":                   "remove tls",
		tcp(through) + `!min_tls_version = "1.3"`:       "has no effect",
		"!" + tcp(through, healthCheck(`path = "/up"`)): "plain HTTP",
	})
}
