package route

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

const (
	// maxPublicKeys bounds the work for a token that names no key.
	maxPublicKeys = 100
	// RFC 7518 §3.3 sets the least; the most bounds the work for one signature.
	minRSABits, maxRSABits = 2048, 8192
)

var errTooManyPublicKeys = fmt.Errorf("holds more than %d keys", maxPublicKeys)

func publicKeyAlgorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA}
}

// KeyVerifies reports whether a key is meant for signatures of that algorithm (RFC 8725 §3.1).
func KeyVerifies(key jose.JSONWebKey, algorithm jose.SignatureAlgorithm) bool {
	name := string(algorithm)
	if key.Use != "" && key.Use != "sig" || key.Algorithm != "" && key.Algorithm != name {
		return false
	}
	switch key := key.Key.(type) {
	case *rsa.PublicKey:
		return (strings.HasPrefix(name, "RS") || strings.HasPrefix(name, "PS")) && key.N.BitLen() >= minRSABits && key.N.BitLen() <= maxRSABits
	case *ecdsa.PublicKey:
		bits := key.Params().BitSize
		return bits == 256 && algorithm == jose.ES256 || bits == 384 && algorithm == jose.ES384 || bits == 521 && algorithm == jose.ES512
	case ed25519.PublicKey:
		return algorithm == jose.EdDSA
	case []byte:
		return strings.HasPrefix(name, "HS")
	}
	return false
}

// ParseJWKS returns the public keys of a key set, and skips all others (RFC 7517 §5).
func ParseJWKS(text []byte) ([]jose.JSONWebKey, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(text, &set) != nil || set.Keys == nil {
		return nil, errors.New(`is not a JSON key set of the form {"keys": […]}`)
	}
	if len(set.Keys) > maxPublicKeys {
		return nil, errTooManyPublicKeys
	}
	var keys []jose.JSONWebKey
	for _, member := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(member) == nil && key.IsPublic() {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// PublicKeys is a JSON key set, or public keys and certificates in PEM.
type PublicKeys string

// UnmarshalText ends a key set with a line break, so that one on a single line
// is not taken for the name of a file.
func (k *PublicKeys) UnmarshalText(text []byte) error {
	if *k = PublicKeys(text); strings.HasPrefix(string(text), "{") {
		*k += "\n"
	}
	return nil
}

func (k PublicKeys) parse() ([]jose.JSONWebKey, error) {
	const begin = "-----BEGIN"
	text := strings.TrimSpace(strings.ReplaceAll(string(k), "\ufeff", ""))
	if strings.HasPrefix(text, "{") {
		return ParseJWKS([]byte(text))
	}
	pieces := strings.Split(text, begin)[1:]
	switch {
	case len(pieces) == 0:
		return nil, errors.New("is neither PEM nor a JSON key set in UTF-8")
	case len(pieces) > maxPublicKeys:
		return nil, errTooManyPublicKeys
	}
	keys := make([]jose.JSONWebKey, len(pieces))
	for i, piece := range pieces {
		lines := strings.FieldsFunc(begin+piece, func(r rune) bool { return r == '\r' || r == '\n' })
		for j := range lines {
			lines[j] = strings.TrimSpace(lines[j])
		}
		var err error
		if keys[i], err = parsePublicKey(strings.Join(lines, "\n")); err != nil {
			return nil, fmt.Errorf("has a PEM block (number %d) that %w", i+1, err)
		}
	}
	return keys, nil
}

func parsePublicKey(text string) (jose.JSONWebKey, error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil:
		return jose.JSONWebKey{}, errors.New("is damaged or cut short")
	case strings.HasSuffix(block.Type, "PRIVATE KEY"):
		return jose.JSONWebKey{}, errors.New(`is a private key: give only its public half, from "openssl pkey -pubout"`)
	}
	if key, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
		return jose.JSONWebKey{Key: key}, nil
	}
	if key, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
		return jose.JSONWebKey{Key: key}, nil
	}
	if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
		return jose.JSONWebKey{Key: certificate.PublicKey}, nil
	}
	return jose.JSONWebKey{}, errors.New("is neither a public key nor a certificate")
}
