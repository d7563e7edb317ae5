package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/http2"
	"github.com/sluice/sluice/proxy/internal/wire"
	"github.com/sluice/sluice/tls/certs"
)

// endpointKey holds all that makes two connections interchangeable. The TLS
// identity is part of it, so a connection verified one way never serves another.
type endpointKey struct {
	network, address string
	authority        string // the upstream as it was written, before resolving
	protocol         route.Protocol
	secure           bool
	tls              route.UpstreamTLS
}

func newEndpointKey(upstream route.Upstream, address string) endpointKey {
	key := endpointKey{network: "tcp", address: address, authority: upstream.Address, protocol: upstream.Protocol}
	if upstream.Unix {
		key.network, key.authority = "unix", "localhost:80"
	}
	if upstream.TLS != nil {
		key.secure, key.tls = true, *upstream.TLS
	}
	return key
}

// endpoint is one address that requests can be sent to.
type endpoint struct {
	endpointKey
	hash      uint64 // the same in every replica, so that they agree on where a key goes
	tlsConfig *tls.Config
	tlsErr    error
	transport transport
	users     int // guarded by the registry's mutex
}

func newEndpoint(key endpointKey) *endpoint {
	e := &endpoint{endpointKey: key, hash: xxhash.Sum64String(key.address)}
	if key.secure {
		host, _, _ := net.SplitHostPort(key.authority)
		key.tls.ServerName = cmp.Or(key.tls.ServerName, strings.TrimSuffix(host, "."))
		if e.tlsConfig, e.tlsErr = certs.ClientConfig(key.tls); e.tlsErr == nil {
			e.tlsConfig.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		}
	}
	e.transport = e.newTransport(context.Background())
	return e
}

// transport is a set of connections to an endpoint, in both protocols.
type transport struct {
	endpoint *endpoint
	http1    *http1.Client
	http2    *http2.Client
}

func (e *endpoint) newTransport(ctx context.Context) transport {
	scheme := "http"
	if e.secure {
		scheme = "https"
	}
	return transport{
		endpoint: e,
		http1:    http1.NewClient(e.dialer(ctx, "http/1.1"), e.authority),
		http2:    http2.NewClient(e.dialer(ctx, "h2"), scheme, e.authority),
	}
}

// Handle implements [exchange.Handler]. An upgrade exists only in HTTP/1.1.
func (t *transport) Handle(ex *exchange.Exchange) error {
	e := t.endpoint
	if ex.Request.Upgrade == nil && (e.protocol == route.HTTP2 || e.protocol == "" && e.secure && ex.Request.IsGRPC()) {
		return t.http2.Handle(ex)
	}
	return t.http1.Handle(ex)
}

func (t *transport) close() {
	t.http1.Close()
	t.http2.Close()
}

// handshakeError marks a failure of TLS, as against one of the network.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

var errNoHTTP2 = errors.New("the upstream does not offer HTTP/2")

// dialer connects for the protocol with that ALPN name, if any.
func (e *endpoint) dialer(ctx context.Context, protocol string) wire.Dialer {
	return func(timeout time.Duration) (*wire.Conn, error) {
		if e.tlsErr != nil {
			return nil, handshakeError{e.tlsErr}
		}
		dialer := net.Dialer{Deadline: time.Now().Add(timeout)}
		socket, err := dialer.DialContext(ctx, e.network, e.address)
		if err != nil {
			return nil, err
		}
		conn, err := wire.New(socket)
		if err != nil || !e.secure {
			return conn, err
		}
		config := e.tlsConfig.Clone()
		if protocol != "" {
			config.NextProtos = []string{protocol}
		}
		err = conn.StartTLS(tls.Client, config, max(time.Until(dialer.Deadline), time.Millisecond))
		if err == nil && protocol == "h2" && conn.TLS().NegotiatedProtocol != protocol {
			err = errNoHTTP2
		}
		if err != nil {
			conn.Close()
			return nil, handshakeError{fmt.Errorf("TLS handshake: %w", err)}
		}
		return conn, nil
	}
}
