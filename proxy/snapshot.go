package proxy

import (
	"crypto/tls"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/tls/certs"
)

// snapshot is everything that is served at one time. It never changes once built.
type snapshot struct {
	server *route.Server
	tables map[binding]*table
	merged route.Merged
	states map[route.Source]route.State
	// problems holds those found while compiling each source's hosts.
	problems map[route.Source][]route.Problem

	// The next snapshot reuses from these what has not changed.
	hosts        map[hostKey]*host
	balancers    map[route.BackendID]*upstream.Balancer
	certificates map[certificateKey]*tls.Certificate
	fallback     func() (*tls.Certificate, error)
}

func (s *snapshot) problemsOf(source route.Source) []route.Problem {
	return slices.Concat(s.states[source].Problems, s.problems[source])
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

// compile builds the next snapshot, and brings the backends in line with it.
func (p *Proxy) compile(server *route.Server, states map[route.Source]route.State, merged route.Merged) *snapshot {
	previous := p.snapshot
	s := &snapshot{
		server:       server,
		merged:       merged,
		states:       states,
		problems:     map[route.Source][]route.Problem{},
		hosts:        make(map[hostKey]*host, len(previous.hosts)),
		balancers:    make(map[route.BackendID]*upstream.Balancer, len(previous.balancers)),
		certificates: make(map[certificateKey]*tls.Certificate, len(previous.certificates)),
		fallback:     previous.fallback,
	}
	if s.fallback == nil {
		s.fallback = sync.OnceValues(func() (*tls.Certificate, error) { return certs.SelfSigned() })
	}

	c := compiler{proxy: p, previous: previous, next: s}
	// Changed hosts go first, because their backends must be forked, not changed in place.
	var unchanged []route.Site
	for _, site := range merged.Sites {
		old := previous.hosts[keyOf(site)]
		if old != nil && (old.spec == site.Host || reflect.DeepEqual(old.spec, site.Host)) {
			unchanged = append(unchanged, site)
		} else {
			c.addHost(site, true)
		}
	}
	for _, site := range unchanged {
		c.addHost(site, false)
	}
	s.tables = p.buildTables(s)
	return s
}

// compiler builds one snapshot from the one before it.
type compiler struct {
	proxy          *Proxy
	previous, next *snapshot
}

// addHost compiles a site's host, unless it has not changed and its balancers still stand.
func (c *compiler) addHost(site route.Site, changed bool) {
	key, s := keyOf(site), c.next
	if s.hosts[key] != nil {
		return // under another of its names
	}
	// Each backend is updated the first time that it is asked for.
	balancer := func(id route.BackendID) *upstream.Balancer {
		found, done := s.balancers[id]
		if spec := s.states[site.Source].Backends[id]; !done && spec != nil {
			found = c.proxy.backends.Update(id, spec, changed)
			s.balancers[id] = found
		}
		return found
	}
	h := c.previous.hosts[key]
	if changed || !h.uses(balancer) {
		h = c.compileHost(site.Host, h, balancer)
	}
	s.hosts[key] = h
	if h.certificate != nil {
		s.certificates[h.certificateKey] = h.certificate
	}
	if len(h.problems) > 0 {
		s.problems[site.Source] = append(s.problems[site.Source], h.problems...)
	}
	// Until the file has published, the addresses are not known.
	if reason := unserved(site.Host, s.server); reason != "" && s.states[route.File].Server != nil {
		s.problems[site.Source] = append(s.problems[site.Source], route.Problem{Origin: site.Host.Origin, Message: reason})
	}
}

// closeUnused ends what next has not taken over.
func (s *snapshot) closeUnused(next *snapshot) {
	for key, h := range s.hosts {
		if successor := next.hosts[key]; successor != h {
			h.closeUnused(successor)
		}
	}
}

func (p *Proxy) buildTables(s *snapshot) map[binding]*table {
	tables := map[binding]*table{}
	tableFor := func(b binding) *table {
		if tables[b] == nil {
			tables[b] = &table{server: s.server, fallback: s.fallback, issuer: p.options.Issuer, synced: &p.synced}
			if https := p.listeners[httpsBinding(s.server)]; https != nil && https.port() != "443" {
				tables[b].httpsPort = ":" + https.port()
			}
		}
		return tables[b]
	}
	shared := serverBindings(s.server)
	for _, b := range shared {
		tableFor(b)
	}
	for _, site := range s.merged.Sites {
		where := shared
		if len(site.Host.Listen) > 0 {
			where = ownBindings(site.Host)
		}
		for _, b := range where {
			tableFor(b).add(site.Name, s.hosts[keyOf(site)], b.transport)
		}
	}
	return tables
}

func (s *snapshot) hostOf(site route.Site) *host { return s.hosts[keyOf(site)] }
