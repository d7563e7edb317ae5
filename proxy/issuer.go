package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

const (
	challengePath     = "/.well-known/acme-challenge/" // RFC 8555 §8.3
	challengeProtocol = "acme-tls/1"                   // RFC 8737 §4
)

// Issuer gets certificates for the hosts whose own is automatic.
type Issuer interface {
	// Want says of each name whether it should have a certificate now. Others stay as they were. It must not wait.
	Want(names map[string]bool)
	// Certificate returns the one for a name, or nil. It must not wait.
	Certificate(name string) *tls.Certificate
	// HTTPChallenge returns the answer to an HTTP-01 challenge that is Sluice's own.
	HTTPChallenge(ctx context.Context, token string) (answer []byte, ok bool)
	// TLSChallenge returns the certificate for a TLS-ALPN-01 challenge that is Sluice's own, or nil.
	TLSChallenge(ctx context.Context, name string) *tls.Certificate
	// Report describes the wanted names.
	Report() []report.Certificate
}

// noteAutomatic records whether a name has come to need an automatic certificate,
// or ceased to. One that its host has lost to another does not count.
func (p *Proxy) noteAutomatic(name string, before, after router.Claims) {
	automatic := func(claims router.Claims) bool {
		return slices.ContainsFunc(claims.Winners(), func(s route.Site) bool { return s.Host.Certificate != nil && s.Host.Certificate.Automatic })
	}
	if wanted := automatic(after); p.options.Issuer != nil && wanted != automatic(before) {
		p.unsent[name] = wanted
	}
}

// wantCertificates waits for every source, as a later one may take a name.
func (p *Proxy) wantCertificates() {
	if len(p.unsent) > 0 && p.synced.Load() {
		p.options.Issuer.Want(p.unsent)
		p.unsent = map[string]bool{}
	}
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
