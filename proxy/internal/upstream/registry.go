// Package upstream chooses where a request goes, and keeps what outlives a
// snapshot: connections, health, requests in flight and resolved names.
package upstream

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/route"
)

// Registry holds the backends that are in use. Backends that name the same
// endpoint share its connections, and those that name the same host its lookups.
type Registry struct {
	// Services may be set before the first use.
	Services ServiceDialer

	log    *slog.Logger
	lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	tasks  sync.WaitGroup
	// adminListeners may be nil.
	adminListeners func() []netip.AddrPort

	mu        sync.Mutex
	backends  map[route.BackendID]*backend
	endpoints map[place][]*endpoint
	names     map[string]*name
	departed  []departure
	sweeper   *time.Timer // runs while there are any
}

// place is the part of an [endpointKey] that nearly always tells endpoints apart.
// The whole of it would be a large copy for each pod of a cluster.
type place struct{ address, authority string }

func placeOf(key *endpointKey) place { return place{key.address, key.authority} }

// NewRegistry returns an empty registry.
func NewRegistry(log *slog.Logger, adminListeners func() []netip.AddrPort) *Registry {
	return &Registry{
		log: log, adminListeners: adminListeners,
		lookup: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		backends:  map[route.BackendID]*backend{},
		endpoints: map[place][]*endpoint{},
		names:     map[string]*name{},
	}
}

// Update creates or changes a backend, and returns its balancer.
//
// A change reaches the balancer that was returned before, so hosts need no
// rebuilding. If the hosts change too, fork gives them a new balancer instead,
// so that no request pairs the old rules with the new upstreams.
func (r *Registry) Update(id route.BackendID, spec *route.Backend, fork bool) *Balancer {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.backends[id]
	switch {
	case b == nil:
		b, fork = newBackend(id, r.log), true
		r.backends[id] = b
	case b.spec == spec || reflect.DeepEqual(b.spec, spec):
		b.spec = spec
		return b.balancer
	}
	r.apply(b, spec, fork)
	return b.balancer
}

func (r *Registry) apply(b *backend, spec *route.Backend, fork bool) {
	if fork {
		b.balancer = &Balancer{backend: b}
	}
	b.spec = spec
	b.slots.resize(spec.MaxInFlight)
	r.followNames(b, namesOf(spec))
	r.refresh(b)
}

// Remove ends a backend, if there is one. Its requests in flight finish.
func (r *Registry) Remove(id route.BackendID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.backends[id]; b != nil {
		r.end(b)
		delete(r.backends, id)
	}
}

// IDs returns those of the backends, in order.
func (r *Registry) IDs() []route.BackendID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.backends))
}

// Open returns a balancer for requests of a block's own, and the function that ends it. Name is for logs.
func (r *Registry) Open(name string, spec *route.Backend) (_ *Balancer, closeBackend func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := newBackend(route.BackendID(name), r.log)
	r.apply(b, spec, true)
	return b.balancer, sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.end(b)
	})
}

func (r *Registry) end(b *backend) {
	r.followNames(b, nil)
	r.dropMembers(b, b.members)
}

// Close ends every backend, and waits for their checks and lookups.
func (r *Registry) Close() {
	for _, id := range r.IDs() {
		r.Remove(id)
	}
	r.tasks.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.departed = nil; r.sweeper != nil {
		r.sweeper.Stop()
	}
}

// refresh publishes the members that the backend's spec and names now give.
func (r *Registry) refresh(b *backend) {
	next := &group{balance: b.spec.Balance, hashBy: b.spec.HashBy, hashAlso: b.spec.HashAlso, slowStart: b.spec.SlowStart}
	var check route.HealthCheck
	if b.spec.HealthCheck != nil {
		check = *b.spec.HealthCheck
	}
	old := make(map[endpointKey]*member, len(b.members))
	if check == b.checked {
		for _, m := range b.members {
			old[m.endpoint.endpointKey] = m
		}
	}
	// The first members have nobody to lean on, in whatever order their names resolve.
	joining := b.resolved && len(b.members) > 0
	var members []*member
	kept := map[endpointKey]*member{}
	var weights []int64
	for _, upstream := range b.spec.Upstreams {
		addresses, pending := r.addressesOf(upstream)
		if pending != nil {
			next.pending = append(next.pending, pending)
		}
		for _, address := range addresses {
			key := newEndpointKey(upstream, address)
			if kept[key] != nil {
				continue
			}
			m := old[key]
			if m == nil {
				if m = r.newMember(b, key, check); joining {
					m.startSlowly(monotonic.Now())
				}
			}
			kept[key], members = m, append(members, m)
			if upstream.Draining {
				next.draining = append(next.draining, m)
				continue
			}
			next.choices = append(next.choices, choice{member: m, weight: int64(upstream.Weight)})
			weights = append(weights, int64(upstream.Weight))
		}
	}
	next.schedule = schedule(weights)
	gone := slices.DeleteFunc(b.members, func(m *member) bool { return kept[m.endpoint.endpointKey] == m })
	b.members, b.checked, b.resolved = members, check, b.resolved || len(next.pending) == 0
	b.balancer.group.Store(next)
	b.latest.Store(next)
	r.dropMembers(b, gone)
}

// useEndpoint counts one more user of an endpoint, which it makes if there is none.
func (r *Registry) useEndpoint(key endpointKey) *endpoint {
	at := placeOf(&key)
	i := slices.IndexFunc(r.endpoints[at], func(e *endpoint) bool { return e.endpointKey == key })
	if i < 0 {
		i, r.endpoints[at] = len(r.endpoints[at]), append(r.endpoints[at], newEndpoint(key, r.Guard(key.tenant), r.Services))
	}
	e := r.endpoints[at][i]
	e.users++
	return e
}

func (r *Registry) releaseEndpoint(e *endpoint) {
	if e.users--; e.users > 0 {
		return
	}
	e.transport.close()
	at := placeOf(&e.endpointKey)
	if r.endpoints[at] = slices.DeleteFunc(r.endpoints[at], func(other *endpoint) bool { return other == e }); len(r.endpoints[at]) == 0 {
		delete(r.endpoints, at)
	}
}

func (r *Registry) newMember(b *backend, key endpointKey, check route.HealthCheck) *member {
	m := &member{endpoint: r.useEndpoint(key)}
	if check != (route.HealthCheck{}) {
		var ctx context.Context
		ctx, m.stopCheck = context.WithCancel(context.Background())
		r.tasks.Go(func() { b.check(ctx, m, check) })
	}
	return m
}

func (r *Registry) dropMembers(b *backend, members []*member) {
	r.depart(b, members)
	for _, m := range members {
		if m.stopCheck != nil {
			m.stopCheck()
		}
		r.releaseEndpoint(m.endpoint)
	}
}
