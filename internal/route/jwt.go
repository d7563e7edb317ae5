package route

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxJWTLeeway       = 5 * time.Minute
	defaultJWKSRefresh = 5 * time.Minute
)

// JWT admits requests that carry a signed bearer token (RFC 7519, RFC 6750).
type JWT struct {
	// One of Keys, Secret and JWKSURL says who may sign.
	Keys        PublicKeys    `setting:"keys,file,auth"`
	Secret      string        `setting:"secret,secret,credential"`
	JWKSURL     string        `setting:"jwks_url"`
	JWKSRefresh time.Duration `setting:"jwks_refresh"`
	TLS         *UpstreamTLS  `setting:"tls"`

	Algorithms []jose.SignatureAlgorithm `setting:"algorithms,required"`
	Issuer     string                    `setting:"issuer"`
	Audience   string                    `setting:"audience"`
	Leeway     time.Duration             `setting:"leeway"`

	Realm string `setting:"realm"`
	// ClaimHeaders maps the name of a request field to the claim that fills it.
	ClaimHeaders      map[string]string `setting:"claim_headers"`
	KeepAuthorization bool              `setting:"keep_authorization"`
}

func newJWT() *JWT {
	return &JWT{JWKSRefresh: defaultJWKSRefresh, Leeway: 30 * time.Second, Realm: "Restricted", KeepAuthorization: true}
}

// ServiceTLS implements [ServiceCaller].
func (j *JWT) ServiceTLS() *UpstreamTLS { return j.TLS }

// Validate implements [BlockSettings].
func (j *JWT) Validate() error {
	if j.Leeway > maxJWTLeeway {
		return invalid("leeway", `must be at most "5m": it is for clocks that differ, not for tokens that have expired`)
	}
	_, keysErr := j.OwnKeys()
	return cmp.Or(j.checkSigner(), j.checkAlgorithms(), keysErr, checkServiceTLS(j.TLS, j.JWKSURL), checkFieldValue("realm", j.Realm), j.checkClaimHeaders())
}

func (j *JWT) checkSigner() error {
	switch {
	case j.Keys == "" && j.Secret == "" && j.JWKSURL == "":
		return invalid("keys", "is missing: set one of keys, jwks_url and secret")
	case j.Secret != "" && (j.Keys != "" || j.JWKSURL != ""):
		return invalid("secret", "cannot stand beside keys or jwks_url: keep one of them")
	case j.JWKSURL == "" && j.JWKSRefresh != defaultJWKSRefresh:
		return invalid("jwks_refresh", "has no effect without jwks_url")
	case j.JWKSURL == "":
		return nil
	case j.Keys != "":
		return invalid("keys", "cannot stand beside jwks_url: keep one of them")
	case j.Issuer == "" || j.Audience == "":
		return invalid("jwks_url", "needs issuer and audience, because a provider signs tokens for other applications with the same keys")
	case j.JWKSRefresh < time.Second:
		return invalid("jwks_refresh", `must be at least "1s"`)
	}
	return checkServiceURL("jwks_url", j.JWKSURL)
}

func (j *JWT) checkAlgorithms() error {
	if len(j.Algorithms) == 0 {
		return invalid("algorithms", `is empty: name those that the issuer signs with, such as ["RS256"]`)
	}
	// RFC 7518 §3.2: a secret is at least as long as the hash.
	secretSizes := map[jose.SignatureAlgorithm]int{jose.HS256: 32, jose.HS384: 48, jose.HS512: 64}
	for _, algorithm := range j.Algorithms {
		switch size, shared := secretSizes[algorithm]; {
		case !shared && !slices.Contains(publicKeyAlgorithms(), algorithm):
			return invalid("algorithms", "has %q, which is not one of %v, HS256, HS384 and HS512", algorithm, publicKeyAlgorithms())
		case shared && j.Secret == "":
			return invalid("algorithms", "has %s, which needs secret and cannot be used with public keys", algorithm)
		case !shared && j.Secret != "":
			return invalid("algorithms", "has %s, which needs keys or jwks_url in place of secret", algorithm)
		case len(j.Secret) < size:
			return invalid("secret", "must have at least %d bytes for %s", size, algorithm)
		}
	}
	return nil
}

func (j *JWT) checkClaimHeaders() error {
	names := slices.Sorted(maps.Keys(j.ClaimHeaders))
	for _, name := range names {
		if j.ClaimHeaders[name] == "" {
			return invalid("claim_headers", `gives %q no claim: name one, as in { "X-User" = "sub" }`, name)
		}
	}
	return (&identityFields{"authorization"}).add("claim_headers", names...)
}

// OwnKeys returns the keys that the settings themselves hold: none with a JWKSURL.
func (j *JWT) OwnKeys() ([]jose.JSONWebKey, error) {
	switch {
	case j.Secret != "":
		return []jose.JSONWebKey{{Key: []byte(j.Secret)}}, nil
	case j.Keys == "":
		return nil, nil
	}
	keys, err := j.Keys.parse()
	if err != nil {
		return nil, invalid("keys", "%v", err)
	}
	for _, key := range keys {
		if slices.ContainsFunc(j.Algorithms, func(a jose.SignatureAlgorithm) bool { return KeyVerifies(key, a) }) {
			return keys, nil
		}
	}
	return nil, invalid("keys", "holds no signing key for %v: check algorithms, and that an RSA key has %d to %d bits", j.Algorithms, minRSABits, maxRSABits)
}
