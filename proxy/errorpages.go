package proxy

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// errorPages stands before all of a location. It asks the balancer directly, so a page is never replaced in turn.
type errorPages struct {
	settings *route.ErrorPages
	balancer *upstream.Balancer
	next     exchange.Handler
}

// Handle implements [exchange.Handler].
func (e *errorPages) Handle(ex *exchange.Exchange) error {
	// The copy comes first, because blocks add credentials that are meant for the upstream alone.
	fork, held := ex.Fork(), false
	defer func() {
		if !held {
			fork.Recycle()
		}
	}()
	ex.Complete(e.next)
	if !slices.Contains(e.settings.Statuses, ex.Response.Status) || ex.Err() != nil {
		return nil
	}
	e.ask(&fork.Request, ex)
	held = true
	ex.Hold(follow(ex, fork))
	// Without a page, the reply that there is will do.
	if e.balancer.Handle(fork) == nil {
		replaceResponse(ex, &fork.Response)
	}
	return nil
}

// ask turns a copy of the client's request into the one for the page.
func (e *errorPages) ask(r *exchange.Request, ex *exchange.Exchange) {
	header := &r.Header
	r.Method, r.Target, r.Path = http.MethodGet, header.KeepString("/"), header.KeepString("/")
	header.DeleteFunc(func(f exchange.Field) bool { return !shapesPage(f.Name) })
	set := func(name string, value []byte) {
		header.DeleteFunc(func(f exchange.Field) bool { return exchange.LooksLike(f.Name, name) })
		if len(value) > 0 {
			header.AddBytes(name, value)
		}
	}
	set("X-Code", []byte(strconv.Itoa(ex.Response.Status)))
	set("X-Format", bytes.Join(slices.Collect(header.Values("Accept")), []byte(", ")))
	set("X-Original-URI", ex.Record.Target)
	if len(ex.Record.RequestID) > 0 {
		set("X-Request-ID", ex.Record.RequestID)
	}
	for _, name := range slices.Sorted(maps.Keys(e.settings.Headers)) {
		set(name, []byte(e.settings.Headers[name]))
	}
}

// shapesPage reports a field that a page may depend on. No guard has seen the
// request for it, so any other could pass for an identity that a guard vouches for.
func shapesPage(name []byte) bool {
	known := [...]string{"Accept", "Accept-Encoding", "Accept-Language", "Host", "User-Agent", forwardedFor, forwardedHost, forwardedProto, realIP}
	return slices.ContainsFunc(known[:], func(other string) bool { return exchange.EqualFold(name, other) })
}

func replaceResponse(ex *exchange.Exchange, page *exchange.Response) {
	const challenge = "WWW-Authenticate"
	response, failure := &ex.Response, ex.Failure
	if response.Status == http.StatusUnauthorized {
		for value := range response.Header.Values(challenge) {
			page.Header.AddBytes(challenge, value)
		}
	}
	// What the old reply holds is released at the end, as an upload may still be running.
	ex.DropResponse(ex.Mark())
	ex.Failure = failure // the log still says what went wrong
	page.Header.Delete("Trailer")
	keep := response.Header.Keep // a head may be written after the page's exchange is released
	for _, f := range page.Header.Fields {
		response.Header.Append(keep(f.Name), keep(f.Value))
	}
	if page.Reason != nil {
		response.Reason = keep(page.Reason)
	}
	response.Status, response.Length, response.EndsByClose = page.Status, page.Length, page.EndsByClose
	if exchange.HasContent(ex.Request.Method, page.Status) {
		response.Body = page.Body
	}
}

// follower is an exchange that is cancelled with another.
type follower struct {
	fork      *exchange.Exchange
	stop      func() bool
	cancelled chan struct{}
}

// follow leaves OnCancel to the upstream of ex, whose reply may yet be sent.
func follow(ex, fork *exchange.Exchange) *follower {
	f := &follower{fork: fork, cancelled: make(chan struct{})}
	f.stop = context.AfterFunc(ex.Context(), func() {
		fork.Cancel(exchange.ErrClientGone)
		close(f.cancelled)
	})
	return f
}

// Release implements [exchange.Resource].
func (f *follower) Release() {
	if !f.stop() {
		<-f.cancelled
	}
	f.fork.Recycle()
}
