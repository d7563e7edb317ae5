package http1_test

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/http2"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const panicPatience = 15 * time.Second

// faultyBody panics on whichever goroutine uploads it.
type faultyBody struct{ ready bool }

func (b faultyBody) Ready() bool         { return b.ready }
func (faultyBody) Next() ([]byte, error) { panic("a fault") }

// faultyClient panics at an interim reply.
type faultyClient struct{ exchange.Client }

func (faultyClient) Inform(int, *exchange.Header) error { panic("a fault") }

// faultyTunnel panics in one direction of a relay, while the other waits.
type faultyTunnel struct {
	onReceive bool
	reset     chan struct{}
	once      sync.Once
}

func (f *faultyTunnel) Receive() ([]byte, error) {
	if f.onReceive {
		panic("a fault")
	}
	<-f.reset
	return nil, net.ErrClosed
}

func (*faultyTunnel) Send([]byte) error { panic("a fault") }
func (*faultyTunnel) CloseWrite() error { return nil }
func (f *faultyTunnel) Reset()          { f.once.Do(func() { close(f.reset) }) }

type handlerServer struct{ exchange.HandlerFunc }

func (handlerServer) Finished(*exchange.Exchange)          {}
func (handlerServer) Timeouts() (head, idle time.Duration) { return panicPatience, panicPatience }
func (handlerServer) Draining() bool                       { return false }
func (handlerServer) Leaving() bool                        { return false }

func connected(t *testing.T) (net.Conn, *wire.Conn) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	socket, err := listener.Accept()
	require.NoError(t, err)
	conn, err := wire.New(socket)
	require.NoError(t, err)
	t.Cleanup(conn.Abort)
	return client, conn
}

// converse sends text to a server connection that runs h, and returns the reply and the log once that has ended.
func converse(t *testing.T, h exchange.HandlerFunc, text string) (reply, log string) {
	t.Helper()
	client, conn := connected(t)
	var logged strings.Builder
	peer := conn.Peer()
	peer.Log = slog.New(slog.NewTextHandler(&logged, nil))
	var serving sync.WaitGroup
	serving.Go(func() {
		defer conn.Close()
		assert.NoError(t, http1.NewServerConn(handlerServer{h}, conn, peer).Serve())
	})
	require.NoError(t, client.SetDeadline(time.Now().Add(panicPatience)))
	_, err := io.WriteString(client, text)
	require.NoError(t, err)
	received, err := io.ReadAll(client)
	require.False(t, wire.IsTimeout(err), "the connection stayed open")
	client.Close()
	serving.Wait()
	return string(received), logged.String()
}

func TestPanicTowardAnUpstreamEndsOnlyItsRequest(t *testing.T) {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			_, _ = io.WriteString(w, "served")
		}
	}))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetHTTP1(true)
	origin.Config.Protocols.SetUnencryptedHTTP2(true)
	origin.Start()
	defer origin.Close()
	dial := func(timeout time.Duration) (*wire.Conn, error) {
		socket, err := (&net.Dialer{Timeout: timeout}).DialContext(t.Context(), "tcp", origin.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		return wire.New(socket)
	}
	one, two := http1.NewClient(dial, "a"), http2.NewClient(dial, "http", "a")
	defer one.Close()
	defer two.Close()

	for protocol, upstream := range map[string]exchange.Handler{"HTTP1": one, "HTTP2": two} {
		forward := func(ex *exchange.Exchange) error {
			ex.Timeouts = exchange.Timeouts{Connect: panicPatience, Response: panicPatience, Idle: time.Hour}
			return upstream.Handle(ex)
		}
		for name, spoil := range map[string]func(*exchange.Exchange){
			"body at hand":  func(ex *exchange.Exchange) { ex.Request.Body = faultyBody{ready: true} },
			"upload":        func(ex *exchange.Exchange) { ex.Request.Body = faultyBody{} },
			"interim reply": func(ex *exchange.Exchange) { ex.Client = faultyClient{ex.Client} },
		} {
			t.Run(protocol+" "+name, func(t *testing.T) {
				reply, log := converse(t, func(ex *exchange.Exchange) error {
					spoil(ex)
					return forward(ex)
				}, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\n")
				assert.Contains(t, reply, "HTTP/1.1 500 ")
				assert.Contains(t, log, "a fault")

				reply, log = converse(t, forward, "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
				assert.Contains(t, reply, "served")
				assert.Empty(t, log)
			})
		}
	}
}

func TestPanicInEitherDirectionOfARelayEndsBoth(t *testing.T) {
	for onReceive, sent := range map[bool]string{true: "", false: "ping"} {
		_, log := converse(t, func(ex *exchange.Exchange) error {
			ex.Response.Status, ex.Response.Upgrade = http.StatusSwitchingProtocols, ex.Request.Upgrade
			ex.Response.Tunnel = &faultyTunnel{onReceive: onReceive, reset: make(chan struct{})}
			return nil
		}, "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"+sent)
		assert.Contains(t, log, "a fault")
	}
}

type faultyAborter struct{ called chan struct{} }

func (a faultyAborter) Abort() {
	close(a.called)
	panic("a fault")
}

func TestPanicInTheWatchForADepartedClientIsContained(t *testing.T) {
	client, conn := connected(t)
	_, err := io.WriteString(client, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	require.NoError(t, err)
	require.NoError(t, client.Close())

	lines := make(chan string, 1)
	peer := conn.Peer()
	peer.Log = slog.New(slog.NewTextHandler(lineWriter(lines), nil))
	require.NoError(t, http1.NewServerConn(handlerServer{func(ex *exchange.Exchange) error {
		aborter := faultyAborter{make(chan struct{})}
		assert.NoError(t, ex.OnCancel(aborter))
		<-aborter.called
		return ex.OnCancel(nil)
	}}, conn, peer).Serve())
	assert.Contains(t, <-lines, "a fault")
}

type lineWriter chan string

func (w lineWriter) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}
