package idp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const discoveryInterval = time.Hour

type openID struct {
	application
	discovery *document[oidc.Provider]
}

func newOpenID(app application, complain func(error)) *openID {
	return &openID{app, newDocument(func(ctx context.Context) (*oidc.Provider, error) {
		provider, err := oidc.NewProvider(app.context(ctx), app.settings.Issuer)
		if err != nil {
			return nil, err
		}
		return provider, checkEndpoints(provider, app.settings.Issuer)
	}, app.client.budget, complain)}
}

// checkEndpoints keeps a provider's text from splitting the Location field, and
// secrets and keys from leaving HTTPS (OpenID Connect Discovery §3).
func checkEndpoints(provider *oidc.Provider, issuer string) error {
	var discovered Claims
	if err := provider.Claims(&discovered); err != nil {
		return err
	}
	for _, name := range [...]string{"authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"} {
		text := discovered.Text(name)
		secure, plain := strings.HasPrefix(text, "https://"), strings.HasPrefix(text, "http://")
		switch {
		case text == "" && name == "userinfo_endpoint":
		case !secure && !plain || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == 0x7f }):
			return fmt.Errorf("the discovery document lacks a valid %s", name)
		case plain && strings.HasPrefix(strings.ToLower(issuer), "https:"):
			return fmt.Errorf("the discovery document's %s must use HTTPS, as the issuer does", name)
		}
	}
	return nil
}

func (p *openID) Follow(ctx context.Context) { p.discovery.follow(ctx, discoveryInterval) }

func (p *openID) LoginURL(ctx context.Context, callback string, attempt Attempt) (string, error) {
	provider, err := p.discovery.get(ctx)
	if err != nil {
		return "", err
	}
	return p.config(provider.Endpoint(), callback).AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), nil
}

func (p *openID) Redeem(ctx context.Context, callback string, attempt Attempt, code string) (Identity, error) {
	provider, err := p.discovery.get(ctx)
	if err != nil {
		return Identity{}, err
	}
	ctx, endpoint := p.context(ctx), provider.Endpoint()
	if p.settings.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	token, err := p.config(endpoint, callback).Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return Identity{}, err
	}
	claims, err := p.verify(ctx, provider, token, attempt.Nonce)
	if err != nil {
		return Identity{}, err
	}
	identity := p.identityOf(claims)
	// Many providers keep the ID token small, and tell the rest only here.
	if provider.UserInfoEndpoint() != "" && (identity.Emails == nil || identity.Groups == nil) {
		err = p.complete(ctx, provider, token, &identity)
	}
	return identity, err
}

// verify follows OpenID Connect Core §3.1.3.7.
func (p *openID) verify(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, nonce string) (Claims, error) {
	raw, _ := token.Extra("id_token").(string)
	idToken, err := provider.Verifier(&oidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	var claims Claims
	if err := idToken.Claims(&claims); err != nil {
		return nil, err
	}
	switch party := claims.Text("azp"); {
	case idToken.Nonce != nonce:
		return nil, errors.New("the ID token has the nonce of another login")
	case party != "" && party != p.settings.ClientID:
		return nil, errors.New("the ID token was issued to another client")
	case claims.Text("sub") == "":
		return nil, errors.New("the ID token has no subject")
	}
	return claims, nil
}

func (p *openID) complete(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, identity *Identity) error {
	var claims Claims
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = info.Claims(&claims)
	}
	if err != nil {
		return fmt.Errorf("userinfo: %w", err)
	}
	more := p.identityOf(claims)
	if more.User != identity.User {
		return errors.New("userinfo is about another subject than the ID token")
	}
	if identity.Emails == nil {
		identity.Emails = more.Emails
	}
	if identity.Groups == nil {
		identity.Groups = more.Groups
	}
	return nil
}

func (p *openID) identityOf(claims Claims) Identity {
	identity := Identity{User: claims.Text("sub")}
	identity.Groups, _ = claims.Texts(p.settings.GroupsClaim)
	// As text, because some providers put the boolean in quotes.
	if email := claims.Text("email"); email != "" && claims.Text("email_verified") == "true" {
		identity.Emails = []string{email}
	}
	return identity
}
