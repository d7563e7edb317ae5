package blackbox

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func upgradeFields() wire.Fields {
	return wire.Fields{"Connection: keep-alive, Upgrade", "Upgrade: custom/1"}
}

// openTunnel upgrades the client's connection, and returns both its ends.
func openTunnel(t *testing.T, client *wire.Client, origin *wire.Origin) (near, far *wire.Conn) {
	t.Helper()
	call := client.Send(wire.Message{Fields: upgradeFields()})
	up := origin.Next()
	require.Equal(t, "HTTP/1.1", up.Got.Version)
	assert.Equal(t, "custom/1", up.Got.Fields.Get("Upgrade"))
	assert.Contains(t, strings.ToLower(up.Got.Fields.Get("Connection")), "upgrade")

	// The first bytes share a packet with the head.
	up.Conn.Put("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: custom/1\r\nX-Kept: 1\r\n\r\nhello")
	head := call.Head()
	require.Equal(t, 101, head.Status)
	assert.Equal(t, "custom/1", head.Fields.Get("Upgrade"))
	assert.Equal(t, "upgrade", strings.ToLower(head.Fields.Get("Connection")))
	assert.True(t, head.Fields.Has("X-Kept"))
	client.Conn.Expect("hello")
	t.Cleanup(up.Conn.Hangup)
	return client.Conn, up.Conn
}

// expectRelay sends something that is no HTTP in each direction.
func expectRelay(near, far *wire.Conn) {
	near.Put("\x00ping\n")
	far.Expect("\x00ping\n")
	far.Put("\xffpong\r")
	near.Expect("\xffpong\r")
}

func TestHalfClosePassesThroughATunnel(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, clientFirst := range []bool{true, false} {
			first, second := openTunnel(t, p.Redial(), p.Origin)
			expectRelay(first, second)
			if !clientFirst {
				first, second = second, first
			}
			first.Put("last words")
			first.CloseWrite()
			second.Expect("last words")
			second.ExpectClosed()

			second.Put("still open")
			first.Expect("still open")
			second.CloseWrite()
			first.ExpectClosed()
		}
	})
}

func TestBytesSentAheadOfAnUpgradeWaitForIt(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		p.Client.Conn.Put("GET / HTTP/1.1\r\nHost: " + p.Host + "\r\nConnection: upgrade\r\nUpgrade: custom/1\r\n\r\neager")
		up := p.Origin.Next()
		up.Send(wire.Message{Status: 101, Fields: upgradeFields()})
		up.Conn.Expect("eager")
		assert.Equal(t, 101, p.Client.Conn.Await("GET").Head().Status)
	})
}

func TestRefusedUpgradeOpensNoTunnel(t *testing.T) {
	t.Parallel()
	guard := harness.Location("/admin", harness.Block("respond", "status = 403"))
	harness.Pairs{Clients: http1Clients(), Host: guard}.Run(t, func(t *testing.T, p *harness.Pair) {
		_, reply := p.Exchange(wire.Message{Fields: upgradeFields()}, wire.Message{Status: 426, Body: "not that one"})
		assert.Equal(t, 426, reply.Status)
		assert.Equal(t, "not that one", reply.Body)
		assert.Equal(t, 403, p.Client.Get("/admin").Status)
		p.Probe()
	})
}

// A tunnel that speaks HTTP/2 would carry requests past every location.
func TestUpgradeToH2CIsIgnored(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, offer := range []string{"h2c", "H2C", "custom/1, h2c"} {
			request, reply := p.Exchange(wire.Message{Fields: wire.Fields{
				"Connection: Upgrade, HTTP2-Settings", "Upgrade: " + offer, "HTTP2-Settings: AAMAAABk",
			}}, ok("plain"))
			assert.NotContains(t, strings.ToLower(request.Fields.Get("Upgrade")), "h2c")
			assert.False(t, request.Fields.Has("HTTP2-Settings"))
			assert.Equal(t, "plain", reply.Body)
		}
	})
}

func TestTunnelOutlivesItsRoute(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", endpoint.HCL()))
	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)

	s.Reconfigure(harness.Site("app.test", harness.Serve(t, wire.HTTP1, harness.Named("new")).HCL()))
	require.Equal(t, "new", s.Get("app.test/").Body)
	expectRelay(near, far)

	s.Reconfigure(harness.Site("other.test", harness.Respond("other")))
	require.Equal(t, 404, s.Get("app.test/").Status)
	expectRelay(near, far)
}

func TestTunnelHasATimeoutOfItsOwn(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	const limit = 1500 * time.Millisecond
	s := harness.Start(t, harness.Site("app.test", endpoint.HCL(),
		harness.Block("timeouts", `idle = "20ms"`, harness.Set("tunnel", limit.String()))))
	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)

	// Traffic in one direction keeps both open.
	for start := time.Now(); time.Since(start) < limit*3/2; time.Sleep(100 * time.Millisecond) {
		far.Put(".")
		near.Expect(".")
	}
	expectRelay(near, far)
	near.ExpectClosed()
	far.ExpectClosed()
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"echo"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for {
		kind, data, err := conn.Read(r.Context())
		if string(data) == "close" {
			_ = conn.Close(4000, "as asked")
		}
		if err != nil || conn.Write(r.Context(), kind, data) != nil {
			return
		}
	}
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	var sites []string
	for i, upstream := range harness.UpstreamProtocols() {
		sites = append(sites, harness.Site(fmt.Sprintf("ws-%d.test", i), harness.Serve(t, upstream, http.HandlerFunc(echoWebSocket)).HCL()))
	}
	s := harness.Start(t, sites...)
	for _, client := range http1Clients() {
		for i, upstream := range harness.UpstreamProtocols() {
			t.Run(fmt.Sprintf("%v_to_%v", client, upstream), func(t *testing.T) {
				t.Parallel()
				ctx, cancel := context.WithTimeout(t.Context(), wire.Patience)
				defer cancel()
				host := fmt.Sprintf("ws-%d.test", i)
				conn, _, err := websocket.Dial(ctx, scheme(client)+"://"+s.Address(client), &websocket.DialOptions{ //nolint:bodyclose // the WebSocket owns it
					Host: host, Subprotocols: []string{"other", "echo"},
					HTTPHeader: http.Header{"Origin": {scheme(client) + "://" + host}},
					HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}},
				})
				require.NoError(t, err)
				defer func() { _ = conn.CloseNow() }()
				conn.SetReadLimit(-1)
				assert.Equal(t, "echo", conn.Subprotocol())

				for kind, message := range map[websocket.MessageType]string{websocket.MessageText: "héllo", websocket.MessageBinary: noise(300 << 10)} {
					require.NoError(t, conn.Write(ctx, kind, []byte(message)))
					echoedKind, echoed, err := conn.Read(ctx)
					require.NoError(t, err)
					assert.Equal(t, kind, echoedKind)
					assertSame(t, message, string(echoed))
				}

				require.NoError(t, conn.Write(ctx, websocket.MessageText, []byte("close")))
				_, _, err = conn.Read(ctx)
				assert.Equal(t, websocket.StatusCode(4000), websocket.CloseStatus(err), "%v", err)
			})
		}
	}
}
