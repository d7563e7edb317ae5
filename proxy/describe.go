package proxy

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
)

// Hosts describes the hosts that are served, in the order of their names. A host
// appears under the names that no other source has taken from it.
func (p *Proxy) Hosts() []report.Host {
	s := p.live()
	hosts, last := make([]report.Host, 0, len(s.hosts)), (*host)(nil)
	for _, site := range s.sites {
		if i := len(hosts) - 1; site.host == last {
			hosts[i].Aliases = append(hosts[i].Aliases, site.Name)
			continue
		}
		described := site.describe()
		for i := range site.Host.Locations {
			described.Locations = append(described.Locations, s.describeLocation(site, &site.Host.Locations[i]))
		}
		last, hosts = site.host, append(hosts, described)
	}
	slices.SortStableFunc(hosts, func(a, b report.Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}

// describe leaves out the aliases and the locations.
func (s site) describe() report.Host {
	h := s.host
	described := report.Host{
		Name:      s.Name,
		Source:    s.Source,
		Origin:    h.spec.Origin,
		Listen:    slices.Clone(h.spec.Listen),
		TLS:       h.tlsKind(),
		TCP:       h.forwardsTCP(),
		Locations: []report.Location{},
	}
	if fault, ok := errors.AsType[*exchange.Error](h.fault); ok {
		described.Fault = fault.Cause.Error()
	}
	return described
}

const selfSigned = "self-signed"

func (h *host) tlsKind() string {
	switch {
	case h.passesThrough():
		return "passthrough"
	case h.spec.Certificate == nil:
		return "none"
	case h.wantsAutomatic():
		return "automatic"
	case h.certificate.loaded == nil:
		return selfSigned
	}
	return "certificate"
}

func (h *host) wantsAutomatic() bool {
	return h.spec.Certificate != nil && h.spec.Certificate.Automatic
}

func (s *view) describeLocation(site site, l *route.Location) report.Location {
	described := report.Location{Name: l.Name(), Origin: l.Origin, Namespace: l.Namespace, Fault: cmp.Or(l.Fault, site.host.closed[l]), Blocks: []report.Block{}, Backends: []report.Backend{}}
	for _, block := range route.EffectiveBlocks(site.Host.Blocks, l.Blocks) {
		described.Blocks = append(described.Blocks, report.Block{Name: block.Name, Priority: block.Priority, Inherited: !slices.Contains(l.Blocks, block)})
	}
	described.AllowHTTP, described.Unlogged = l.Plain && site.host.https, l.Unlogged
	for _, split := range l.Backends() {
		backend := s.describeBackend(site, split)
		backend.Steered = !split.Backup && slices.ContainsFunc(l.Steer, func(rule route.Steer) bool { return rule.Split == split.Name })
		described.Backends = append(described.Backends, backend)
	}
	if pages := l.ErrorPages; pages != nil {
		described.ErrorPages = &report.ErrorPages{Statuses: slices.Clone(pages.Statuses), Backend: s.describeBackend(site, route.Split{Weight: 1, Backend: pages.Backend})}
	}
	return described
}

func (s *view) describeBackend(site site, split route.Split) report.Backend {
	backend := report.Backend{ID: string(split.Backend), Group: split.Name, Weight: split.Weight, Backup: split.Backup, Upstreams: []report.Upstream{}}
	if spec := s.backends[split.Backend]; spec != nil {
		backend.Balance = string(spec.Balance)
	}
	if balancer := site.host.balancerFor(split.Backend); balancer != nil {
		for _, member := range balancer.Stats().Members {
			backend.Upstreams = append(backend.Upstreams, report.Upstream(member))
		}
	}
	return backend
}

// Certificates describes the certificate of each name that has or awaits one, in the order of the names.
func (p *Proxy) Certificates() []report.Certificate {
	s, automatic := p.live(), p.automaticCertificates()
	all := slices.AppendSeq([]report.Certificate{}, maps.Values(automatic))
	for _, site := range s.sites {
		h := site.host
		if _, ordered := automatic[site.Name]; h.certificate == nil || ordered && h.wantsAutomatic() {
			continue
		}
		leaf := h.certificate.peek()
		c := report.Certificate{
			Name: site.Name, Kind: h.tlsKind(), State: "valid",
			Issuer: leaf.Issuer.String(), NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter,
		}
		if leaf.SerialNumber != nil {
			c.Serial = leaf.SerialNumber.Text(16)
		}
		if h.wantsAutomatic() {
			c.Kind = selfSigned // the CA is not asked for this name, so the stand-in stays
		}
		if time.Now().After(leaf.NotAfter) {
			c.State = "expired"
		}
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b report.Certificate) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Serial, b.Serial))
	})
	return slices.Compact(all)
}

// automaticCertificates returns the issuer's report, by name.
func (p *Proxy) automaticCertificates() map[string]report.Certificate {
	byName := map[string]report.Certificate{}
	if p.options.Issuer != nil {
		for _, c := range p.options.Issuer.Report() {
			byName[c.Name] = c
		}
	}
	return byName
}
