package observe

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Labels name a route as the configuration does. All are empty for the requests
// that no host took.
type Labels struct{ Namespace, Host, Location string }

// at returns the labels without those that are finer than detail.
func (l Labels) at(detail route.Detail) Labels {
	switch detail {
	case route.ByNamespace:
		l.Host, l.Location = "", ""
	case route.ByHost:
		l.Location = ""
	}
	return Labels{labelValue(l.Namespace), labelValue(l.Host), labelValue(l.Location)}
}

func (l Labels) values(more ...string) []string {
	return append([]string{l.Namespace, l.Host, l.Location}, more...)
}

// labelValue mends invalid UTF-8, one byte of which would fail the whole scrape.
func labelValue(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Route counts and logs the exchanges of one location or TCP listener.
type Route struct {
	observer *Observer
	place    *place
	closed   bool // under the observer's lock
	// Unlogged, set before the first use, keeps its exchanges out of the access log.
	Unlogged bool
}

// place is what routes with equal labels share, so that one can succeed another.
type place struct {
	labels Labels
	routes int
	// open counts TCP connections. It is kept here, and whatever the settings,
	// because a connection may outlast a group.
	open atomic.Int64
	// group is nil while metrics are off.
	group atomic.Pointer[group]
}

// group is what places share whose labels are equal at the current detail.
type group struct {
	labels Labels
	places int
	ended  atomic.Bool
	// traffic is made on first use: in a large cluster, most routes are idle.
	traffic atomic.Pointer[traffic]
}

// Route returns the observer of a route, which the caller closes. To keep its
// series across a change, make the new route before closing the old.
func (o *Observer) Route(labels Labels) *Route {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.places[labels]
	if p == nil {
		p = &place{labels: labels}
		o.places[labels] = p
		o.join(p)
	}
	p.routes++
	return &Route{observer: o, place: p}
}

// join puts a place in the group that the settings call for.
func (o *Observer) join(p *place) {
	if !o.settings.Enabled {
		p.group.Store(nil)
		return
	}
	labels := p.labels.at(o.settings.Detail)
	g := o.groups[labels]
	if g == nil {
		g = &group{labels: labels}
		o.groups[labels] = g
	}
	g.places++
	p.group.Store(g)
}

// Close ends the route, and its series unless another route shares them. Late
// exchanges are still logged, and count for as long as the series last.
func (r *Route) Close() {
	o, p := r.observer, r.place
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.closed {
		return
	}
	r.closed = true
	if p.routes--; p.routes > 0 {
		return
	}
	delete(o.places, p.labels)
	if g := p.group.Load(); g != nil {
		if g.places--; g.places == 0 {
			delete(o.groups, g.labels)
			g.ended.Store(true)
		}
	}
}

// traffic returns the route's counters, or nil while metrics are off.
func (r *Route) traffic() *traffic {
	g := r.place.group.Load()
	if g == nil {
		return nil
	}
	if g.traffic.Load() == nil && g.traffic.CompareAndSwap(nil, new(traffic)) {
		r.observer.history.follow(g)
	}
	return g.traffic.Load()
}

// Finished implements [exchange.Observer].
func (r *Route) Finished(ex *exchange.Exchange) {
	if ex.Request.Proto == exchange.ProtoTCP {
		r.place.open.Add(-1)
	}
	t, logging := r.traffic(), !r.Unlogged && r.observer.logging.Load()
	if t == nil && !logging {
		return
	}
	took := time.Since(ex.Start)
	if t != nil {
		t.count(ex, took)
	}
	if logging {
		r.observer.log.write(&r.place.labels, ex, took)
	}
}

// Opened records that a TCP connection has begun. [Route.Finished] must follow.
func (r *Route) Opened() { r.place.open.Add(1) }

// Moved counts the bytes of a TCP connection as they pass: those received from
// the client, and those sent to it.
func (r *Route) Moved(received, sent int) {
	if t := r.traffic(); t != nil {
		t.tcpBytes.add(int64(received), int64(sent))
	}
}
