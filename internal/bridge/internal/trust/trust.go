// Package trust is how routers know each other: a join token at first, and from then on
// certificates of the hub's own authority. A certificate's one DNS name is its router's id.
package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
)

// The protocols, by their ALPN names.
const (
	JoinProtocol = "sluice-join/1"
	LinkProtocol = "sluice-link/1"
)

// clockSkew is how far behind the hub's a node's clock may be.
const clockSkew = 24 * time.Hour

// Identity is a key and its certificate, as they are stored.
type Identity struct {
	Seed        []byte `json:"seed"`
	Certificate []byte `json:"certificate,omitempty"`
}

// NewIdentity returns a new key, without a certificate.
func NewIdentity() Identity {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return Identity{Seed: seed}
}

// Check reports a key that is damaged. The other methods need one that is not.
func (i Identity) Check() error {
	if len(i.Seed) != ed25519.SeedSize {
		return errors.New("the key is damaged")
	}
	return nil
}

func (i Identity) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(i.Seed) }

// PublicKey returns what a certificate is asked for.
func (i Identity) PublicKey() ed25519.PublicKey { return i.key().Public().(ed25519.PublicKey) }

// NewAuthority returns the identity of a new authority. It does not expire (RFC 5280 §4.1.2.5),
// as nodes that are away for long could not learn of its successor.
func NewAuthority() (Identity, error) {
	identity := NewIdentity()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Sluice hub " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	var err error
	identity.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, identity.PublicKey(), identity.key())
	return identity, err
}

// Fingerprint tells an authority from every other, and fits a Kubernetes label.
func (i Identity) Fingerprint() string {
	digest := sha256.Sum256(i.Certificate)
	return hex.EncodeToString(digest[:8])
}

// Issue has an authority certify a router's key.
func (i Identity) Issue(id, name string, key ed25519.PublicKey, lifetime time.Duration) ([]byte, error) {
	parent, err := x509.ParseCertificate(i.Certificate)
	if err != nil {
		return nil, fmt.Errorf("the hub's authority is damaged: %w", err)
	}
	return x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{id},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, parent, key, i.key())
}

// Credentials are what a router needs for mutual TLS.
type Credentials struct {
	ID      string
	Expires time.Time
	own     tls.Certificate
	roots   *x509.CertPool
}

// NewCredentials checks that a certificate is for its key, and from that authority.
func NewCredentials(identity Identity, authority []byte) (*Credentials, error) {
	root, rootErr := x509.ParseCertificate(authority)
	leaf, leafErr := x509.ParseCertificate(identity.Certificate)
	if err := errors.Join(rootErr, leafErr); err != nil {
		return nil, err
	}
	if leaf.CheckSignatureFrom(root) != nil || !identity.PublicKey().Equal(leaf.PublicKey) || len(leaf.DNSNames) != 1 {
		return nil, errors.New("the certificate does not fit its key and its authority")
	}
	c := &Credentials{ID: leaf.DNSNames[0], Expires: leaf.NotAfter, roots: x509.NewCertPool()}
	c.own = tls.Certificate{Certificate: [][]byte{identity.Certificate}, PrivateKey: identity.key(), Leaf: leaf}
	c.roots.AddCert(root)
	return c, nil
}

// Server returns the settings for accepting links, and with joins also nodes that have no certificate yet.
func (c *Credentials) Server(joins bool) *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, NextProtos: []string{LinkProtocol},
		Certificates: []tls.Certificate{c.own}, ClientCAs: c.roots, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	if joins {
		config.NextProtos, config.ClientAuth = append(config.NextProtos, JoinProtocol), tls.VerifyClientCertIfGiven
	}
	return config
}

// Client returns the settings for a link to the router with that id.
func (c *Credentials) Client(id string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{LinkProtocol}, ServerName: id, RootCAs: c.roots, Certificates: []tls.Certificate{c.own}}
}

// JoinClient returns the settings for a join with the router of that id. Credentials may be nil: a new
// node has no authority to verify the hub by, and relies on the hub's [Token.Prove].
func (c *Credentials) JoinClient(id string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{JoinProtocol}, ServerName: id, InsecureSkipVerify: c == nil}
	if c != nil {
		config.RootCAs = c.roots
	}
	return config
}

// Peer is the other end of a link.
type Peer struct {
	ID, Name string
	Expires  time.Time
}

// PeerOf returns who has proved itself in a handshake, if anyone.
func PeerOf(conn *tls.Conn) (_ Peer, ok bool) {
	state := conn.ConnectionState()
	if len(state.VerifiedChains) == 0 || state.NegotiatedProtocol != LinkProtocol || len(state.PeerCertificates[0].DNSNames) != 1 {
		return Peer{}, false
	}
	leaf := state.PeerCertificates[0]
	return Peer{leaf.DNSNames[0], leaf.Subject.CommonName, leaf.NotAfter}, true
}
