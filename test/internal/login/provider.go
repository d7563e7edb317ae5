// Package login has the two other parties of a sign-in: an OpenID Connect
// provider, built on a server library, and a browser.
package login

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/sluice/sluice/test/internal/harness"
)

// The one client of a provider.
const (
	ClientID     = "sluice"
	ClientSecret = "client-secret"
)

// User is an account of the provider.
type User struct {
	Email      string
	Unverified bool
	Groups     []string
}

// Provider signs in the user that login_hint names, without a page. It demands
// PKCE, and tells about a user only at its userinfo endpoint.
type Provider struct {
	Users map[string]User
	// ClaimsInToken puts what is known of a user in the ID token, and breaks userinfo.
	ClaimsInToken bool
	// Public makes the client one without a secret.
	Public bool
}

// Handler returns the provider as it is served at an endpoint, whose URL is the issuer.
func (p Provider) Handler(t testing.TB, at *harness.Endpoint) http.Handler {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	config := &op.Config{CodeMethodS256: true}
	rand.Read(config.CryptoKey[:])
	store := &storage{Provider: p, key: key, requests: map[string]*request{}}
	handler, err := op.NewProvider(config, store, op.StaticIssuer(Issuer(at)), op.WithAllowInsecure(), op.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	return handler
}

// Issuer returns the URL of a provider at that endpoint.
func Issuer(at *harness.Endpoint) string {
	if at.Protocol.TLS() {
		return "https://" + at.Address
	}
	return "http://" + at.Address
}

// storage has what the code flow needs. The library calls nothing else of the embedded interface.
type storage struct {
	op.Storage
	Provider
	key *ecdsa.PrivateKey

	mu       sync.Mutex
	requests map[string]*request // by id, and by code
}

func (s *storage) CreateAuthRequest(_ context.Context, r *oidc.AuthRequest, _ string) (op.AuthRequest, error) {
	if r.CodeChallengeMethod != oidc.CodeChallengeMethodS256 || r.Nonce == "" || r.State == "" {
		return nil, oidc.ErrInvalidRequest().WithDescription("PKCE, a nonce and a state are required")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := rand.Text()
	s.requests[id] = &request{id, r}
	return s.requests[id], nil
}

func (s *storage) AuthRequestByID(_ context.Context, id string) (op.AuthRequest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.requests[id]; r != nil && s.requests[r.id] != nil {
		return r, nil
	}
	return nil, errors.New("no such request")
}

func (s *storage) AuthRequestByCode(ctx context.Context, code string) (op.AuthRequest, error) {
	return s.AuthRequestByID(ctx, code)
}

func (s *storage) SaveAuthCode(_ context.Context, id, code string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[code] = s.requests[id]
	return nil
}

func (s *storage) DeleteAuthRequest(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.requests, id)
	return nil
}

func (*storage) CreateAccessToken(context.Context, op.TokenRequest) (string, time.Time, error) {
	return rand.Text(), time.Now().Add(time.Hour), nil
}

func (s *storage) GetClientByClientID(context.Context, string) (op.Client, error) {
	return client{s.Provider}, nil
}

func (*storage) AuthorizeClientIDSecret(_ context.Context, id, secret string) error {
	if id != ClientID || secret != ClientSecret {
		return errors.New("wrong client")
	}
	return nil
}

func (s *storage) SetUserinfoFromScopes(_ context.Context, info *oidc.UserInfo, subject, _ string, _ []string) error {
	if info.Subject = subject; s.ClaimsInToken {
		s.describe(info)
	}
	return nil
}

func (s *storage) SetUserinfoFromToken(_ context.Context, info *oidc.UserInfo, _, subject, _ string) error {
	if s.ClaimsInToken {
		return errors.New("the ID token has it all")
	}
	info.Subject = subject
	s.describe(info)
	return nil
}

func (s *storage) describe(info *oidc.UserInfo) {
	user := s.Users[info.Subject]
	info.Email, info.EmailVerified = user.Email, oidc.Bool(!user.Unverified)
	info.AppendClaims("groups", user.Groups)
}

func (s *storage) SigningKey(context.Context) (op.SigningKey, error) { return key{s.key}, nil }

func (s *storage) KeySet(context.Context) ([]op.Key, error) {
	return []op.Key{key{s.key.Public()}}, nil
}

func (*storage) SignatureAlgorithms(context.Context) ([]jose.SignatureAlgorithm, error) {
	return []jose.SignatureAlgorithm{jose.ES256}, nil
}

type key struct{ half any }

func (key) ID() string                                  { return "1" }
func (key) Use() string                                 { return "sig" }
func (key) Algorithm() jose.SignatureAlgorithm          { return jose.ES256 }
func (key) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.ES256 }
func (k key) Key() any                                  { return k.half }

type request struct {
	id string
	*oidc.AuthRequest
}

func (r *request) GetID() string        { return r.id }
func (*request) GetACR() string         { return "" }
func (*request) GetAMR() []string       { return nil }
func (*request) GetAudience() []string  { return []string{ClientID} }
func (*request) GetAuthTime() time.Time { return time.Now() }
func (*request) GetClientID() string    { return ClientID }
func (r *request) GetNonce() string     { return r.Nonce }
func (r *request) GetScopes() []string  { return r.Scopes }
func (r *request) GetSubject() string   { return cmp.Or(r.LoginHint, "nobody") }
func (*request) Done() bool             { return true }
func (r *request) GetCodeChallenge() *oidc.CodeChallenge {
	return &oidc.CodeChallenge{Challenge: r.CodeChallenge, Method: r.CodeChallengeMethod}
}

type client struct{ Provider }

func (client) GetID() string                          { return ClientID }
func (client) RedirectURIs() []string                 { return nil }
func (client) RedirectURIGlobs() []string             { return []string{"http{,s}://*.test/**/callback"} }
func (client) PostLogoutRedirectURIs() []string       { return nil }
func (client) PostLogoutRedirectURIGlobs() []string   { return nil }
func (client) ApplicationType() op.ApplicationType    { return op.ApplicationTypeWeb }
func (client) ResponseTypes() []oidc.ResponseType     { return []oidc.ResponseType{oidc.ResponseTypeCode} }
func (client) GrantTypes() []oidc.GrantType           { return []oidc.GrantType{oidc.GrantTypeCode} }
func (client) LoginURL(id string) string              { return "/authorize/callback?id=" + id }
func (client) AccessTokenType() op.AccessTokenType    { return op.AccessTokenTypeBearer }
func (client) IDTokenLifetime() time.Duration         { return time.Hour }
func (client) DevMode() bool                          { return true }
func (client) IsScopeAllowed(string) bool             { return true }
func (c client) IDTokenUserinfoClaimsAssertion() bool { return c.ClaimsInToken }
func (client) ClockSkew() time.Duration               { return 0 }

func (client) RestrictAdditionalIdTokenScopes() func([]string) []string { //nolint:revive // the library's name
	return slices.Clone[[]string]
}

func (client) RestrictAdditionalAccessTokenScopes() func([]string) []string {
	return slices.Clone[[]string]
}

func (c client) AuthMethod() oidc.AuthMethod {
	if c.Public {
		return oidc.AuthMethodNone
	}
	return oidc.AuthMethodBasic
}
