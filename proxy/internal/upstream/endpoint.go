package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"unique"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/http2"
	"github.com/sluice/sluice/tls/certs"
)

// endpointKey holds all that makes two connections interchangeable. The TLS
// identity is part of it, so a connection verified one way never serves another.
type endpointKey struct {
	network, address string
	authority        string // the upstream as it was written, before resolving
	service          string // the name of a TCP service, which is reached through a tunnel
	protocol         route.Protocol
	proxyProtocol    route.ProxyProtocol
	secure           bool
	tls              unique.Handle[route.UpstreamTLS]
	tenant           bool // keeps a tenant off the connections that no guard has seen
}

func newEndpointKey(upstream route.Upstream, address string) endpointKey {
	key := endpointKey{network: "tcp", address: address, authority: upstream.Address, protocol: upstream.Protocol, proxyProtocol: upstream.ProxyProtocol, tenant: upstream.Tenant}
	if upstream.Unix {
		key.network, key.authority = "unix", "localhost:80"
	} else if name := upstream.Service(); name != "" {
		key.service, key.authority = name, name+":80"
	}
	if upstream.TLS != nil {
		key.secure, key.tls = true, unique.Make(*upstream.TLS)
	}
	return key
}

// endpoint is one address that requests can be sent to.
type endpoint struct {
	endpointKey
	hash      uint64 // the same in every replica, so that they agree on where a key goes
	tlsConfig *tls.Config
	tlsErr    error
	guard     Guard
	services  ServiceDialer
	transport transport
	users     int // guarded by the registry's mutex
}

func newEndpoint(key endpointKey, guard Guard, services ServiceDialer) *endpoint {
	e := &endpoint{endpointKey: key, guard: guard, services: services, hash: xxhash.Sum64String(key.address)}
	if key.secure {
		host, _, _ := net.SplitHostPort(key.authority)
		settings := key.tls.Value()
		settings.ServerName = cmp.Or(settings.ServerName, strings.TrimSuffix(host, "."))
		if e.tlsConfig, e.tlsErr = certs.ClientConfig(settings); e.tlsErr == nil {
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
	if ex.Request.Proto == exchange.ProtoTCP {
		return e.connect(ex)
	}
	if ex.Request.Upgrade == nil && (e.protocol == route.HTTP2 || e.protocol == "" && e.secure && ex.Request.IsGRPC()) {
		return t.http2.Handle(ex)
	}
	return t.http1.Handle(ex)
}

func (t *transport) close() {
	t.http1.Close()
	t.http2.Close()
}
