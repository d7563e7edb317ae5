package blocks

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

var errNoToken = unauthorized("a bearer token is needed")

type jwtAuth struct {
	*route.JWT
	providerLink
	verifier  *idp.Verifier
	fields    identityFields
	challenge string
}

func newJWT(settings *route.JWT, env Env) (Block, error) {
	client, err := providerClient(settings.TLS, env)
	if err != nil {
		return nil, err
	}
	verifier, err := idp.NewVerifier(settings, client, providerWarning(env, "keys not fetched"))
	if err != nil {
		return nil, err
	}
	return &jwtAuth{
		JWT:          settings,
		providerLink: followProvider(env, client, verifier.Follow),
		verifier:     verifier,
		fields:       slices.Sorted(maps.Keys(settings.ClaimHeaders)),
		challenge:    "Bearer " + realmParameter(settings.Realm),
	}, nil
}

// Handle refuses as RFC 6750 §3 says.
func (b *jwtAuth) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	token, err := credentialsOf(ex, "Bearer")
	switch {
	case err != nil:
		return challenge(ex, err, b.challenge+`, error="invalid_request"`)
	case len(token) == 0:
		return challenge(ex, errNoToken, b.challenge)
	}
	claims, err := b.verifier.Verify(ex.Context, string(token))
	if flaw, ok := errors.AsType[idp.TokenError](err); ok {
		return challenge(ex, unauthorized(string(flaw)), b.challenge+`, error="invalid_token", error_description="`+string(flaw)+`"`)
	} else if err != nil {
		return undecided(ex, err)
	}
	if !b.KeepAuthorization {
		ex.Request.Header.Delete("Authorization")
	}
	b.fields.admit(ex, claims.Text("sub"))
	for _, name := range b.fields {
		if texts, isList := claims.Texts(b.ClaimHeaders[name]); isList {
			addIdentityList(ex, name, texts)
		} else if len(texts) > 0 {
			addIdentity(ex, name, texts[0])
		}
	}
	return next.Handle(ex)
}
