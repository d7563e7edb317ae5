package upstream

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// Share is a backend's part of a location's requests.
type Share struct {
	Name     string
	Weight   int
	Backup   bool
	Balancer *Balancer
}

// Steering chooses a share by what a request holds.
type Steering interface {
	// Names reports whether it can choose the share of that name.
	Names(share string) bool
	// Steer returns the name of the share for a request, if it has one.
	Steer(*exchange.Request) (share string, ok bool, err error)
}

// Dispatcher is the last handler of a location: it chooses among the location's
// backends, and holds the rules that are the location's rather than theirs.
type Dispatcher struct {
	// shares has the weighted ones, then the backups, then those that only steering leads to.
	shares            []Share
	weighted, backups int
	// Each turn moves a stride along the line of the weights, whose length is total.
	total, stride uint64
	turn          atomic.Uint64
	retry         route.Retry
	sticky        *Sticky
	steering      Steering
}

// NewDispatcher returns a dispatcher over the shares that a request can reach. Sticky and steering may be nil.
func NewDispatcher(shares []Share, retry route.Retry, sticky *Sticky, steering Steering) *Dispatcher {
	d := &Dispatcher{retry: retry, sticky: sticky, steering: steering}
	d.retry.SetDefaults()
	var backups, steered []Share
	var divisor uint64
	for _, share := range shares {
		switch {
		case share.Backup:
			backups = append(backups, share)
		case share.Weight > 0:
			d.shares, divisor = append(d.shares, share), gcd(divisor, uint64(share.Weight))
		case steering != nil && steering.Names(share.Name):
			steered = append(steered, share)
		}
	}
	for i := range d.shares {
		d.shares[i].Weight /= int(divisor)
		d.total += uint64(d.shares[i].Weight)
	}
	d.weighted, d.backups, d.stride = len(d.shares), len(backups), strideFor(d.total)
	d.shares = slices.Concat(d.shares, backups, steered)
	return d
}

// strideFor returns a step that visits every place once in a cycle, so the shares
// are exact. Near the golden section, it also spreads the turns of each evenly.
func strideFor(total uint64) uint64 {
	stride := uint64(math.Round(float64(total) / math.Phi))
	for total > 0 && gcd(stride, total) != 1 {
		stride++
	}
	return stride
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Handle implements [exchange.Handler].
func (d *Dispatcher) Handle(ex *exchange.Exchange) error {
	asked, pinned := d.sticky.find(ex, d.shares)
	if asked < 0 || d.shares[asked].Backup { // a cookie keeps nobody on a backup
		var err error
		if asked, err = d.steer(&ex.Request); err != nil {
			return err
		}
	}
	c := newCall(ex, &d.retry)
	var err error = errNoUpstream
	if asked >= 0 {
		if err = d.offer(&c, asked, pinned); !c.passesOn(err) {
			return err
		}
	}
	first := asked
	if first < 0 || first >= d.weighted {
		first = d.choose(ex)
	}
	for i := range d.weighted + d.backups {
		if i < d.weighted {
			i = (first + i) % d.weighted
		}
		if i == asked {
			continue
		}
		if err = d.offer(&c, i, pinned); !c.passesOn(err) {
			break
		}
	}
	return err
}

// offer sends the request to a share, and there to pinned if that is one of its members.
func (d *Dispatcher) offer(c *call, index int, pinned *member) error {
	share := &d.shares[index]
	if c.preferred = nil; pinned != nil && share.Balancer.group.Load().memberAt(pinned.endpoint.hash) == pinned {
		c.preferred = pinned
	}
	err := share.Balancer.serve(c)
	if err == nil && d.sticky != nil && c.member != pinned {
		d.sticky.pin(c.ex, share.Name, c.member)
	}
	return err
}

// passesOn prepares the request for another share, if it may go to one after that outcome.
func (c *call) passesOn(err error) bool { return err != nil && isDown(err) && c.body.rewind() }

// isDown reports that a backend took no part in a request, so another group may have it.
// An overloaded one does not count, as its load would only spread.
func isDown(err error) bool {
	if failure, ok := errors.AsType[*wire.UpstreamError](err); ok {
		return failure.Stage < wire.Unanswered
	}
	return errors.Is(err, errNoUpstream) || errors.Is(err, errUnresolved)
}

// steer returns the index of a share, or -1.
func (d *Dispatcher) steer(r *exchange.Request) (int, error) {
	if d.steering == nil {
		return -1, nil
	}
	name, ok, err := d.steering.Steer(r)
	if !ok {
		return -1, err
	}
	return slices.IndexFunc(d.shares, func(s Share) bool { return s.Name == name && !s.Backup }), nil
}

// choose returns the index of a weighted share.
func (d *Dispatcher) choose(ex *exchange.Exchange) int {
	if d.weighted < 2 {
		return 0
	}
	var place uint64
	if key, ok := d.shares[0].Balancer.group.Load().hashOf(ex); ok {
		// A key keeps its place on the line of weights, so a growing canary only gains keys.
		place = key >> 32 * d.total >> 32
	} else {
		place = (d.turn.Add(1) - 1) % d.total * d.stride % d.total
	}
	i := 0
	for ; place >= uint64(d.shares[i].Weight); i++ {
		place -= uint64(d.shares[i].Weight)
	}
	return i
}
