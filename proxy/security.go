package proxy

import (
	"crypto/tls"
	"fmt"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

var (
	errMisdirected = exchange.Refuse(http.StatusMisdirectedRequest, "this connection was opened under other rules for client certificates: open a new one")
	errOldTLS      = denied("this host needs TLS 1.3", nil)
)

func denied(message string, cause error) error {
	return &exchange.Error{Status: http.StatusForbidden, Type: "http_request_denied", Message: message, Cause: cause}
}

// security is a host's [route.TLSOptions], compiled. The zero value asks for nothing.
type security struct {
	minVersion uint16
	hsts       string
	clientAuth route.ClientAuth
	clients    *clientRules // nil without clientAuth
}

func compileSecurity(options route.TLSOptions) (s security, err error) {
	if options.MinVersion == route.TLS13 {
		s.minVersion = tls.VersionTLS13
	}
	if hsts := options.HSTS; hsts != nil {
		s.hsts = fmt.Sprintf("max-age=%.0f", hsts.MaxAge.Seconds())
		if hsts.IncludeSubdomains {
			s.hsts += "; includeSubDomains"
		}
		if hsts.Preload {
			s.hsts += "; preload"
		}
	}
	if options.ClientAuth != nil {
		s.clientAuth = *options.ClientAuth
		s.clients, err = compileClientRules(options.ClientAuth)
	}
	return s, err
}

// handshakeConfig returns base, as the host needs it.
func (h *host) handshakeConfig(base *tls.Config) *tls.Config {
	s := &h.security
	if s.minVersion == 0 && s.clients == nil && h.spec.TCP == nil {
		return base
	}
	config := &tls.Config{MinVersion: max(s.minVersion, base.MinVersion), NextProtos: base.NextProtos, GetCertificate: base.GetCertificate}
	if h.spec.TCP != nil {
		config.NextProtos = h.spec.TCP.ALPN
	}
	if s.clients != nil {
		s.clients.ask(config)
	}
	return config
}

// admit holds a request to the host's rules. The handshake alone cannot: it may
// have been made for another name, or before the rules changed.
func (s *security) admit(ex *exchange.Exchange) error {
	switch state := ex.Peer.TLS; {
	case state != nil && state.Version < s.minVersion:
		return errOldTLS
	case s.clients == nil:
		return nil
	}
	return s.clients.admit(ex)
}

// finish applies the host's rules to a reply.
func (s *security) finish(ex *exchange.Exchange) {
	header := &ex.Response.Header
	if s.hsts != "" && ex.Secure {
		header.Set("Strict-Transport-Security", s.hsts)
	}
	// The client never sent the field, so its cache could not tell the variants apart (RFC 9440 §2.4).
	if s.clients != nil && header.HasElement("Vary", "Client-Cert") {
		header.Set("Vary", "*")
	}
}
