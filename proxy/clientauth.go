package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/tls/certs"
)

// maxMatchedSubject bounds the work of a regular expression.
const maxMatchedSubject = 2048

var (
	errNeedsTLS      = denied("this host needs a client certificate, and so a TLS connection to Sluice itself", nil)
	errNoCertificate = badCertificate("this host needs a client certificate", nil)
	errSubject       = denied("this host needs a client certificate with another subject", nil)
)

func badCertificate(message string, cause error) error {
	return &exchange.Error{Status: http.StatusBadRequest, Type: "http_request_denied", Message: message, Cause: cause}
}

// clientRules is a [route.ClientAuth], compiled.
type clientRules struct {
	*route.ClientAuth
	verifier *certs.Verifier
	subject  *route.Regexp // nil admits any
	// named are the fields of Headers that are switched on.
	named []string
}

// verdict is what some rules make of the certificate of one connection.
type verdict struct {
	rules   route.ClientAuth
	refusal error
	fields  [][2]string
}

func compileClientRules(auth *route.ClientAuth) (*clientRules, error) {
	err := auth.Validate()
	if err != nil {
		return nil, err
	}
	c := &clientRules{ClientAuth: auth, named: auth.Headers.Names()}
	if auth.Subject != "" {
		if c.subject, err = route.CompileRegexp(auth.Subject); err != nil {
			return nil, err
		}
	}
	if c.verifier, err = certs.NewVerifier(auth); err != nil {
		return nil, err
	}
	return c, nil
}

// ask makes a handshake ask for a certificate.
func (c *clientRules) ask(config *tls.Config) {
	switch {
	case c.Unverified:
		config.ClientAuth = tls.RequestClientCert // naming authorities would make clients withhold all others
	case c.Deferred:
		config.ClientCAs, config.ClientAuth = c.verifier.Roots, tls.RequestClientCert
	case c.Optional:
		config.ClientCAs, config.ClientAuth = c.verifier.Roots, tls.VerifyClientCertIfGiven
	default:
		config.ClientCAs, config.ClientAuth = c.verifier.Roots, tls.RequireAndVerifyClientCert
	}
}

// removeClaims drops what a request says of its own certificate. Not even a trusted proxy speaks for the client here.
func (c *clientRules) removeClaims(ex *exchange.Exchange) {
	for _, name := range [...]string{route.ClientCertField, route.ClientChainField, route.ClientSubjectField} {
		ex.Request.Header.Delete(name)
	}
	if len(c.named) > 0 {
		blocks.RemoveFields(ex, c.named)
	}
}

func (c *clientRules) admit(ex *exchange.Exchange) error {
	c.removeClaims(ex)
	switch state := ex.Peer.TLS; {
	case state != nil && len(state.PeerCertificates) > 0:
	case c.Optional && c.subject != nil:
		return errSubject
	case c.Optional:
		if c.Headers.Verify != "" {
			ex.Request.Header.Add(c.Headers.Verify, "NONE")
		}
		return nil
	case state == nil:
		return errNeedsTLS
	case c.Deferred:
		return errNoCertificate
	default:
		return errMisdirected
	}
	// A refusal is kept too, or anyone could have a long chain checked for each request.
	v, _ := ex.Peer.Verdict.Load().(*verdict)
	if v == nil || v.rules != *c.ClientAuth {
		v = &verdict{rules: *c.ClientAuth}
		v.fields, v.refusal = c.judge(ex.Peer.TLS.PeerCertificates)
		ex.Peer.Verdict.Store(v)
	}
	for _, field := range v.fields {
		ex.Request.Header.Add(field[0], field[1])
	}
	return v.refusal
}

// judge returns the fields that describe an admitted client, or its refusal.
func (c *clientRules) judge(presented []*x509.Certificate) ([][2]string, error) {
	leaf := presented[0]
	err := c.verifier.Verify(presented)
	_, foreign := errors.AsType[x509.UnknownAuthorityError](err)
	if err != nil && (!foreign || !c.Unverified) {
		return nil, c.notAccepted(err)
	}
	subject, subjectErr := certs.DistinguishedName(leaf.RawSubject)
	issuer, issuerErr := certs.DistinguishedName(leaf.RawIssuer)
	if err := errors.Join(subjectErr, issuerErr); err != nil {
		return nil, c.notAccepted(err)
	}
	if c.subject != nil {
		if foreign || len(subject) > maxMatchedSubject {
			return nil, errSubject
		}
		if matches, err := c.subject.Match([]byte(subject)); err != nil || !matches {
			return nil, errSubject
		}
	}

	fields := [][2]string{{c.Headers.Subject, subject}, {c.Headers.Issuer, issuer}}
	if c.Headers.Certificate != "" {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw})
		fields = append(fields, [2]string{c.Headers.Certificate, strings.ReplaceAll(url.QueryEscape(string(text)), "+", "%20")})
	}
	if foreign {
		fields = append(fields, [2]string{c.Headers.Verify, "FAILED:unknown issuer"})
	} else {
		fields = append(fields,
			[2]string{c.Headers.Verify, "SUCCESS"},
			[2]string{route.ClientCertField, ":" + base64.StdEncoding.EncodeToString(leaf.Raw) + ":"}, // RFC 9440 §2.2
			[2]string{route.ClientSubjectField, escapeControls(leaf.Subject.String())})
	}
	return slices.DeleteFunc(fields, func(field [2]string) bool { return field[0] == "" }), nil
}

func (c *clientRules) notAccepted(cause error) error {
	const message = "the client certificate is not accepted"
	if c.Deferred {
		return badCertificate(message, cause)
	}
	return denied(message, cause)
}

// refuse sends a client with a missing or bad certificate to the error page, if there is one.
func (c *clientRules) refuse(ex *exchange.Exchange, refusal error) error {
	if c == nil || c.ErrorPage == "" {
		return refusal
	}
	failure, ok := errors.AsType[*exchange.Error](refusal)
	if !ok || failure.Status != http.StatusBadRequest || c.isErrorPage(&ex.Request) {
		return refusal
	}
	ex.Response.Header.Add("Location", c.ErrorPage)
	ex.Response.Header.Add("Cache-Control", "no-store")
	ex.Response.SetStatic(http.StatusFound, nil)
	return nil
}

// isErrorPage reports a request that would be redirected to itself.
func (c *clientRules) isErrorPage(r *exchange.Request) bool {
	page, err := url.Parse(c.ErrorPage)
	return err == nil && (page.Host == "" || exchange.EqualFold(r.Host, page.Host)) && page.RequestURI() == string(r.Target)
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
