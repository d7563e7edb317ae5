package idp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	strictjson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/sluice/sluice/internal/route"
)

// TokenError says what is wrong with a token, in words that its bearer may see.
type TokenError string

func (e TokenError) Error() string { return string(e) }

const (
	errMalformed TokenError = "the token is malformed"
	errAlgorithm TokenError = "the token is signed with an algorithm that is not accepted"
	errSignature TokenError = "the token is not signed by a known key"
	errNoExpiry  TokenError = "the token has no expiry"
	errExpired   TokenError = "the token has expired"
	errEarly     TokenError = "the token is not valid yet"
	errIssuer    TokenError = "the token is from another issuer"
	errAudience  TokenError = "the token is for another audience"
)

type keySet []jose.JSONWebKey

// Verifier checks bearer tokens.
type Verifier struct {
	settings *route.JWT
	own      keySet
	// published is nil unless the settings name a JWKS.
	published *document[keySet]
}

// NewVerifier returns a verifier that tells complain of each failure to fetch keys.
func NewVerifier(settings *route.JWT, client *Client, complain func(error)) (*Verifier, error) {
	own, err := settings.OwnKeys()
	v := &Verifier{settings: settings, own: own}
	if settings.JWKSURL != "" {
		v.published = newDocument(func(ctx context.Context) (*keySet, error) { return fetchKeys(ctx, client, settings.JWKSURL) }, client.budget, complain)
	}
	return v, err
}

func fetchKeys(ctx context.Context, client *Client, url string) (*keySet, error) {
	body, err := getJSON(ctx, client, url, "")
	if err != nil {
		return nil, err
	}
	keys, err := route.ParseJWKS(body)
	if err != nil {
		return nil, fmt.Errorf("the reply of %s %w", url, err)
	}
	return (*keySet)(&keys), nil
}

// Follow keeps published keys current until ctx ends.
func (v *Verifier) Follow(ctx context.Context) {
	if v.published != nil {
		v.published.follow(ctx, v.settings.JWKSRefresh)
	}
}

// Verify returns a token's claims, a [TokenError] or [ErrUnavailable]. It asks
// for the context only if it has to wait for keys.
func (v *Verifier) Verify(ctx func() context.Context, token string) (Claims, error) {
	signed, err := jose.ParseSignedCompact(token, v.settings.Algorithms)
	if _, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, errAlgorithm
	} else if err != nil {
		return nil, errMalformed
	}
	payload, err := v.open(ctx, signed)
	if err != nil {
		return nil, err
	}
	var registered jwt.Claims
	var claims Claims
	// The strict decoder heeds case and refuses a name that is there twice.
	if strictjson.Unmarshal(payload, &registered) != nil || json.Unmarshal(payload, &claims) != nil {
		return nil, errMalformed
	}
	if err := v.checkClaims(registered, time.Now()); err != nil {
		return nil, err
	}
	return claims, nil
}

func (v *Verifier) open(ctx func() context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	if v.published == nil {
		return v.own.open(signed)
	}
	known := v.published.latest.Load()
	if known != nil {
		if payload, err := known.open(signed); err == nil {
			return payload, nil
		}
	}
	// Not only for an unknown key id: some issuers use none, or keep one for a new key.
	fresh, err := v.published.refetch(ctx())
	switch {
	case err != nil:
		return nil, err
	case fresh == known:
		return nil, errSignature
	}
	return fresh.open(signed)
}

func (keys keySet) open(signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	for _, key := range keys {
		named := key.KeyID == header.KeyID || key.KeyID == "" || header.KeyID == ""
		if named && route.KeyVerifies(key, jose.SignatureAlgorithm(header.Algorithm)) {
			if payload, err := signed.Verify(key.Key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, errSignature
}

func (v *Verifier) checkClaims(claims jwt.Claims, now time.Time) error {
	switch s := v.settings; {
	case claims.Expiry == nil:
		return errNoExpiry
	case !now.Add(-s.Leeway).Before(claims.Expiry.Time()):
		return errExpired
	case claims.NotBefore != nil && now.Add(s.Leeway).Before(claims.NotBefore.Time()):
		return errEarly
	case s.Issuer != "" && claims.Issuer != s.Issuer:
		return errIssuer
	// RFC 7519 §4.1.3: a token that names an audience is for nobody else.
	case (s.Audience != "" || len(claims.Audience) > 0) && !claims.Audience.Contains(s.Audience):
		return errAudience
	}
	return nil
}
