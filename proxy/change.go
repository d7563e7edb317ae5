package proxy

import (
	"maps"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// Publish makes state the live state of its source. If an address cannot be
// opened, it returns the error and changes nothing.
func (p *Proxy) Publish(source route.Source, state route.State) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil {
		return nil
	}
	next := p.plan(source, p.stateOf(source).changeTo(source, state))
	if source == route.File {
		p.settleServer(next, state.Server)
	}
	if err := p.open(next); err != nil {
		return err
	}
	p.carryOut(next)
	return nil
}

// Amend changes the live state of a source, at a cost that follows the change and not the state.
func (p *Proxy) Amend(source route.Source, change route.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() == nil {
		p.carryOut(p.plan(source, changeOf(source, change)))
	}
}

// plan is what a change would do to the names and the addresses. Making one changes nothing.
type plan struct {
	started time.Time
	source  route.Source
	change  *sourceState
	// server and written are those of the catalog.
	server, written *route.Server
	// claims has only the names that the change concerns.
	claims      map[string]router.Claims
	ownBindings map[binding]int
}

func (c *catalog) plan(source route.Source, change *sourceState) *plan {
	next := &plan{
		started: time.Now(), source: source, change: change, server: c.server,
		claims: map[string]router.Claims{}, ownBindings: maps.Clone(c.ownBindings),
	}
	edit := func(h *route.Host, how func(router.Claims, route.Site) router.Claims) {
		if h == nil {
			return
		}
		for _, name := range h.Names() {
			claims, edited := next.claims[name]
			if !edited {
				claims = c.claims[name]
			}
			next.claims[name] = how(claims, route.Site{Name: name, Source: source, Host: h})
		}
	}
	state := c.stateOf(source)
	state.trim(change)
	for key, h := range change.hosts {
		edit(state.hosts[key], router.Claims.Without)
		edit(h, router.Claims.With)
	}
	for name, claims := range next.claims {
		next.countBindings(c.claims[name], -1)
		next.countBindings(claims, +1)
	}
	c.settleServer(next, nil)
	return next
}

func (next *plan) countBindings(claims router.Claims, step int) {
	for _, site := range claims.Winners() {
		for _, b := range ownBindings(site.Source, site.Host) {
			count := next.ownBindings[b] + step
			setOrDelete(next.ownBindings, b, count, count > 0)
		}
	}
}

// bindings returns all that must be listened on.
func (next *plan) bindings() map[binding]bool {
	all := map[binding]bool{}
	for _, b := range serverBindings(next.server) {
		all[b] = true
	}
	for b := range next.ownBindings {
		all[b] = true
	}
	return all
}

// carryOut makes a plan live. Nothing in it can fail.
func (p *Proxy) carryOut(next *plan) {
	state, change := p.stateOf(next.source), next.change
	for _, origin := range change.origins() {
		p.logProblems(next.source, state.problems[origin].list, change.problems[origin].list)
	}
	first := p.states[next.source] == nil
	state.apply(change)
	p.states[next.source], p.written, p.view = state, next.written, nil

	if next.source == route.File && next.server != nil { // some defaults follow the process's limits, which may have changed
		p.configure(next.server)
	}
	if first || next.server != p.server || len(change.hosts)+len(change.backends) > 0 {
		compiled := p.compile(next)
		p.swap()
		compiled.closeUnused()
		p.observer.Applied(time.Since(next.started))
	}
	if len(p.states) == len(p.sources) && !p.synced.Swap(true) {
		p.log.Info("ready")
	}
	p.wantCertificates()
}
