package proxy

import "github.com/sluice/sluice/internal/route"

// tableEdit is how a table differs from the one before it. A nil host removes its name.
type tableEdit struct {
	transport          route.Transport
	hosts, serverNames map[string]*host
	tcp                *host
}

func newTableEdit(transport route.Transport) *tableEdit {
	return &tableEdit{transport: transport, hosts: map[string]*host{}, serverNames: map[string]*host{}}
}

func (e *tableEdit) remove(name string) { e.hosts[name], e.serverNames[name] = nil, nil }

func (e *tableEdit) add(name string, h *host) {
	// A host that passes TLS through redirects plain HTTP, unless another of its name serves that.
	if h.spec.TCP == nil || h.passesThrough() && e.transport == route.HTTP && e.hosts[name] == nil {
		e.hosts[name] = h
	}
	switch {
	case e.transport == route.RawTCP:
		e.tcp = h
	case e.transport == route.HTTPS && h.spec.Transport() == route.HTTPS:
		e.serverNames[name] = h
	}
}

// with returns the table after an edit, which may be nil.
func (t *table) with(e *tableEdit) *table {
	if e == nil {
		return t
	}
	next := *t
	next.hosts, next.serverNames = t.hosts.With(e.hosts), t.serverNames.With(e.serverNames)
	if e.tcp != nil {
		next.tcp = e.tcp
	}
	for name, h := range e.serverNames {
		next.count(t.serverNames.Get(name), -1)
		next.count(h, +1)
	}
	return &next
}

// count accepts nil.
func (t *table) count(h *host, step int) {
	if h.forwardsTCP() {
		t.tcpNames += step
	}
	if h.passesThrough() {
		t.passthroughNames += step
	}
	if h != nil && h.spec.TLS.ClientAuth != nil {
		t.clientAuthNames += step
	}
}
