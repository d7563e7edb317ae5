package proxy

import (
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// snapshot is everything that is served at one time. It never changes once built.
type snapshot struct {
	server *route.Server
	states map[route.Source]route.State
	merged route.Merged
	// compiled has the host of each of the merged sites. Those of one host are neighbours.
	compiled []*host
	tables   map[binding]*table
	// problems holds those found while compiling each source's hosts.
	problems map[route.Source][]route.Problem
}

// site is a name, with its host compiled.
type site struct {
	route.Site

	host *host
}

func (s *snapshot) sites() iter.Seq[site] {
	return func(yield func(site) bool) {
		for i, h := range s.compiled {
			if !yield(site{s.merged.Sites[i], h}) {
				return
			}
		}
	}
}

// hosts yields each host once, with its source.
func (s *snapshot) hosts() iter.Seq2[route.Source, *host] {
	return func(yield func(route.Source, *host) bool) {
		for i, h := range s.compiled {
			if !repeatsHost(s.merged.Sites, i) && !yield(s.merged.Sites[i].Source, h) {
				return
			}
		}
	}
}

// repeatsHost reports that there is a site at i, and that it is another name of the one before it.
func repeatsHost(sites []route.Site, i int) bool {
	return i > 0 && i < len(sites) && sites[i].Host == sites[i-1].Host && sites[i].Source == sites[i-1].Source
}

func (s *snapshot) problemsOf(source route.Source) []route.Problem {
	return slices.Concat(s.states[source].Problems, s.problems[source])
}

func (s *snapshot) findProblems() map[route.Source][]route.Problem {
	problems := map[route.Source][]route.Problem{}
	// Until the file has published, the addresses are not known.
	listening := s.states[route.File].Server != nil
	for source, h := range s.hosts() {
		if len(h.problems) > 0 {
			problems[source] = append(problems[source], h.problems...)
		}
		if reason := unserved(h.spec, s.server); reason != "" && listening {
			problems[source] = append(problems[source], route.Problem{Origin: h.spec.Origin, Message: reason})
		}
	}
	return problems
}

func (p *Proxy) buildTables(s *snapshot) map[binding]*table {
	tables := map[binding]*table{}
	tableFor := func(b binding) *table {
		if tables[b] == nil {
			tables[b] = &table{server: s.server, fallback: p.fallback, httpsPort: p.httpsPort(s.server), issuer: p.options.Issuer, synced: &p.synced}
		}
		return tables[b]
	}
	for _, b := range serverBindings(s.server) {
		t := tableFor(b)
		t.hosts.Reserve(len(s.compiled))
		for site := range s.sites() {
			if len(site.Host.Listen) == 0 {
				t.add(site.Name, site.host, b.transport)
			}
		}
	}
	for site := range s.sites() {
		for _, b := range ownBindings(site.Host) {
			tableFor(b).add(site.Name, site.host, b.transport)
		}
	}
	return tables
}
