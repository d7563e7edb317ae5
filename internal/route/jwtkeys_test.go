package route

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"math/big"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
)

func TestAKeyVerifiesOnlyItsOwnAlgorithms(t *testing.T) {
	rsaKey := func(bits uint) *rsa.PublicKey { return &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), bits-1)} }
	for _, c := range []struct {
		key  jose.JSONWebKey
		want string
	}{
		{jose.JSONWebKey{Key: rsaKey(2048)}, "RS256 RS384 RS512 PS256 PS384 PS512"},
		{jose.JSONWebKey{Key: rsaKey(2048), Algorithm: "PS256", Use: "sig"}, "PS256"},
		{jose.JSONWebKey{Key: rsaKey(2048), Use: "enc"}, ""},
		{jose.JSONWebKey{Key: rsaKey(1024)}, ""},
		{jose.JSONWebKey{Key: rsaKey(16384)}, ""},
		{jose.JSONWebKey{Key: &ecdsa.PublicKey{Curve: elliptic.P521()}}, "ES512"},
		{jose.JSONWebKey{Key: ed25519.PublicKey{}}, "EdDSA"},
		{jose.JSONWebKey{Key: []byte("secret")}, "HS256"},
	} {
		var got []string
		for _, algorithm := range append(publicKeyAlgorithms(), jose.HS256, "none") {
			if KeyVerifies(c.key, algorithm) {
				got = append(got, string(algorithm))
			}
		}
		assert.Equal(t, c.want, strings.Join(got, " "))
	}
}

func TestUnusableKeyFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"ssh-ed25519 AAAA": "neither PEM nor",
		`{"kty": "RSA"}`:   "not a JSON key set",
		`{"keys": [{}` + strings.Repeat(",{}", maxPublicKeys) + "]}":   "more than 100",
		"-----BEGIN PUBLIC KEY-----\nAAAA":                             "cut short",
		"-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----":   "neither a public key",
		"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----": "is a private key",
	} {
		_, err := PublicKeys(text).parse()
		assert.ErrorContains(t, err, want)
	}
}
