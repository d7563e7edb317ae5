package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/route"
)

const (
	// selfSignedLifetime stays within the 825 days that Apple's systems accept.
	selfSignedLifetime = 820 * 24 * time.Hour
	clockSkew          = time.Hour
	selfSignedName     = "Sluice self-signed certificate"
)

// Lazy is a self-signed certificate that costs nothing until it is needed, and is made only once.
type Lazy struct {
	from time.Time
	get  func() (*tls.Certificate, error)
	made atomic.Pointer[tls.Certificate]
}

// NewLazy returns an ECDSA P-256 certificate for host names, wildcards and IP
// addresses. For "*" alone, or no name, it is one that matches no real host.
func NewLazy(names ...string) *Lazy {
	l := &Lazy{from: time.Now().Truncate(time.Second).UTC()}
	l.get = sync.OnceValues(func() (*tls.Certificate, error) {
		pair, err := selfSign(l.template(), names)
		l.made.Store(pair)
		return pair, err
	})
	return l
}

// Get returns the certificate. It is safe for concurrent use.
func (l *Lazy) Get() (*tls.Certificate, error) { return l.get() }

// Peek describes the certificate without making it. Until it is made, it has
// only its issuer and its dates.
func (l *Lazy) Peek() *x509.Certificate {
	if pair := l.made.Load(); pair != nil {
		return pair.Leaf
	}
	return l.template()
}

func (l *Lazy) template() *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: selfSignedName},
		Issuer:                pkix.Name{CommonName: selfSignedName},
		NotBefore:             l.from.Add(-clockSkew),
		NotAfter:              l.NotAfter(),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
}

// NotAfter returns when the certificate expires, without making it.
func (l *Lazy) NotAfter() time.Time { return l.from.Add(selfSignedLifetime) }

func selfSign(template *x509.Certificate, names []string) (*tls.Certificate, error) {
	for _, text := range names {
		name, err := route.ParseHostName(text)
		if err != nil {
			return nil, err
		}
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if name != route.AnyHost {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	if len(template.DNSNames)+len(template.IPAddresses) == 0 {
		template.DNSNames = []string{"sluice.invalid"} // RFC 6761 §6.4
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("reading a new certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}
