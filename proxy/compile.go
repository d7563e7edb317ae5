package proxy

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// compiler builds one snapshot from the one before it. Its maps hold only what
// the change concerns: with many hosts, a lookup for each would be most of its time.
type compiler struct {
	proxy          *Proxy
	previous, next *snapshot

	// unclaimed and certificates are of the previous hosts that may have changed or gone.
	unclaimed map[hostKey]*host
	// replaced maps each host that has ended to its successor, or to nil.
	replaced map[*host]*host

	// doubtful are the backends that may have changed, or lost their last host.
	doubtful map[route.BackendID]bool
	// balancers holds the backends that have been brought up to date.
	balancers map[route.BackendID]*upstream.Balancer
}

// hostKey identifies a host from one state of its source to the next.
type hostKey struct {
	source       route.Source
	name, listen string
	tcp          bool
}

func keyOf(site route.Site) hostKey {
	return hostKey{site.Source, site.Host.Name, strings.Join(site.Host.Listen, " "), site.Host.TCP != nil}
}

// compile completes next, in which one source has a new state, and brings the backends
// in line with it. Once next is live, the caller calls closeUnused on the result.
func (p *Proxy) compile(next *snapshot, source route.Source) *compiler {
	c := &compiler{
		proxy: p, previous: p.snapshot, next: next,
		unclaimed: map[hostKey]*host{},
		replaced:  map[*host]*host{},
		doubtful:  changedBackends(p.snapshot.states[source].Backends, next.states[source].Backends),
		balancers: map[route.BackendID]*upstream.Balancer{},
	}
	c.keepEnds()
	// Changed hosts go first, because their backends must be forked, not changed in place.
	c.eachHost(c.claim)
	c.eachHost(c.followBackends)
	for _, h := range c.unclaimed {
		c.replaced[h] = nil
	}
	next.problems, next.tables = next.findProblems(), p.buildTables(next)
	return c
}

func changedBackends(before, after map[route.BackendID]*route.Backend) map[route.BackendID]bool {
	changed, remaining := map[route.BackendID]bool{}, 0
	for id, spec := range after {
		old, known := before[id]
		if known {
			remaining++
		}
		if old != spec {
			changed[id] = true
		}
	}
	if remaining < len(before) {
		for id := range before {
			if after[id] == nil {
				changed[id] = true
			}
		}
	}
	return changed
}

// keepEnds takes over the hosts before the first difference and after the last. Sources keep
// their hosts in order, so that few are left between; if not, it only takes longer.
func (c *compiler) keepEnds() {
	before, after := c.previous.merged.Sites, c.next.merged.Sites
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for repeatsHost(before, head) || repeatsHost(after, head) {
		head--
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	for repeatsHost(before, len(before)-tail) || repeatsHost(after, len(after)-tail) {
		tail--
	}
	old := c.previous.compiled
	c.next.compiled = slices.Concat(old[:head], make([]*host, len(after)-head-tail), old[len(old)-tail:])
	for i := head; i < len(old)-tail; i++ {
		h, key := old[i], keyOf(before[i])
		if twin := c.unclaimed[key]; twin != nil && twin != h {
			c.replaced[twin] = nil
		}
		c.unclaimed[key] = h
		for _, used := range h.balancers {
			c.doubtful[used.id] = true
		}
	}
}

// eachHost replaces each host of the next snapshot, under all its names, by what step returns for it.
func (c *compiler) eachHost(step func(route.Site, *host) *host) {
	sites, compiled := c.next.merged.Sites, c.next.compiled
	for i, site := range sites {
		if repeatsHost(sites, i) {
			compiled[i] = compiled[i-1]
		} else {
			compiled[i] = step(site, compiled[i])
		}
	}
}

// claim finds a site's previous host, and compiles it anew if it has changed.
func (c *compiler) claim(site route.Site, kept *host) *host {
	if kept != nil {
		return kept
	}
	key := keyOf(site)
	old := c.unclaimed[key]
	delete(c.unclaimed, key)
	if old != nil && (old.spec == site.Host || reflect.DeepEqual(old.spec, site.Host)) {
		return old
	}
	return c.replace(site, old, true)
}

// followBackends updates a host's backends, and compiles it anew if one of them has another balancer.
func (c *compiler) followBackends(site route.Site, h *host) *host {
	for _, used := range h.balancers {
		if c.doubtful[used.id] && used.balancer != c.balancer(site.Source, used.id, false) {
			return c.replace(site, h, false)
		}
	}
	return h
}

func (c *compiler) replace(site route.Site, old *host, fork bool) *host {
	h := c.compileHost(site.Host, old, func(id route.BackendID) *upstream.Balancer { return c.balancer(site.Source, id, fork) })
	if old != nil {
		c.replaced[old] = h
	}
	return h
}

// balancer updates a backend the first time that it is asked for. It returns nil if the source lacks it.
func (c *compiler) balancer(source route.Source, id route.BackendID, fork bool) *upstream.Balancer {
	if spec := c.next.states[source].Backends[id]; spec != nil && c.balancers[id] == nil {
		c.balancers[id] = c.proxy.backends.Update(id, spec, fork)
	}
	return c.balancers[id]
}

// closeUnused ends what the next snapshot has not taken over.
func (c *compiler) closeUnused() {
	for h, successor := range c.replaced {
		c.proxy.closeHost(h, successor)
	}
	c.proxy.backends.Prune(func(id route.BackendID) bool { return !c.doubtful[id] || c.balancers[id] != nil })
}
