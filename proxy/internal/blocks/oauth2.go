package blocks

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

const (
	// loginTime is how long a user may take at the provider.
	loginTime = 15 * time.Minute
	// redeemTimeout covers all calls to the provider for one callback.
	redeemTimeout = 30 * time.Second
)

var (
	errNotSignedIn   = unauthorized("sign in with a browser first")
	errUnknownLogin  = exchange.BadRequest("this sign-in has expired, or was not begun in this browser: open the page again")
	errForeignIssuer = exchange.BadRequest("this sign-in comes from another provider")
)

type oauth2Auth struct {
	*route.OAuth2
	providerLink
	provider idp.Provider
	cookies  loginCookies
	guests   guestList
	fields   identityFields

	warn     func(error)
	warnings rate.Sometimes
}

func newOAuth2(settings *route.OAuth2, env Env) (Block, error) {
	client, err := providerClient(settings.TLS, env)
	if err != nil {
		return nil, err
	}
	provider := idp.NewProvider(settings, client, providerWarning(env, "provider not discovered"))
	return &oauth2Auth{
		OAuth2:       settings,
		providerLink: followProvider(env, client, provider.Follow),
		provider:     provider,
		cookies:      newLoginCookies(settings, env),
		guests:       newGuestList(settings),
		fields:       identityFieldsOf(settings.UserHeader, settings.EmailHeader, settings.GroupsHeader),
		warn:         providerWarning(env, "sign-in failed"),
		warnings:     rate.Sometimes{Interval: 10 * time.Second},
	}, nil
}

func (b *oauth2Auth) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	switch string(ex.Request.Path) {
	case b.CallbackPath:
		return b.finishLogin(ex)
	case b.SignOutPath:
		b.signOut(ex)
		return nil
	}
	session, found := b.cookies.session(ex)
	// The shorter of two lifetimes counts: that at the login, and this block's now.
	if !found || ex.Start.Sub(session.Began) >= min(session.Lifetime, b.SessionLifetime) {
		return b.beginLogin(ex)
	}
	email, listed := b.guests.find(session.Identity)
	if !listed {
		return &exchange.Error{
			Status: http.StatusForbidden, Type: "http_request_denied",
			Message: "this account may not enter; to use another, sign out at " + b.SignOutPath,
			Cause:   fmt.Errorf("user %q with the verified addresses %q is on no allow list", session.User, session.Emails),
		}
	}
	removeLoginCookies(&ex.Request.Header)
	b.fields.admit(ex, cmp.Or(email, session.User))
	addIdentity(ex, b.UserHeader, session.User)
	addIdentity(ex, b.EmailHeader, email)
	addIdentityList(ex, b.GroupsHeader, session.Groups)
	return next.Handle(ex)
}

// isNavigation reports whether a person would see the provider's page, and lose nothing by it.
func isNavigation(r *exchange.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	// Browsers send Fetch Metadata only to secure origins.
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != nil {
		return string(mode) == "navigate"
	}
	return bytes.Contains(r.Header.Get("Accept"), []byte("text/html"))
}

func (b *oauth2Auth) beginLogin(ex *exchange.Exchange) error {
	if !isNavigation(&ex.Request) {
		return challenge(ex, errNotSignedIn, "Cookie") // no registered scheme stands for a login page
	}
	login := pendingLogin{Attempt: idp.NewAttempt(), Began: ex.Start, Lifetime: b.SessionLifetime, Target: returnTarget(ex)}
	location, err := b.provider.LoginURL(ex.Context(), requestOrigin(ex)+b.CallbackPath, login.Attempt)
	if err == nil {
		err = b.cookies.setPending(ex, login)
	}
	if err != nil {
		return undecided(ex, err)
	}
	sendBrowser(ex, location)
	return nil
}

// returnTarget returns as much of the target as fits a cookie.
func returnTarget(ex *exchange.Exchange) []byte {
	for _, target := range [][]byte{sentTarget(ex), sentPath(ex)} {
		if len(target) <= maxReturnTarget {
			return target
		}
	}
	return []byte("/")
}

// finishLogin only finds out who the user is. The session may serve locations with other allow lists.
func (b *oauth2Auth) finishLogin(ex *exchange.Exchange) error {
	request := &ex.Request
	login, found := b.cookies.pending(ex, string(request.Query("state")))
	if !found || ex.Start.Sub(login.Began) >= loginTime {
		return errUnknownLogin
	}
	if err := b.redeem(ex, login); err != nil {
		ex.Fail(err)
	} else {
		// With the origin in front, not even a target such as "//host" leads elsewhere.
		sendBrowser(ex, requestOrigin(ex)+string(login.Target))
	}
	b.cookies.endPending(ex, login.State)
	return nil
}

func (b *oauth2Auth) redeem(ex *exchange.Exchange, login pendingLogin) error {
	request := &ex.Request
	code, issuer := request.Query("code"), request.Query("iss")
	if issuer != nil && b.Provider == route.OIDC && string(issuer) != b.Issuer { // RFC 9207
		return errForeignIssuer
	}
	if len(code) == 0 {
		return &exchange.Error{
			Status: http.StatusForbidden, Type: "http_request_denied", Message: "the provider refused the sign-in",
			Cause: fmt.Errorf("%.100q: %.300q", request.Query("error"), request.Query("error_description")),
		}
	}
	ctx, cancel := context.WithTimeout(ex.Context(), redeemTimeout)
	defer cancel()
	identity, err := b.provider.Redeem(ctx, requestOrigin(ex)+b.CallbackPath, login.Attempt, string(code))
	if err == nil {
		err = b.cookies.setSession(ex, loginSession{Identity: identity, Began: ex.Start, Lifetime: login.Lifetime})
	}
	if gone := ex.Err(); err == nil || gone != nil {
		return gone
	}
	b.warnings.Do(func() { b.warn(err) })
	return &exchange.Error{Status: http.StatusBadGateway, Type: "http_protocol_error", Message: "the sign-in could not be completed", Cause: fmt.Errorf("%.500s", err.Error())}
}

func (b *oauth2Auth) signOut(ex *exchange.Exchange) {
	b.cookies.endSession(ex, 0)
	if b.AfterSignOut != "" {
		sendBrowser(ex, b.AfterSignOut)
		return
	}
	ex.Response.Header.Add("Content-Type", "text/plain; charset=utf-8")
	ex.Response.Header.Add("Cache-Control", "no-store")
	ex.Response.SetStatic(http.StatusOK, []byte("You are signed out.\n"))
}
