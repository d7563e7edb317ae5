package acme

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/net/idna"

	"github.com/sluice/sluice/internal/replica"
)

const (
	http01    = "http-01"
	tlsALPN01 = "tls-alpn-01"

	// A token has at least 128 bits, in base64url (RFC 8555 §8.1).
	minToken      = 22
	maxToken      = 256
	tokenAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
)

// challenges lets any replica answer for an order. The answers are in the store,
// under the keys of autocert's cache, and autocert serves them.
type challenges struct {
	cache autocert.Cache
	// responder is asked only for challenges, so it never orders.
	responder *autocert.Manager
	handler   http.Handler
}

func newChallenges(mirror *replica.Mirror) *challenges {
	c := &challenges{cache: &cache{mirror: mirror}}
	c.responder = &autocert.Manager{Cache: c.cache}
	c.handler = c.responder.HTTPHandler(nil)
	return c
}

// answersTLS reports whether autocert takes a name in a handshake. The others are left with HTTP-01.
func answersTLS(name string) bool {
	_, err := idna.Lookup.ToASCII(name)
	return err == nil && strings.Contains(name, ".") && net.ParseIP(name) == nil
}

func wellFormed(token string) bool {
	return len(token) >= minToken && len(token) <= maxToken && strings.Trim(token, tokenAlphabet) == ""
}

// offer stores the answer to a challenge, until withdraw is called.
func (c *challenges) offer(ctx context.Context, client *acme.Client, challenge *acme.Challenge, name string) (withdraw func(), _ error) {
	key, answer, err := answerTo(client, challenge, name)
	if err != nil {
		return nil, err
	}
	return func() {
		// Without the lease, the key may already be a successor's. Left alone, it expires.
		if ctx.Err() == nil {
			_ = c.cache.Delete(ctx, key)
		}
	}, c.cache.Put(ctx, key, answer)
}

func answerTo(client *acme.Client, challenge *acme.Challenge, name string) (key string, answer []byte, _ error) {
	if !wellFormed(challenge.Token) {
		return "", nil, errors.New("the CA's token is not 128 bits or more of base64url")
	}
	if challenge.Type == http01 {
		text, err := client.HTTP01ChallengeResponse(challenge.Token)
		return challenge.Token + "+http-01", []byte(text), err
	}
	// It is dated back, because autocert checks it by another replica's clock.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := client.TLSALPN01ChallengeCert(challenge.Token, name, acme.WithTemplate(template))
	if err != nil {
		return "", nil, err
	}
	answer, err = encodePEM(certificate.PrivateKey, certificate.Certificate)
	return name + "+token", answer, err
}

func (c *challenges) answerHTTP(ctx context.Context, token string) (answer []byte, ok bool) {
	if !wellFormed(token) {
		return nil, false
	}
	request := http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/.well-known/acme-challenge/" + token}}
	r := reply{status: http.StatusOK}
	if c.handler.ServeHTTP(&r, request.WithContext(ctx)); r.status != http.StatusOK {
		return nil, false
	}
	return r.body, true
}

func (c *challenges) answerTLS(name string) *tls.Certificate {
	certificate, _ := c.responder.GetCertificate(&tls.ClientHelloInfo{ServerName: name, SupportedProtos: []string{acme.ALPNProto}}) // nil says enough
	return certificate
}

// reply collects what autocert's handler answers.
type reply struct {
	status int
	body   []byte
}

func (*reply) Header() http.Header      { return http.Header{} }
func (r *reply) WriteHeader(status int) { r.status = status }

func (r *reply) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}
