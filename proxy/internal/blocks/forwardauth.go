package blocks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// maxAuthPage bounds the body of the service's reply, such as a sign-in page.
const maxAuthPage = 256 << 10

var (
	errAuthPageSize  = errors.New("the reply's body is larger than 256 KiB")
	errAuthLoop      = errors.New("its url leads back to the location that it guards: give that path a location without forward_auth")
	errAuthUnknown   = unauthorized("authentication is needed")
	errAuthForbidden = &exchange.Error{Status: http.StatusForbidden, Type: "http_request_denied", Message: "this request is not admitted"}
)

type forwardAuth struct {
	*route.ForwardAuth
	service      exchange.Handler
	closeService func()
	// host and target are those of the question, unless there are templates for them.
	host, target              []byte
	hostTemplate, path, query template
	headers                   []authHeader
	// fields are set on an admitted request, each from the reply's field at the same index of sources.
	fields  identityFields
	sources []string
	exempt  addressSet
	signin  *signin    // nil without Signin
	cache   *authCache // nil without Cache

	warn     func(error)
	warnings rate.Sometimes
}

type authHeader struct {
	name  string
	value template
}

// authAnswer is what matters of the service's reply. It never changes, as requests may share it.
type authAnswer struct {
	status int
	user   string
	// fields are for the request if it is admitted, and else for the client.
	fields  []authField
	page    []byte
	cookies []string
	// usable is false for a reply that neither admits nor refuses.
	usable bool
}

type authField struct{ name, value string }

func newForwardAuth(settings *route.ForwardAuth, env Env) (Block, error) {
	upstream, serviceURL, err := settings.Service()
	if err != nil {
		return nil, err
	}
	path, query := settings.Target()
	b := &forwardAuth{
		ForwardAuth:  settings,
		host:         []byte(serviceURL.Host),
		target:       []byte(serviceURL.RequestURI()),
		hostTemplate: newTemplate(settings.Host), path: newTemplate(path), query: newTemplate(query),
		exempt:   newAddressSet(settings.Exempt),
		signin:   newSignin(settings),
		warn:     providerWarning(env, "authentication service failed"),
		warnings: rate.Sometimes{Interval: 10 * time.Second},
	}
	b.fields, b.sources = settings.CopiedFields()
	for _, name := range slices.Sorted(maps.Keys(settings.Headers)) {
		b.headers = append(b.headers, authHeader{name, newTemplate(settings.Headers[name])})
	}
	if settings.Cache != nil {
		b.cache = &authCache{AuthCache: settings.Cache, key: newTemplate(settings.Cache.Key), budget: &env.Budgets.cache}
	}
	upstream.Tenant = env.Tenant
	b.service, b.closeService = env.Upstreams.Open(env.Name, route.NewBackend(upstream))
	return b, nil
}

func (b *forwardAuth) Close() {
	b.closeService()
	if b.cache != nil {
		b.cache.close()
	}
}

func (b *forwardAuth) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if b.exempt.contains(ex.ClientIP) {
		b.fields.admit(ex, "")
		return next.Handle(ex)
	}
	answer, err := b.consult(ex)
	switch {
	case err != nil:
		return err
	case answer.status/100 != 2:
		if err := b.refuse(ex, answer); err != nil {
			return err
		}
	default:
		b.fields.admit(ex, answer.user)
		answer.addFields(&ex.Request.Header)
		if len(answer.cookies) == 0 {
			return next.Handle(ex)
		}
		// A session that the service has renewed may have to reach the client with any reply.
		ex.Complete(next)
	}
	if class := ex.Response.Status / 100; b.Cookies == route.CookiesAlways || class == 2 || class == 3 {
		for _, cookie := range answer.cookies {
			ex.Response.Header.Add("Set-Cookie", cookie)
		}
	}
	return nil
}

// consult returns an answer that admits or refuses, or else the error for the client.
func (b *forwardAuth) consult(ex *exchange.Exchange) (*authAnswer, error) {
	question := b.question(ex)
	defer question.Recycle()
	if err := b.address(ex, &question.Request); err != nil {
		return nil, err
	}
	answer, err := b.recallOrAsk(ex, question)
	switch {
	case err == nil && answer.usable:
		return answer, nil
	case ex.Err() != nil:
		return nil, ex.Err()
	case err == nil:
		err = fmt.Errorf("the authentication service answered %d", answer.status)
	}
	b.warnings.Do(func() { b.warn(err) })
	if b.Strict {
		return nil, &exchange.Error{Status: http.StatusInternalServerError, Type: "destination_unavailable", Message: undecidedMessage, Cause: err}
	}
	return nil, undecided(ex, err)
}

func (b *forwardAuth) recallOrAsk(ex, question *exchange.Exchange) (*authAnswer, error) {
	if b.isOwnQuestion(ex) {
		return nil, errAuthLoop
	}
	ask := func() (*authAnswer, error) {
		page, err := b.ask(ex.Context(), question)
		if err != nil {
			return nil, err
		}
		return b.read(&question.Response, page), nil
	}
	if b.cache != nil {
		if key, usable := b.cache.keyOf(ex, &question.Request); usable {
			return b.cache.answer(ex, key, ask)
		}
	}
	return ask()
}

// isOwnQuestion reports a request that would be asked about without end. A client that imitates one is only refused.
func (b *forwardAuth) isOwnQuestion(ex *exchange.Exchange) bool {
	return bytes.Equal(sentTarget(ex), b.target) && bytes.Equal(ex.Request.Host, b.host) && ex.Request.Header.Get("X-Original-URL") != nil
}

// read copies from a reply what the block will use.
func (b *forwardAuth) read(reply *exchange.Response, page []byte) *authAnswer {
	status, header := reply.Status, &reply.Header
	answer := &authAnswer{status: status, usable: true}
	for cookie := range header.Values("Set-Cookie") {
		answer.cookies = append(answer.cookies, string(cookie))
	}
	header.Delete("Set-Cookie")
	keep := func(name, source string) {
		for value := range header.Values(source) {
			answer.fields = append(answer.fields, authField{name, string(value)})
		}
	}
	switch {
	case status/100 == 2:
		for _, name := range [...]string{"Remote-User", "X-Auth-Request-Email", "X-Auth-Request-User", "X-Forwarded-User"} {
			answer.user = cmp.Or(answer.user, string(header.Get(name)))
		}
		for i, name := range b.fields {
			keep(name, b.sources[i])
		}
	case status == http.StatusUnauthorized && b.signin != nil, status == http.StatusForbidden && b.Strict:
	case status == http.StatusUnauthorized && b.Strict:
		keep("WWW-Authenticate", "WWW-Authenticate")
	case status == http.StatusUnauthorized, status == http.StatusForbidden, !b.Strict && status/100 == 3 && header.Get("Location") != nil:
		answer.page = page
		for _, f := range header.Fields {
			answer.fields = append(answer.fields, authField{string(f.Name), string(f.Value)})
		}
	default:
		answer.usable = false
	}
	return answer
}

func (a *authAnswer) addFields(header *exchange.Header) {
	for _, f := range a.fields {
		header.Add(f.name, f.value)
	}
}

func (b *forwardAuth) refuse(ex *exchange.Exchange, answer *authAnswer) error {
	switch {
	case answer.status == http.StatusUnauthorized && b.signin != nil:
		return b.signin.redirect(ex)
	case !b.Strict:
		ex.Response.SetStatic(answer.status, answer.page)
	case answer.status == http.StatusUnauthorized:
		ex.Fail(errAuthUnknown)
	default:
		ex.Fail(errAuthForbidden)
	}
	answer.addFields(&ex.Response.Header)
	return nil
}
