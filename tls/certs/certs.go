// Package certs turns the PEM text of the route model into what crypto/tls
// needs, and makes self-signed certificates. Its errors say which setting is at
// fault, and never quote a key.
package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Load parses a chain and its private key, and sets Leaf. The chain may be in
// any order, and either text may hold the other's blocks too.
func Load(c route.Certificate) (*tls.Certificate, error) {
	chain, err := parseCertificates(c.PEM)
	if err != nil {
		return nil, blame("pem", err)
	}
	key, err := parseKey(cmp.Or(c.Key, c.PEM))
	if err != nil {
		return nil, blame("key", err)
	}
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	leaf := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) })
	if leaf < 0 {
		return nil, blame("key", fmt.Errorf("does not match the certificate of %q: use the key that the certificate was issued for", chain[0].Subject))
	}
	pair := &tls.Certificate{PrivateKey: key, Leaf: chain[leaf]}
	for _, certificate := range orderChain(chain, leaf) {
		pair.Certificate = append(pair.Certificate, certificate.Raw)
	}
	return pair, nil
}

// orderChain puts the leaf first and each issuer after what it signed (RFC 5246
// §7.4.2). The rest stay at the end, where a client may find another path in them.
func orderChain(chain []*x509.Certificate, leaf int) []*x509.Certificate {
	ordered := make([]*x509.Certificate, 0, len(chain))
	for next := leaf; next >= 0; {
		last := chain[next]
		ordered = append(ordered, last)
		chain = slices.DeleteFunc(chain, last.Equal)
		next = slices.IndexFunc(chain, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
	}
	return append(ordered, chain...)
}

// ClientConfig returns the settings for connecting to an upstream. Where
// ServerName is empty, the caller fills in the upstream's own name.
func ClientConfig(t route.UpstreamTLS) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.InsecureSkipVerify,
	}
	if t.CA != "" {
		var err error
		if config.RootCAs, err = Pool(t.CA); err != nil {
			return nil, err
		}
	}
	if t.PEM != "" || t.Key != "" {
		pair, err := Load(route.Certificate{PEM: t.PEM, Key: t.Key})
		if err != nil {
			return nil, err
		}
		// Config.Certificates would withhold the pair from an upstream that does not list its issuer.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	}
	return config, nil
}

// Pool returns the certificates in the text of a ca setting.
func Pool(ca string) (*x509.CertPool, error) {
	roots, err := parseCertificates(ca)
	if err != nil {
		return nil, blame("ca", err)
	}
	return poolOf(roots), nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func blame(setting string, reason error) error {
	return &route.SettingError{Setting: setting, Reason: reason.Error()}
}
