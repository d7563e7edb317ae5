package upstream

import (
	"errors"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Share is a backend's part of a location's requests.
type Share struct {
	Name     string
	Weight   int
	Balancer *Balancer
}

// Dispatcher is the last handler of a location: it chooses among the location's
// backends, and holds the rules that are the location's rather than theirs.
type Dispatcher struct {
	shares   []Share
	total    uint64 // of the weights
	schedule []int32
	turn     atomic.Uint64
	retry    route.Retry
	sticky   *Sticky
}

// NewDispatcher returns a dispatcher over the shares that have a weight. Sticky may be nil.
func NewDispatcher(shares []Share, retry route.Retry, sticky *Sticky) *Dispatcher {
	d := &Dispatcher{retry: retry, sticky: sticky}
	d.retry.SetDefaults()
	var weights []int64
	for _, share := range shares {
		if share.Weight > 0 {
			d.shares, weights = append(d.shares, share), append(weights, int64(share.Weight))
			d.total += uint64(share.Weight)
		}
	}
	d.schedule = schedule(weights)
	return d
}

// Handle implements [exchange.Handler].
func (d *Dispatcher) Handle(ex *exchange.Exchange) error {
	c := newCall(ex, &d.retry)
	first, pinned := d.sticky.find(ex, d.shares)
	if first < 0 {
		first = d.choose(ex)
	}
	c.preferred = pinned
	var err error = errNoUpstream
	for i := range d.shares {
		share := &d.shares[(first+i)%len(d.shares)]
		if err = share.Balancer.serve(&c); err == nil {
			if d.sticky != nil && c.member != pinned {
				d.sticky.pin(ex, share.Name, c.member)
			}
			return nil
		}
		if !isDown(err) || !c.body.rewind() {
			break
		}
		c.preferred = nil
	}
	return err
}

// isDown reports that a backend took no part in a request, so another group may have it.
// An overloaded one does not count, as its load would only spread.
func isDown(err error) bool {
	if failure, ok := errors.AsType[*wire.UpstreamError](err); ok {
		return failure.Stage < wire.Unanswered
	}
	return errors.Is(err, errNoUpstream) || errors.Is(err, errUnresolved)
}

// choose returns the index of a share.
func (d *Dispatcher) choose(ex *exchange.Exchange) int {
	if len(d.shares) < 2 {
		return 0
	}
	if g := d.shares[0].Balancer.group.Load(); g.balance == route.Hash {
		if key := KeyOf(ex, g.hashBy); len(key) > 0 {
			// A key keeps its place on the line of weights, so a growing canary only gains keys.
			place := xxhash.Sum64(key) >> 32 * d.total >> 32
			for i, share := range d.shares {
				if place < uint64(share.Weight) {
					return i
				}
				place -= uint64(share.Weight)
			}
		}
	}
	return int(d.schedule[(d.turn.Add(1)-1)%uint64(len(d.schedule))])
}
