package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// handshakeError marks a failure of TLS, as against one of the network.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

var errNoHTTP2 = errors.New("the upstream does not offer HTTP/2")

func (e *endpoint) dialer(ctx context.Context, protocol string) wire.Dialer {
	return func(timeout time.Duration) (*wire.Conn, error) { return e.dial(ctx, protocol, timeout, nil) }
}

// dial connects for the protocol with that ALPN name, if any. Peer is whom a
// PROXY header names, or nil if the connection is no one client's.
func (e *endpoint) dial(ctx context.Context, protocol string, timeout time.Duration, peer *exchange.Peer) (*wire.Conn, error) {
	if e.tlsErr != nil {
		return nil, handshakeError{e.tlsErr}
	}
	deadline := time.Now().Add(timeout)
	socket, err := e.open(ctx, deadline)
	if err != nil {
		return nil, err
	}
	conn, err := wire.New(socket)
	if err != nil {
		return nil, err
	}
	switch e.proxyProtocol {
	case route.ProxyV1:
		err = conn.SendProxyHeader(1, peer)
	case route.ProxyV2:
		err = conn.SendProxyHeader(2, peer)
	}
	if err == nil && e.secure {
		stop := context.AfterFunc(ctx, conn.Abort)
		err = e.handshake(conn, protocol, max(time.Until(deadline), time.Millisecond))
		stop()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// ServiceDialer returns a socket that leads to a TCP service.
type ServiceDialer func(ctx context.Context, name string) (net.Conn, error)

var errNoRouter = errors.New("a TCP service can be reached only with a hub or a node block")

func (e *endpoint) open(ctx context.Context, deadline time.Time) (net.Conn, error) {
	switch {
	case e.service == "":
		return (&net.Dialer{Deadline: deadline, Control: e.guard}).DialContext(ctx, e.network, e.address)
	case e.tenant:
		return nil, route.CheckTenantUpstream(route.Upstream{Address: e.address})
	case e.services == nil:
		return nil, errNoRouter
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return e.services(ctx, e.service)
}

func (e *endpoint) handshake(conn *wire.Conn, protocol string, timeout time.Duration) error {
	config := e.tlsConfig.Clone()
	if protocol != "" {
		config.NextProtos = []string{protocol}
	}
	err := conn.StartTLS(tls.Client, config, timeout)
	if err == nil && protocol == "h2" && conn.TLS().NegotiatedProtocol != protocol {
		err = errNoHTTP2
	}
	if err != nil {
		return handshakeError{fmt.Errorf("TLS handshake: %w", err)}
	}
	return nil
}

// connect answers a TCP exchange with a connection of its own.
func (e *endpoint) connect(ex *exchange.Exchange) error {
	protocol := ""
	if ex.Peer.TLS != nil {
		protocol = ex.Peer.TLS.NegotiatedProtocol
	}
	conn, err := e.dial(ex.Context(), protocol, ex.Timeouts.Connect, ex.Peer)
	if err != nil {
		return cmp.Or[error](ex.Err(), &wire.UpstreamError{Stage: wire.Unreachable, Err: err})
	}
	ex.Hold(&tunnel{ex, conn})
	limit := wire.Limit{Wait: ex.Timeouts.Tunnel, Progress: &ex.Progress}
	conn.LimitReads(limit)
	conn.LimitWrites(limit)
	ex.Response.Status, ex.Response.Tunnel = http.StatusOK, conn
	return ex.OnCancel(conn)
}

type tunnel struct {
	ex   *exchange.Exchange
	conn *wire.Conn
}

// Release implements [exchange.Resource].
func (t *tunnel) Release() {
	_ = t.ex.OnCancel(nil)
	t.conn.Close()
}
