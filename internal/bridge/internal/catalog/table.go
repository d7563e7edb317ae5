package catalog

import (
	"slices"

	"github.com/sluice/sluice/internal/tcpservice"
)

// Table is all that one node is told. It learns of no service in which it has no part.
type Table struct {
	Services map[string]Entry `json:"services"`
	// Upstreams are the interior nodes that it links to, and Downstreams those that may link to it. Both are by id.
	Upstreams   map[string]Router `json:"upstreams"`
	Downstreams map[string]Router `json:"downstreams"`
}

// Router is another node.
type Router struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
}

// Entry is a node's part in one service.
type Entry struct {
	// Port is zero unless the service is given to the node.
	Port      int    `json:"port,omitempty"`
	Connector string `json:"connector,omitempty"`
	// Target is set on the node that has the connector.
	Target *Target `json:"target,omitempty"`
	// Via has the linked nodes through which the connector is reached without the hub. Site is the connector's own.
	Via  []string `json:"via,omitempty"`
	Site string   `json:"site,omitempty"`
	// Callers has the linked nodes that may ask for it.
	Callers []string `json:"callers,omitempty"`
}

// Target is what a node's connector dials: a port of a microservice, or else of its loopback.
type Target struct {
	Microservice string `json:"microservice,omitempty"`
	Port         int    `json:"port"`
}

// Table returns a node's.
func (c *Catalog) Table(n *Node) Table {
	t := Table{Services: map[string]Entry{}, Upstreams: map[string]Router{}, Downstreams: map[string]Router{}}
	if !n.Routes() {
		return t
	}
	upstreams := c.upstreamsOf(n)
	for _, u := range upstreams {
		t.Upstreams[u.ID] = Router{u.Name, u.Report.Advertise}
	}
	for _, d := range c.downstreams[n.ID] {
		t.Downstreams[d.ID] = Router{Name: d.Name}
	}
	for name, s := range c.Services {
		if e := c.entry(s, n, upstreams); e.Port != 0 || e.Target != nil || e.Callers != nil {
			t.Services[name] = e
		}
	}
	return t
}

func (c *Catalog) entry(s *Service, n *Node, upstreams []*Node) Entry {
	e, site := Entry{Connector: s.Connector()}, c.Nodes[s.Site]
	if s.GivenTo(n) {
		e.Port = s.BridgePort
	}
	if site == nil || s.Moving() {
		return e
	}
	below := func(router *Node) bool { return slices.Contains(c.downstreams[router.ID], site) }
	if site == n || below(n) {
		for _, d := range c.downstreams[n.ID] {
			if d != site && s.GivenTo(d) {
				e.Callers = append(e.Callers, d.ID)
			}
		}
	}
	switch {
	case site == n:
		e.Target = &Target{Port: s.Spec.TargetPort}
		if s.Spec.Type == tcpservice.Microservice {
			e.Target.Microservice = s.Microservice.Name()
		}
		// An interior node asks for itself, or for another that links to it.
		for _, u := range upstreams {
			if s.GivenTo(u) || slices.ContainsFunc(c.downstreams[u.ID], func(d *Node) bool { return d != n && s.GivenTo(d) }) {
				e.Callers = append(e.Callers, u.ID)
			}
		}
	case below(n):
		e.Via, e.Site = []string{site.ID}, site.ID
	default:
		for _, u := range upstreams {
			if u == site || below(u) {
				e.Via, e.Site = append(e.Via, u.ID), site.ID
			}
		}
	}
	return e
}
