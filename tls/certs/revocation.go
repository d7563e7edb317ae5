package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
)

// maxSignatureChecks bounds the work for many lists and authorities of one name.
const maxSignatureChecks = 256

// revocations holds serial numbers, by the raw name of their issuer.
type revocations map[string]map[string]struct{}

func (r revocations) has(c *x509.Certificate) bool {
	_, revoked := r[string(c.RawIssuer)][c.SerialNumber.Text(16)]
	return revoked
}

func (r revocations) add(issuer []byte, serial string) {
	if r[string(issuer)] == nil {
		r[string(issuer)] = map[string]struct{}{}
	}
	r[string(issuer)][serial] = struct{}{}
}

// parseRevocations returns errors that complete a sentence which starts with the setting's name.
func parseRevocations(text string, authorities []*x509.Certificate) (revocations, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	named := map[string][]*x509.Certificate{}
	for _, authority := range authorities {
		name := authority.Subject.String()
		named[name] = append(named[name], authority)
	}
	revoked, lists, checks := revocations{}, 0, 0
	for _, block := range blocks {
		if block.Type != "X509 CRL" {
			continue
		}
		lists++
		list, err := x509.ParseDERCRL(block.Bytes) //nolint:staticcheck // its successor refuses version 1, which "openssl ca" writes
		if err != nil {
			return nil, fmt.Errorf("holds a list (number %d) that cannot be read: %w", lists, err)
		}
		var issuer pkix.Name
		issuer.FillFromRDNSequence(&list.TBSCertList.Issuer)
		candidates := named[issuer.String()]
		if checks += len(candidates); checks > maxSignatureChecks {
			return nil, errors.New("holds too many lists: keep the newest of each authority")
		}
		signer := slices.IndexFunc(candidates, func(c *x509.Certificate) bool {
			return c.CheckCRLSignature(list) == nil //nolint:staticcheck // as above
		})
		if signer < 0 {
			return nil, fmt.Errorf("holds a list of %.200q that no certificate in ca has signed: add its issuer to ca", issuer)
		}
		for _, entry := range list.TBSCertList.RevokedCertificates {
			revoked.add(candidates[signer].RawSubject, entry.SerialNumber.Text(16))
		}
	}
	if lists == 0 {
		return nil, fmt.Errorf(`holds a %.40q block but no "X509 CRL": check that it is the right file`, blocks[0].Type)
	}
	revoked.inherit(authorities)
	return revoked, nil
}

// inherit revokes the authorities below a revoked one, as a chain ends at the first that is trusted.
func (r revocations) inherit(authorities []*x509.Certificate) {
	standing, fallen := slices.Clone(authorities), map[string]bool{}
	for before := 0; before != len(standing); {
		before = len(standing)
		standing = slices.DeleteFunc(standing, func(c *x509.Certificate) bool {
			if !r.has(c) && !fallen[string(c.RawIssuer)] {
				return false
			}
			r.add(c.RawIssuer, c.SerialNumber.Text(16))
			fallen[string(c.RawSubject)] = true
			return true
		})
	}
}
