package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

// keyring holds the certificates in use. Hosts with the same pair share it, and
// a host keeps its self-signed one while the rest of it changes.
type keyring map[certificateKey]*certificate

// certificateKey has the text of a pair, or else the names of a self-signed certificate.
type certificateKey struct{ pem, key, names string }

// certificate is either loaded or self-signed.
type certificate struct {
	loaded     *tls.Certificate
	selfSigned *certs.Lazy

	key   certificateKey
	users int // under the proxy's lock
}

// take returns the certificate for a host, which must be released. Old is the host's predecessor,
// or nil. An error says why the certificate is not the one that the host asks for.
func (k keyring) take(spec *route.Host, old *host) (c *certificate, err error) {
	wanted := spec.Certificate
	if !wanted.SelfSigned() {
		c, err = k.load(wanted)
	}
	if (err != nil || wanted.Unusable) && old.hasLoaded(wanted.Origin) {
		c = old.certificate
	}
	if c == nil {
		key := certificateKey{names: strings.Join(spec.Names(), " ")}
		if c = k[key]; c == nil {
			c = &certificate{key: key, selfSigned: certs.NewLazy(spec.Names()...)}
		}
	}
	k[c.key] = c
	c.users++
	return c, err
}

func (k keyring) load(pair *route.Certificate) (*certificate, error) {
	key := certificateKey{pem: pair.PEM, key: pair.Key}
	if c := k[key]; c != nil {
		return c, nil
	}
	loaded, err := certs.Load(*pair)
	if err != nil {
		return nil, err
	}
	return &certificate{key: key, loaded: loaded}, nil
}

// release accepts nil.
func (k keyring) release(c *certificate) {
	if c == nil {
		return
	}
	if c.users--; c.users == 0 {
		delete(k, c.key)
	}
}

// hasLoaded reports whether h, which may be nil, serves a pair that came from origin.
func (h *host) hasLoaded(origin string) bool {
	return h != nil && h.https && h.certificate.loaded != nil && origin != "" && h.spec.Certificate.Origin == origin
}

func (c *certificate) get() (*tls.Certificate, error) {
	if c.loaded != nil {
		return c.loaded, nil
	}
	return c.selfSigned.Get()
}

// peek leaves a self-signed certificate unmade, as a report may list 10,000 of them.
func (c *certificate) peek() *x509.Certificate {
	if c.loaded != nil {
		return c.loaded.Leaf
	}
	return c.selfSigned.Peek()
}

func (c *certificate) notAfter() time.Time {
	if c.loaded != nil {
		return c.loaded.Leaf.NotAfter
	}
	return c.selfSigned.NotAfter()
}
