package certs

import (
	"crypto/x509"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

var (
	errRevoked = errors.New("the certificate, or an authority above it, is revoked")
	errTooDeep = errors.New("the chain has more intermediates than depth allows")
)

// Verifier judges the certificates of clients.
type Verifier struct {
	Roots   *x509.CertPool
	depth   int
	revoked revocations
}

// NewVerifier parses the authorities and revocation lists of auth.
func NewVerifier(auth *route.ClientAuth) (*Verifier, error) {
	authorities, err := parseCertificates(auth.CA)
	if err != nil {
		return nil, blame("ca", err)
	}
	v := &Verifier{Roots: poolOf(authorities), depth: auth.Depth}
	if auth.CRL != "" {
		if v.revoked, err = parseRevocations(auth.CRL, authorities); err != nil {
			return nil, blame("crl", err)
		}
	}
	return v, nil
}

// Verify takes what a client has presented, its own certificate first. For one
// that no authority has issued, the error is an [x509.UnknownAuthorityError].
func (v *Verifier) Verify(presented []*x509.Certificate) error {
	chains, err := presented[0].Verify(x509.VerifyOptions{
		Roots: v.Roots, Intermediates: poolOf(presented[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	for _, chain := range chains {
		switch intermediates := len(chain) - 2; {
		case slices.ContainsFunc(chain, v.revoked.has):
			err = errRevoked
		case v.depth > 0 && intermediates > v.depth:
			err = errTooDeep
		default:
			return nil
		}
	}
	return err
}
