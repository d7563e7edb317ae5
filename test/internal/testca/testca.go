// Package testca issues the certificates that tests need.
package testca

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is a certificate with its key.
type Certificate struct {
	// PEM holds the certificate alone, and Key its key in PKCS #8.
	PEM, Key string
	TLS      tls.Certificate
}

// CA is a certificate authority.
type CA struct {
	Certificate

	t testing.TB
}

// New makes a root.
func New(t testing.TB) *CA {
	t.Helper()
	return &CA{t: t, Certificate: sign(t, authority("Test root"), newKey(t), nil)}
}

// Intermediate makes an authority that ca vouches for.
func (ca *CA) Intermediate() *CA {
	ca.t.Helper()
	return &CA{t: ca.t, Certificate: sign(ca.t, authority("Test intermediate"), newKey(ca.t), ca)}
}

// Pool returns a pool that trusts ca alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return pool
}

// Issue makes a server and client certificate for host names and IP addresses.
func (ca *CA) Issue(names ...string) Certificate {
	ca.t.Helper()
	return ca.IssueWithKey(newKey(ca.t), names...)
}

// IssueEdited is [CA.Issue] for a certificate that edit has changed.
func (ca *CA) IssueEdited(name string, edit func(*x509.Certificate)) Certificate {
	ca.t.Helper()
	template := leaf(name)
	edit(template)
	return sign(ca.t, template, newKey(ca.t), ca)
}

// IssueWithKey is [CA.Issue] for a key of the caller's choice.
func (ca *CA) IssueWithKey(key crypto.Signer, names ...string) Certificate {
	ca.t.Helper()
	return sign(ca.t, leaf(names...), key, ca)
}

func leaf(names ...string) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

func authority(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
}

func newKey(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

// sign makes a self-signed certificate if issuer is nil.
func sign(t testing.TB, template *x509.Certificate, key crypto.Signer, issuer *CA) Certificate {
	t.Helper()
	template.NotBefore, template.NotAfter = cmp.Or(template.NotBefore, time.Now().Add(-time.Hour)), cmp.Or(template.NotAfter, time.Now().AddDate(0, 3, 0))
	parent, parentKey := template, crypto.PrivateKey(key)
	if issuer != nil {
		parent, parentKey = issuer.TLS.Leaf, issuer.TLS.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return Certificate{
		PEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		TLS: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf},
	}
}
