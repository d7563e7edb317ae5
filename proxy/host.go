package proxy

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/router"
)

// host is a [route.Host], compiled.
type host struct {
	locations router.Locations[location]
	// fault, if set, answers every request.
	fault            error
	https, fallsBack bool
	// hasPlain is set if a location is exempt from the redirect to HTTPS.
	hasPlain bool
	// allPlain is set if all are, and no other host serves its requests.
	allPlain bool
	// observer takes TCP connections, and the requests that reach no location.
	observer *observe.Route
	security security

	certificate *certificate // nil unless https

	// These are for the next snapshot, and for reports.
	key       hostKey
	spec      *route.Host
	all       []*location
	balancers []usedBackend // in the order of their ids
	blocks    map[blockKey]*runningBlock
	problems  []route.Problem
	// closed says why a tenant's location could not be built.
	closed map[*route.Location]string
}

type usedBackend struct {
	id       route.BackendID
	balancer *upstream.Balancer
}

func compareUsed(a, b usedBackend) int { return cmp.Compare(a.id, b.id) }

// location is a [route.Location], compiled.
type location struct {
	handler  exchange.Handler
	timeouts exchange.Timeouts
	observer *observe.Route
	key      string
	plain    bool
}

// Handle implements [exchange.Handler].
func (l *location) Handle(ex *exchange.Exchange) error {
	ex.Timeouts, ex.Observer, ex.Record.Location = l.timeouts, l.observer, l.key
	return l.handler.Handle(ex)
}

// blockKey is where a block is written. Location is empty for the host's own.
type blockKey struct {
	location, name string
	// ordinal counts the earlier blocks of that name in that place.
	ordinal int
}

type runningBlock struct {
	blocks.Block
	settings route.BlockSettings
	owner    blockOwner
}

// blockOwner keeps a cache, or a client without a guard, from passing to whoever takes over its path.
type blockOwner struct {
	tenant    bool
	namespace string
}

func (h *host) admit(ex *exchange.Exchange) error {
	if h.fault != nil {
		return h.fault
	}
	return h.security.admit(ex)
}

// servesPlain reports whether the request is for a location that is served without TLS too.
func (h *host) servesPlain(r *exchange.Request) bool {
	if !h.hasPlain || h.allPlain {
		return h.allPlain
	}
	captured := len(r.Captures)
	l := h.locations.Find(r)
	r.Captures = r.Captures[:captured]
	return l != nil && l.plain
}

// withoutCertificate returns the location for a plain request to a host with rules
// for clients, if it is one that may take it. A second search might find another.
func (h *host) withoutCertificate(ex *exchange.Exchange) *location {
	if !h.hasPlain {
		return nil
	}
	h.security.clients.removeClaims(ex)
	if l := h.locations.Find(&ex.Request); l != nil && l.plain {
		return l
	}
	return nil
}

// connect is the handler of a TCP host. Unless the host is at fault, it has one location.
func (h *host) connect(ex *exchange.Exchange) error {
	if err := h.admit(ex); err != nil {
		return err
	}
	return h.all[0].Handle(ex)
}

func (h *host) forwardsTCP() bool { return h != nil && h.spec.TCP != nil }

func (h *host) passesThrough() bool {
	return h.forwardsTCP() && h.spec.TCP.Mode == route.Passthrough
}

// balancerFor returns nil for a backend that the host's source lacks.
func (h *host) balancerFor(id route.BackendID) *upstream.Balancer {
	if i, ok := slices.BinarySearchFunc(h.balancers, usedBackend{id: id}, compareUsed); ok {
		return h.balancers[i].balancer
	}
	return nil
}

// closeHost ends what successor, which may be nil, has not taken over.
func (p *Proxy) closeHost(h, successor *host) {
	p.keyring.release(h.certificate)
	for key, block := range h.blocks {
		if successor == nil || successor.blocks[key] != block {
			blocks.Close(block.Block)
		}
	}
	h.observer.Close()
	for _, l := range h.all {
		l.observer.Close()
	}
}
