package cache

import (
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// streamPatience is how long others wait for a body without a length. They
// cannot read along, because it may turn out too large to keep for the slowest.
const streamPatience = 500 * time.Millisecond

var errWrongLength = errors.New("the body does not have its declared length")

// filling moves a reply's body from the fork into memory, at the upstream's pace.
type filling struct {
	cache *Cache
	fetch *fetch
	entry *entry
	// relay reads the fork, and is handed to the first client if the body outgrows the cache.
	relay
	declared, size int64
}

// keep begins to store the fork's reply as e, if there is room, and claims its body for r.
func (c *Cache) keep(r *request, f *fetch, e *entry) bool {
	reply := &f.fork.Response
	length := reply.Length
	if reply.Body == nil {
		length = 0
	}
	e.body = &body{length: length, holders: 1, filler: f, charged: max(length, 0)}

	c.mu.Lock()
	c.removeFunc(f.resource, func(old *entry) bool { return old.body != nil && r.matches(old.selector) })
	if !c.current(f) || length > c.maxBody || !c.reserve(e.body.charged) {
		c.mu.Unlock()
		return false
	}
	f.body = e.body
	r.ex.Hold(c.claim(nil, e.body))
	switch {
	case length != exchange.NoLength:
		c.publish(f, e)
	case f.settled != nil && f.outcome == pending:
		f.patience.Reset(min(streamPatience, c.settings.MaxWait))
	}
	c.mu.Unlock()

	fill := &filling{cache: c, fetch: f, entry: e, declared: length, relay: relay{fork: f.fork, trailer: &r.ex.Response.Trailer}}
	if reply.Body == nil {
		fill.finish(io.EOF)
		return true
	}
	// A small reply has arrived with its head, and needs no goroutine.
	for reply.Body.Ready() {
		if !fill.step() {
			return true
		}
	}
	c.spawn(fill.run)
	return true
}

// publish puts e in the index, and tells those who wait. The mutex is held.
func (c *Cache) publish(f *fetch, e *entry) {
	if !c.put(f, e, time.Now()) {
		f.settle(unshared)
		return
	}
	c.removeFunc(f.resource, func(old *entry) bool { return old.body == nil && old.selector == f.selector })
	f.settle(shared)
}

func (fl *filling) run() {
	for fl.step() {
	}
}

// step moves one piece, and reports whether there is more to move.
func (fl *filling) step() bool {
	fl.fork.Progress.Touch()
	piece, err := fl.read()
	ended := err == io.EOF //nolint:errorlint // the contract of a body
	fl.size += int64(len(piece))
	switch {
	case err != nil && !ended:
	case fl.declared != exchange.NoLength && (fl.size > fl.declared || ended && fl.size < fl.declared):
		err = errWrongLength
	case fl.declared == exchange.NoLength && !fl.charge(int64(len(piece))):
		fl.piece, fl.err = piece, err
		fl.handOver()
		return false
	default:
		fl.entry.body.append(piece)
	}
	if err != nil {
		fl.finish(err)
	}
	return err == nil
}

// read turns a panic into a broken body, as those who read along would wait for ever.
func (fl *filling) read() (_ []byte, err error) {
	defer wire.Contain(fl.fork.Peer.Log, func() { err = wire.ErrPanic })
	return fl.fork.Response.Body.Next()
}

func (fl *filling) charge(n int64) bool {
	c := fl.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if fl.size > c.maxBody || !c.current(fl.fetch) || !c.reserve(n) {
		return false
	}
	fl.entry.body.charged += n
	return true
}

func (fl *filling) finish(err error) {
	c, f, b := fl.cache, fl.fetch, fl.entry.body
	trailer := &fl.fork.Response.Trailer
	// The index changes under the same lock, so a client that has seen the end finds it changed.
	c.mu.Lock()
	if err == io.EOF { //nolint:errorlint // the contract of a body
		b.complete(trailer)
		if size := sizeOf(trailer); size == 0 || c.reserve(size) {
			b.charged, b.filler = b.charged+size, nil
		}
	} else {
		b.breakOff(err, nil)
		f.settle(failed)
	}
	if c.discard(f); b.filler == nil && fl.declared == exchange.NoLength {
		c.publish(f, fl.entry)
	}
	// The fork has nothing left to cancel, and the last reader may now leave at any moment.
	f.tickets++
	c.mu.Unlock()
	c.end(f)
}

func (fl *filling) handOver() {
	c, f := fl.cache, fl.fetch
	c.mu.Lock()
	c.pass(f)
	fl.entry.body.breakOff(errOutgrown, &fl.relay)
	f.relayed = true
	unwanted := f.firstGone
	c.mu.Unlock()
	if unwanted {
		c.end(f)
	}
}
