package proxy

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// view is everything that is served at one time, for reports. It is made when
// one asks, so that a change need not, and never changes once built.
type view struct {
	server *route.Server
	// hosts are in the order of their names, and sites in that of their hosts.
	hosts     []*host
	sites     []site
	conflicts []route.Conflict
	backends  map[route.BackendID]*route.Backend
}

// site is a name, with its host compiled.
type site struct {
	route.Site

	host *host
}

// live returns the view of what is being served.
func (p *Proxy) live() *view {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.currentView()
}

func (p *Proxy) currentView() *view {
	if p.view != nil {
		return p.view
	}
	v := &view{
		server:    p.settings(),
		hosts:     slices.SortedFunc(maps.Values(p.compiled), func(a, b *host) int { return compareKeys(a.key, b.key) }),
		sites:     make([]site, 0, len(p.claims)),
		conflicts: p.allConflicts(),
		backends:  make(map[route.BackendID]*route.Backend, len(p.users)),
	}
	for _, h := range v.hosts {
		for _, name := range p.namesWon(h.key.source, h.spec) {
			v.sites = append(v.sites, site{route.Site{Name: name, Source: h.key.source, Host: h.spec}, h})
		}
	}
	for _, state := range p.states {
		maps.Copy(v.backends, state.backends)
	}
	p.view = v
	return v
}
