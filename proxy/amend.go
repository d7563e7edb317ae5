package proxy

import "github.com/sluice/sluice/internal/route"

// Amend changes the live state of a source.
func (p *Proxy) Amend(source route.Source, change route.Change) {
	// Only opening an address can fail, and a change has none.
	_ = p.Publish(source, p.live().states[source].With(change))
}
