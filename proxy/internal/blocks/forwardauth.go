package blocks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// maxAuthPage bounds the body of the service's reply, such as a sign-in page.
const maxAuthPage = 256 << 10

var errAuthPageSize = errors.New("the reply's body is larger than 256 KiB")

type forwardAuth struct {
	*route.ForwardAuth
	service      exchange.Handler
	closeService func()
	host, target []byte
	timeouts     exchange.Timeouts
	fields       identityFields
	// signin lacks only the client's URL if signinReturns is set.
	signin        string
	signinReturns bool

	warn     func(error)
	warnings rate.Sometimes
}

func newForwardAuth(settings *route.ForwardAuth, env Env) (Block, error) {
	upstream, serviceURL, err := settings.Service()
	if err != nil {
		return nil, err
	}
	signin, err := url.Parse(settings.Signin)
	if err != nil {
		return nil, err
	}
	b := &forwardAuth{
		ForwardAuth: settings,
		host:        []byte(serviceURL.Host),
		target:      []byte(serviceURL.RequestURI()),
		// Half, so that there is time to try another address.
		timeouts: exchange.Timeouts{Connect: settings.Timeout / 2, Response: settings.Timeout, Idle: settings.Timeout},
		fields:   settings.ResponseHeaders,
		warn:     providerWarning(env, "authentication service failed"),
		warnings: rate.Sometimes{Interval: 10 * time.Second},
	}
	if b.signinReturns = !signin.Query().Has(settings.SigninParameter); b.signinReturns {
		if signin.RawQuery != "" {
			signin.RawQuery += "&"
		}
		signin.RawQuery += url.QueryEscape(settings.SigninParameter) + "="
	}
	b.signin = signin.String()
	upstream.Tenant = env.Tenant
	b.service, b.closeService = env.Upstreams.Open(env.Name, route.NewBackend(upstream))
	return b, nil
}

func (b *forwardAuth) Close() { b.closeService() }

func (b *forwardAuth) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	admitted, cookies, err := b.decide(ex)
	switch {
	case err != nil:
		if ex.Err() == nil {
			b.warnings.Do(func() { b.warn(err) })
		}
		return undecided(ex, err)
	case admitted && len(cookies) == 0:
		return next.Handle(ex)
	case admitted:
		// A session that the service has renewed must reach the client with any reply.
		ex.Complete(next)
	}
	for _, cookie := range cookies {
		ex.Response.Header.Add("Set-Cookie", cookie)
	}
	return nil
}

// decide either readies the request for the upstream, or sets its response.
// The service's cookies are left to the caller.
func (b *forwardAuth) decide(ex *exchange.Exchange) (admitted bool, cookies []string, _ error) {
	question := b.question(ex)
	defer question.Recycle()
	page, err := b.ask(ex.Context(), question)
	if err != nil {
		return false, nil, err
	}
	answer := &question.Response
	for cookie := range answer.Header.Values("Set-Cookie") {
		cookies = append(cookies, string(cookie))
	}
	answer.Header.Delete("Set-Cookie")

	switch status := answer.Status; {
	case status/100 == 2:
		b.admit(ex, &answer.Header)
		return true, cookies, nil
	case status == http.StatusUnauthorized && b.Signin != "":
		sendBrowser(ex, b.signinURL(ex))
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status/100 == 3 && answer.Header.Get("Location") != nil:
		header := &ex.Response.Header
		for _, f := range answer.Header.Fields {
			header.Append(header.Keep(f.Name), header.Keep(f.Value))
		}
		ex.Response.SetStatic(status, page)
	default:
		return false, nil, fmt.Errorf("the authentication service answered %d", status)
	}
	return false, cookies, nil
}

// question returns the request to the service, which describes the client's.
func (b *forwardAuth) question(ex *exchange.Exchange) *exchange.Exchange {
	question := ex.Fork()
	question.Timeouts = b.timeouts
	request := &question.Request
	request.Method, request.Host, request.Target = http.MethodGet, b.host, b.target
	header := &request.Header
	header.DeleteFunc(b.withholds)
	if ex.Record.User == nil { // later, such a field may be an earlier block's
		header.DeleteFunc(isCustomaryIdentity)
	}
	header.Add("X-Forwarded-Method", ex.Request.Method)
	header.Add("X-Forwarded-Proto", ex.Scheme())
	header.Add("X-Forwarded-Host", requestAuthority(ex))
	header.AddBytes("X-Forwarded-Uri", sentTarget(ex))
	// The client alone: a service would take the first of a chain, which anyone can write.
	header.AddBytes("X-Forwarded-For", question.ClientText())
	header.AddBytes("X-Real-IP", question.ClientText())
	header.Add("X-Original-Method", ex.Request.Method)
	header.Add("X-Original-URL", originalURL(ex))
	return question
}

func originalURL(ex *exchange.Exchange) string { return requestOrigin(ex) + string(sentTarget(ex)) }

// withholds picks the fields that the service would take for Sluice's word, and
// those that concern the body or the resource and so would change its answer.
func (b *forwardAuth) withholds(f exchange.Field) bool {
	if exchange.EqualFold(f.Name, "Authorization") || exchange.EqualFold(f.Name, "Cookie") {
		return false
	}
	for _, prefix := range [...]string{"X-Original-", "X-Auth-Request-", "Content-", "If-"} {
		if exchange.LooksLike(f.Name[:min(len(f.Name), len(prefix))], prefix) {
			return true
		}
	}
	return f.Kind == exchange.Forwarding || f.Kind == exchange.Lookalike || b.fields.has(f) ||
		exchange.EqualFold(f.Name, "Range") || exchange.EqualFold(f.Name, "Trailer")
}

// ask returns the body of the service's reply, all within the timeout.
func (b *forwardAuth) ask(ctx context.Context, question *exchange.Exchange) (page []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, b.Timeout)
	defer cancel()
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		question.Cancel(context.Cause(ctx))
		close(cancelled)
	})
	defer func() {
		if !stop() {
			<-cancelled // or it could strike the exchange's next user
		}
	}()

	if err := b.service.Handle(question); err != nil {
		return nil, err
	}
	for body := question.Response.Body; body != nil; {
		piece, err := body.Next()
		switch page = append(page, piece...); {
		case len(page) > maxAuthPage:
			return nil, errAuthPageSize
		case err == io.EOF: //nolint:errorlint // the contract of a body
			return page, nil
		case err != nil:
			return nil, err
		}
	}
	return nil, nil
}

func (b *forwardAuth) admit(ex *exchange.Exchange, answer *exchange.Header) {
	var user []byte
	for _, name := range [...]string{"Remote-User", "X-Auth-Request-Email", "X-Auth-Request-User", "X-Forwarded-User"} {
		if user = answer.Get(name); len(user) > 0 {
			break
		}
	}
	b.fields.admit(ex, string(user))
	for _, name := range b.fields {
		for value := range answer.Values(name) {
			ex.Request.Header.AddBytes(name, value)
		}
	}
}

func (b *forwardAuth) signinURL(ex *exchange.Exchange) string {
	if b.signinReturns {
		return b.signin + url.QueryEscape(originalURL(ex))
	}
	return b.signin
}
