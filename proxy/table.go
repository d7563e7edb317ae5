package proxy

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
	"github.com/sluice/sluice/tls/certs"
)

var (
	errNoRoute  = &exchange.Error{Status: http.StatusNotFound, Type: "destination_not_found", Message: "no route matches this host and path"}
	errStarting = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "destination_unavailable", Message: "the routes are still loading"}
	errTCPHost  = exchange.Refuse(http.StatusMisdirectedRequest, "this host takes only connections that were opened for its name: open a new one")
	errNoHost   = exchange.BadRequest("Host is needed to redirect to HTTPS")
)

// table is the part of a snapshot that one address serves.
type table struct {
	// hosts finds a request's host by its Host, and serverNames a handshake's by its SNI.
	hosts, serverNames router.Hosts[host]
	// tcp takes every connection of a raw TCP listener.
	tcp *host
	// These spare most listeners the work for features that none of their hosts uses.
	tcpNames, passthroughNames, clientAuthNames int

	fallback  *certs.Lazy
	issuer    Issuer // nil without automatic certificates
	server    *route.Server
	httpsPort string // with its colon, or empty for 443
	synced    *atomic.Bool
}

func (t *table) certificate(serverName string) (*tls.Certificate, error) {
	h := t.serverNames.Find([]byte(serverName))
	if h == nil || h.certificate == nil {
		return t.fallback.Get()
	}
	if issued := t.issued(h, serverName); issued != nil {
		return issued, nil
	}
	return h.certificate.get()
}

func (t *table) takesProxyHeaderFrom(peer netip.Addr) bool {
	return t.server.ProxyProtocol.Contains(peer) || t.tcp != nil && t.tcp.spec.TCP.ProxyProtocol.Contains(peer)
}

// Handle implements [exchange.Handler].
func (t *table) Handle(ex *exchange.Exchange) error {
	forward(ex, t.server.TrustedProxies, t.server.ClientIPHeader)
	if t.issuer != nil && t.answerChallenge(ex) {
		return nil
	}
	h := t.hosts.Find(ex.Request.Hostname)
	switch {
	case t.tcpNames > 0 && t.serverNames.Find(ex.Request.Hostname).forwardsTCP():
		// A browser reuses a connection for every name that its certificate covers (RFC 9113 §9.1.1).
		return errTCPHost
	case h == nil:
		return t.notFound()
	}
	if err := t.route(ex, h); err != nil {
		ex.Fail(err)
	}
	h.security.finish(ex)
	return nil
}

func (t *table) route(ex *exchange.Exchange, h *host) error {
	ex.Observer, ex.HTTPSPort = h.observer, t.httpsPort
	switch plain := h.https && !ex.Secure && ex.Peer.TLS == nil; {
	case h.passesThrough() && ex.Secure: // a redirect would lead the client back here
		return errTCPHost
	case h.passesThrough():
		return t.redirect(ex)
	case plain && h.security.clients != nil && h.fault == nil:
		if l := h.withoutCertificate(ex); l != nil {
			return l.Handle(ex)
		}
		return t.redirect(ex)
	case plain && !h.servesPlain(&ex.Request):
		return t.redirect(ex)
	case t.misdirected(ex, h):
		return errMisdirected
	}
	if err := h.admit(ex); err != nil {
		return h.security.clients.refuse(ex, err)
	}
	if l := h.locations.Find(&ex.Request); l != nil {
		return l.Handle(ex)
	}
	if router.Undecided(&ex.Request) {
		return router.ErrUndecided
	}
	if next := t.hosts.Any(); h.fallsBack && next != nil && next != h {
		return t.route(ex, next)
	}
	return t.notFound()
}

// misdirected reports a connection whose handshake had other rules for client
// certificates than h has, as when a browser reuses it for a second name.
func (t *table) misdirected(ex *exchange.Exchange, h *host) bool {
	if t.clientAuthNames == 0 {
		return false
	}
	if h.spec.TLS.ClientAuth == nil && h != t.hosts.Find(ex.Request.Hostname) {
		return false // the request has fallen back, and would do so on a new connection too
	}
	opened := cmp.Or(t.serverNames.Find([]byte(ex.Peer.ServerName)), &host{})
	return opened.security.clientAuth != h.security.clientAuth
}

func (t *table) notFound() error {
	if !t.synced.Load() {
		return errStarting // a 404 would be believed, and cached
	}
	return errNoRoute
}

func (t *table) redirect(ex *exchange.Exchange) error {
	name, target := string(ex.Request.Hostname), bytes.TrimPrefix(ex.Request.Target, []byte("*"))
	switch {
	case name == "":
		return errNoHost
	case strings.Contains(name, ":"):
		name = "[" + name + "]"
	}
	ex.Response.Header.Add("Location", "https://"+name+t.httpsPort+string(target))
	ex.Response.SetStatic(http.StatusPermanentRedirect, nil)
	return nil
}
