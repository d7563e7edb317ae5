package blocks

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// mirrorOverhead is about what a copy holds besides its fields and its body.
const mirrorOverhead = 4 << 10

type mirror struct {
	*route.Mirror
	host, path, query template
	env               Env
	backend           exchange.Handler
	closeBackend      func()
	inFlight          atomic.Int64
	complaints        rate.Sometimes

	open   context.Context //nolint:containedctx // the life of the block
	cancel context.CancelFunc
}

func newMirror(settings *route.Mirror, env Env) (Block, error) {
	target, err := route.ParseUpstream(settings.Upstream)
	if err != nil {
		return nil, err
	}
	target.Tenant = env.Tenant
	backend := route.NewBackend(target)
	backend.MaxInFlight = settings.MaxInFlight
	b := &mirror{Mirror: settings, env: env, complaints: rate.Sometimes{Interval: time.Minute}}
	path, query := settings.Target()
	b.host, b.path, b.query = newTemplate(settings.Host), newTemplate(path), newTemplate(query)
	b.backend, b.closeBackend = env.Upstreams.Open(env.Name, backend)
	b.open, b.cancel = context.WithCancel(context.Background())
	return b, nil
}

// Close gives up the copies in flight.
func (b *mirror) Close() {
	b.cancel()
	b.closeBackend()
}

func (b *mirror) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if ex.Request.Upgrade == nil && rand.Float64()*100 < b.Percent {
		b.copyRequest(ex)
	}
	return next.Handle(ex)
}

func (b *mirror) copyRequest(ex *exchange.Exchange) {
	request := &ex.Request
	if !b.SkipBody && request.Length > int64(b.MaxBody) {
		b.complain("its body is larger than max_body")
		return
	}
	host, target, err := b.address(ex)
	if err != nil {
		b.complain(err.Error())
		return
	}
	c := &mirrorCopy{block: b}
	if !c.take(mirrorOverhead + len(host) + len(target) + mirrorFieldsSize(&request.Header)) {
		return
	}
	c.fork = ex.Fork()
	copied := &c.fork.Request
	copied.Length, copied.AcceptsTrailers = request.Length, request.AcceptsTrailers
	if b.host != nil {
		copied.Host = copied.Header.Keep(host)
	}
	if b.path != nil {
		copied.Target = copied.Header.Keep(target)
	}
	if b.SkipBody && request.Body != nil {
		copied.Length = 0
		copied.Header.Delete("Trailer")
	}
	if b.SkipBody || request.Body == nil {
		c.send()
		return
	}
	tee := &mirrorTee{Body: request.Body, trailer: &request.Trailer, pending: c}
	request.Body = tee
	ex.Hold(tee)
}

// address returns the Host and the target of a request's copy.
func (b *mirror) address(ex *exchange.Exchange) (host, target []byte, err error) {
	host, target = ex.Request.Host, ex.Request.Target
	if b.host != nil {
		host = b.host.expand(ex, inField)
		err = checkBuiltHost(ex, host)
	}
	if b.path != nil {
		target = b.path.expandPath(ex)
		err = cmp.Or(err, checkBuiltPath(ex, target))
	}
	if query := b.query.expand(ex, inQuery); len(query) > 0 {
		target = concat(ex, target, []byte("?"), query)
	}
	return host, target, err
}

// complain logs on another goroutine, so that a slow log holds up no real request.
func (b *mirror) complain(reason string) {
	if b.open.Err() != nil {
		return
	}
	b.complaints.Do(func() {
		b.env.Go(func() { b.env.Log.Warn("request not mirrored", "block", b.env.Name, "reason", reason) })
	})
}
