package proxy

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/router"
)

// compiler builds one snapshot from the one before it. Its maps hold only what the change concerns.
type compiler struct {
	proxy *Proxy
	// stale has the names whose places in the tables are out of date, with the claims that they had.
	stale map[string]router.Claims
	// touched has the hosts that may have changed, come or gone.
	touched map[hostKey]bool
	// replaced maps each host that has ended to its successor, or to nil.
	replaced map[*host]*host
	// doubtful has the backends that may have gone, or lost their last host, with their source.
	doubtful map[route.BackendID]route.Source
	// stateless has the blocks that any location with the very same settings can use.
	stateless map[sharedBlock]*runningBlock
}

// compile brings the catalog and the backends in line with a plan, whose change the source's
// state has taken. Once the tables are live, the caller calls closeUnused on the result.
func (p *Proxy) compile(next *plan) *compiler {
	c := &compiler{
		stateless: map[sharedBlock]*runningBlock{},
		proxy:     p,
		stale:     map[string]router.Claims{},
		touched:   map[hostKey]bool{},
		replaced:  map[*host]*host{},
		doubtful:  map[route.BackendID]route.Source{},
	}
	c.awardNames(next.claims)

	balancers := map[route.BackendID]*upstream.Balancer{}
	for id := range next.change.backends {
		c.doubtful[id] = next.source
		for h := range p.users[id] {
			balancers[id] = h.balancerFor(id) // they all have the same
			break
		}
	}
	// Changed hosts go first, because their backends must be forked, not changed in place.
	for key := range c.touched {
		c.updateHost(key)
	}
	for id, before := range balancers {
		c.followBackend(next.source, id, before)
	}

	if next.server != p.server {
		p.server, p.tables = next.server, nil
		for key := range p.compiled {
			c.touch(key)
		}
	}
	p.ownBindings = next.ownBindings
	wanted := next.bindings()
	for _, b := range p.openLate(wanted) {
		c.touchHostsOn(b)
	}
	p.tables = c.buildTables(wanted)
	for _, key := range slices.SortedFunc(maps.Keys(c.touched), compareKeys) {
		p.reviewHost(key)
	}
	return c
}

func (c *compiler) awardNames(changed map[string]router.Claims) {
	p := c.proxy
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		before, after := p.claims[name], changed[name]
		c.stale[name] = before
		setOrDelete(p.claims, name, after, len(after) > 0)
		for _, site := range slices.Concat(before.Winners(), after.Winners()) {
			c.touched[keyOf(site.Source, site.Host)] = true
		}
		p.reviewConflicts(name)
		p.noteAutomatic(name, before, after)
	}
}

// touch has a compiled host put into the tables again, and its problems reviewed.
func (c *compiler) touch(key hostKey) {
	c.touched[key] = true
	for _, name := range c.proxy.compiled[key].spec.Names() {
		if _, known := c.stale[name]; !known {
			c.stale[name] = c.proxy.claims[name]
		}
	}
}

func (c *compiler) touchHostsOn(b binding) {
	for key, h := range c.proxy.compiled {
		if slices.Contains(ownBindings(key.source, h.spec), b) {
			c.touch(key)
		}
	}
}

// updateHost compiles a host that has changed or won its first name, and ends one that has no name left.
func (c *compiler) updateHost(key hostKey) {
	p := c.proxy
	switch spec, old := p.states[key.source].hosts[key], p.compiled[key]; {
	case spec == nil || len(p.namesWon(key.source, spec)) == 0:
		c.replace(key, nil)
	case old == nil || old.spec != spec:
		c.replace(key, c.compileHost(key, spec, true))
	}
}

// followBackend updates a backend. Only if that gives it another balancer are its hosts compiled anew.
func (c *compiler) followBackend(source route.Source, id route.BackendID, before *upstream.Balancer) {
	users := c.proxy.users[id]
	if len(users) == 0 {
		return
	}
	balancer := c.balancer(source, id, false)
	if balancer == before {
		return
	}
	for _, h := range slices.Collect(maps.Keys(users)) {
		if h.balancerFor(id) != balancer {
			c.replace(h.key, c.compileHost(h.key, h.spec, false))
			c.touch(h.key)
		}
	}
}

// replace makes h, which may be nil, the host for a key.
func (c *compiler) replace(key hostKey, h *host) {
	p := c.proxy
	old := p.compiled[key]
	setOrDelete(p.compiled, key, h, h != nil)
	if h != nil {
		for _, used := range h.balancers {
			if p.users[used.id] == nil {
				p.users[used.id] = map[*host]struct{}{}
			}
			p.users[used.id][h] = struct{}{}
		}
	}
	if old != nil {
		c.replaced[old] = h
		for _, used := range old.balancers {
			delete(p.users[used.id], old)
			c.doubtful[used.id] = key.source
		}
	}
}

// balancer brings a backend up to date. It returns nil if the source lacks it.
func (c *compiler) balancer(source route.Source, id route.BackendID, fork bool) *upstream.Balancer {
	if spec := c.proxy.states[source].backends[id]; spec != nil {
		return c.proxy.backends.Update(id, spec, fork)
	}
	return nil
}

// buildTables returns a table for each binding. One that no stale name is served on stays as it is.
func (c *compiler) buildTables(wanted map[binding]bool) map[binding]*table {
	p := c.proxy
	edits := map[binding]*tableEdit{}
	each := func(claims router.Claims, do func(*tableEdit, route.Site)) {
		for _, site := range claims.Winners() {
			for _, b := range hostBindings(site, p.server) {
				if edits[b] == nil {
					edits[b] = newTableEdit(b.transport)
				}
				do(edits[b], site)
			}
		}
	}
	for name, before := range c.stale {
		each(before, func(e *tableEdit, _ route.Site) { e.remove(name) })
		each(p.claims[name], func(e *tableEdit, site route.Site) { e.add(name, p.compiled[keyOf(site.Source, site.Host)]) })
	}
	tables := make(map[binding]*table, len(wanted))
	for b := range wanted {
		t := p.tables[b]
		if t == nil {
			server := p.settings()
			t = &table{server: server, httpsPort: p.httpsPort(server), fallback: p.fallback, issuer: p.options.Issuer, synced: &p.synced}
		}
		tables[b] = t.with(edits[b])
	}
	return tables
}

// closeUnused ends what the next snapshot has not taken over.
func (c *compiler) closeUnused() {
	p := c.proxy
	for h, successor := range c.replaced {
		p.closeHost(h, successor)
	}
	for id, source := range c.doubtful {
		if len(p.users[id]) == 0 {
			delete(p.users, id)
		}
		if p.users[id] == nil || p.states[source].backends[id] == nil {
			p.backends.Remove(id)
		}
	}
}
