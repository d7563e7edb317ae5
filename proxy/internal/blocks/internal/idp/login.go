package idp

import (
	"context"
	"crypto/rand"

	"golang.org/x/oauth2"

	"github.com/sluice/sluice/internal/route"
)

// Identity is who has signed in.
type Identity struct {
	User string `json:"u"`
	// Emails are only those that the provider has verified, the primary one first.
	Emails []string `json:"e,omitempty"`
	Groups []string `json:"g,omitempty"`
}

// Attempt is the secrets of one login, from the redirect to the callback.
type Attempt struct {
	State    string `json:"s"`
	Nonce    string `json:"n"`
	Verifier string `json:"v"` // RFC 7636
}

// NewAttempt returns fresh secrets.
func NewAttempt() Attempt {
	return Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
}

// Provider runs the authorization code flow (RFC 6749 §4.1).
type Provider interface {
	// Follow keeps what is known of the provider current until ctx ends.
	Follow(ctx context.Context)
	// LoginURL returns where to send the browser.
	LoginURL(ctx context.Context, callback string, attempt Attempt) (string, error)
	// Redeem exchanges the code that the browser came back with.
	Redeem(ctx context.Context, callback string, attempt Attempt, code string) (Identity, error)
}

// NewProvider returns a provider that tells complain of each failure to follow it.
func NewProvider(settings *route.OAuth2, client *Client, complain func(error)) Provider {
	app := application{settings, client}
	if settings.Provider == route.GitHub {
		return newGitHub(app)
	}
	return newOpenID(app, complain)
}

// application is Sluice as the client of a provider.
type application struct {
	settings *route.OAuth2
	client   *Client
}

func (a application) config(endpoint oauth2.Endpoint, callback string) *oauth2.Config {
	s := a.settings
	return &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Scopes: s.RequestedScopes(), Endpoint: endpoint, RedirectURL: callback}
}

// context hands the client to the libraries.
func (a application) context(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, a.client.Client)
}
