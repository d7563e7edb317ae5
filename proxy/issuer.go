package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/report"
)

const (
	challengePath     = "/.well-known/acme-challenge/" // RFC 8555 §8.3
	challengeProtocol = "acme-tls/1"                   // RFC 8737 §4
)

// Issuer gets certificates for the hosts whose own is automatic.
type Issuer interface {
	// Want names all that should have a certificate now. It must not wait.
	Want(names []string)
	// Certificate returns the one for a name, or nil. It must not wait.
	Certificate(name string) *tls.Certificate
	// HTTPChallenge returns the answer to an HTTP-01 challenge that is Sluice's own.
	HTTPChallenge(ctx context.Context, token string) (answer []byte, ok bool)
	// TLSChallenge returns the certificate for a TLS-ALPN-01 challenge that is Sluice's own, or nil.
	TLSChallenge(ctx context.Context, name string) *tls.Certificate
	// Report describes the wanted names.
	Report() []report.Certificate
}

// wantCertificates tells the issuer of the live snapshot's names. A name that its host lost to another is not among them.
func (p *Proxy) wantCertificates() {
	if p.options.Issuer == nil {
		return
	}
	var names []string
	for _, site := range p.snapshot.merged.Sites {
		if c := site.Host.Certificate; c != nil && c.Automatic {
			names = append(names, site.Name)
		}
	}
	p.options.Issuer.Want(names)
}

// issued returns the automatic certificate for one of a host's names, or nil.
func (t *table) issued(h *host, name string) *tls.Certificate {
	if c := h.spec.Certificate; t.issuer == nil || c == nil || !c.Automatic {
		return nil
	}
	return t.issuer.Certificate(name)
}

// answerChallenge reports whether it has answered an HTTP-01 challenge. One with
// another's token, such as cert-manager's, is left to be routed. It may come over
// HTTPS, because the CA follows the redirect of a balancer in front (RFC 8555 §8.3).
func (t *table) answerChallenge(ex *exchange.Exchange) bool {
	token, ok := bytes.CutPrefix(ex.Request.Path, []byte(challengePath))
	if !ok || ex.Request.Method != http.MethodGet {
		return false
	}
	answer, ok := t.issuer.HTTPChallenge(ex.Context(), string(token))
	if ok {
		ex.Response.Header.Add("Content-Type", "application/octet-stream")
		ex.Response.SetStatic(http.StatusOK, answer)
	}
	return ok
}

// challengeConfig returns the settings for a TLS-ALPN-01 challenge of Sluice's own, or nil.
// None of the host's rules apply, because the connection ends with the handshake.
func (t *table) challengeConfig(hello *tls.ClientHelloInfo, name string) *tls.Config {
	if t.issuer == nil || len(hello.SupportedProtos) != 1 || hello.SupportedProtos[0] != challengeProtocol {
		return nil
	}
	certificate := t.issuer.TLSChallenge(hello.Context(), name)
	if certificate == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS12,
		NextProtos:             []string{challengeProtocol},
		Certificates:           []tls.Certificate{*certificate},
		SessionTicketsDisabled: true,
	}
}
