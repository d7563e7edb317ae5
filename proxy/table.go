package proxy

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

var (
	errNoRoute  = &exchange.Error{Status: http.StatusNotFound, Type: "destination_not_found", Message: "no route matches this host and path"}
	errStarting = &exchange.Error{Status: http.StatusServiceUnavailable, Type: "destination_unavailable", Message: "the routes are still loading"}
	errNoHost   = exchange.BadRequest("Host is needed to redirect to HTTPS")
)

// table is the part of a snapshot that one address serves.
type table struct {
	hosts        router.Hosts[host]
	certificates router.Hosts[tls.Certificate]
	fallback     func() (*tls.Certificate, error)
	server       *route.Server
	httpsPort    string // with its colon, or empty for 443
	synced       *atomic.Bool
}

func (t *table) add(name string, h *host, secure bool) {
	t.hosts.Add(name, h)
	if secure && h.certificate != nil {
		t.certificates.Add(name, h.certificate)
	}
}

// certificate chooses by SNI. A client that connects to an IP address sends
// none (RFC 6066 §3), so then the address that it reached is the name.
func (t *table) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := strings.ToLower(hello.ServerName)
	if local, ok := hello.Conn.LocalAddr().(*net.TCPAddr); ok && name == "" {
		name = local.IP.String()
	}
	if certificate := t.certificates.Find([]byte(name)); certificate != nil {
		return certificate, nil
	}
	return t.fallback()
}

func (t *table) handle(ex *exchange.Exchange) error {
	forward(ex, t.server.TrustedProxies)
	for h := t.hosts.Find(ex.Request.Hostname); h != nil; h = t.hosts.Any() {
		if h.https && !ex.Secure && ex.Peer.TLS == nil {
			return t.redirect(ex)
		}
		if h.fault != nil {
			return h.fault
		}
		if l := h.locations.Find(&ex.Request); l != nil {
			ex.Timeouts = l.timeouts
			return l.handler.Handle(ex)
		}
		if !h.fallsBack || h == t.hosts.Any() {
			break
		}
	}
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
