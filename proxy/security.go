package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

var (
	errMisdirected = exchange.Refuse(http.StatusMisdirectedRequest, "this connection was opened under other rules for client certificates: open a new one")
	errNeedsTLS    = denied("this host needs a client certificate, and so a TLS connection to Sluice itself", nil)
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
	clientCAs  *x509.CertPool // nil without clientAuth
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
		s.clientCAs, err = certs.Pool(s.clientAuth.CA)
	}
	return s, err
}

// handshakeConfig returns base, as the host needs it.
func (h *host) handshakeConfig(base *tls.Config) *tls.Config {
	s := &h.security
	if s.minVersion == 0 && s.clientCAs == nil && h.spec.TCP == nil {
		return base
	}
	config := &tls.Config{MinVersion: max(s.minVersion, base.MinVersion), NextProtos: base.NextProtos, GetCertificate: base.GetCertificate}
	if h.spec.TCP != nil {
		config.NextProtos = h.spec.TCP.ALPN
	}
	if s.clientCAs != nil {
		config.ClientCAs, config.ClientAuth = s.clientCAs, tls.RequireAndVerifyClientCert
		if s.clientAuth.Optional {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	return config
}

// admit holds a request to the host's rules. The handshake alone cannot: it may
// have been made for another name, or before the rules changed.
func (s *security) admit(ex *exchange.Exchange) error {
	state := ex.Peer.TLS
	switch {
	case state != nil && state.Version < s.minVersion:
		return errOldTLS
	case s.clientCAs == nil:
		return nil
	}
	// Not even a trusted proxy speaks for the client here.
	const subject = "X-Forwarded-Client-Subject"
	header := &ex.Request.Header
	for _, name := range [...]string{"Client-Cert", "Client-Cert-Chain", subject} {
		header.Delete(name)
	}
	switch {
	case state != nil && len(state.PeerCertificates) > 0:
	case s.clientAuth.Optional:
		return nil
	case state == nil:
		return errNeedsTLS
	default:
		return errMisdirected
	}
	if err := s.verify(ex.Peer); err != nil {
		return denied("the client certificate is not accepted", err)
	}
	leaf := state.PeerCertificates[0]
	header.Add("Client-Cert", ":"+base64.StdEncoding.EncodeToString(leaf.Raw)+":") // RFC 9440 §2.2
	header.Add(subject, escapeControls(leaf.Subject.String()))
	return nil
}

// finish applies the host's rules to a reply.
func (s *security) finish(ex *exchange.Exchange) {
	header := &ex.Response.Header
	if s.hsts != "" && ex.Secure {
		header.Set("Strict-Transport-Security", s.hsts)
	}
	// The client never sent the field, so its cache could not tell the variants apart (RFC 9440 §2.4).
	if s.clientCAs != nil && header.HasElement("Vary", "Client-Cert") {
		header.Set("Vary", "*")
	}
}

func (s *security) verify(peer *exchange.Peer) error {
	if peer.VerifiedBy.Load() == s.clientCAs {
		return nil
	}
	chain, intermediates := peer.TLS.PeerCertificates, x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: s.clientCAs, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err == nil {
		peer.VerifiedBy.Store(s.clientCAs)
	}
	return err
}

// escapeControls keeps a distinguished name on one line (RFC 4514 §2.4).
func escapeControls(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c == 0x7f {
			fmt.Fprintf(&b, `\%02X`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
