package translate

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

func (t *Translator) updateHost(name string, result *Result) {
	s := step{Translator: t, node: node{hostNode, name}}
	defer s.finish()
	before := t.hosts[name]
	if before != nil {
		for _, location := range before.Locations {
			for _, id := range location.BackendIDs() {
				t.release(id, user{name, location.Origin})
			}
		}
	}

	bids, owner := s.admit(name)
	if host := s.buildHost(name, bids); !reflect.DeepEqual(host, before) {
		result.Hosts[name] = host
		file(t.hosts, name, host, host == nil)
	}
	if _, isPort := tcpPort(name); t.options.ReserveHosts && !isPort {
		result.Owners[name] = owner
	}
}

// bidsFor returns the bids for a host, from the oldest.
func (t *Translator) bidsFor(host string) (bids []*bid) {
	for _, b := range t.bids[host].all() {
		bids = append(bids, b)
	}
	slices.SortFunc(bids, func(a, b *bid) int { return compareAge(a.ingress, b.ingress) })
	return bids
}

// buildHost gives each location to the strongest claim on it. It returns nil if there are no bids.
func (s *step) buildHost(name string, bids []*bid) *route.Host {
	if port, ok := tcpPort(name); ok {
		return s.buildTCPService(port)
	} else if s.nginx != nil {
		return s.buildNginxHost(name, bids)
	}
	bids, claims := s.claimsOn(name, bids)
	if len(bids) == 0 {
		return nil
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), compareAge(a.ingress, b.ingress), cmp.Compare(b.finalSlashes(), a.finalSlashes()))
	})

	host := &route.Host{Name: name, Origin: originOf(bids[0].ingress), FallsBack: name != route.AnyHost && s.mayFallBack()}
	if len(claims) > 0 {
		host.Origin = originOf(claims[0].ingress)
	} else if !host.FallsBack || !slices.ContainsFunc(bids, s.servesAnyHost) {
		s.reportf(host.Origin, "spec.tls lists the host %s, for which no Ingress has a rule: correct the name, or add a rule", name)
	}
	winners := make(map[string]claim, len(claims))
	for _, c := range claims {
		if winner, taken := winners[c.key]; taken {
			s.reportLoss(c, winner)
			continue
		}
		winners[c.key] = c
		host.Locations = append(host.Locations, s.buildLocation(name, c))
	}
	s.secure(host, bids)
	return host
}

// claimsOn returns the bids that stand, and their claims. A name that is listed only
// for its certificate must not hide the wildcard that has its paths, and so borrows them.
func (s *step) claimsOn(name string, bids []*bid) ([]*bid, []claim) {
	_, parent, ok := strings.Cut(name, ".")
	if len(bids) == 0 || countClaims(bids) > 0 || !ok || name[0] == '*' {
		return bids, claimsIn(bids)
	}
	s.read(bidsNode, "*."+parent)
	wildcard, _ := s.admit("*." + parent)
	paths := countClaims(wildcard)
	if bids = slices.DeleteFunc(bids, func(b *bid) bool { return !s.mayBorrow(b, paths) }); len(bids) == 0 {
		return nil, nil
	}
	return bids, claimsIn(wildcard)
}

// servesAnyHost reports whether a bid's Ingress has a rule without a host, or only a defaultBackend.
func (t *Translator) servesAnyHost(b *bid) bool {
	onAny := t.bids[route.AnyHost].get(nameOf(b.ingress))
	return onAny != nil && onAny.claimsHost()
}

func claimsIn(bids []*bid) (claims []claim) {
	for _, b := range bids {
		claims = append(claims, b.claims...)
	}
	return claims
}

// compareAge puts the older Ingress first. Creation times are whole seconds, so ties are common.
func compareAge(a, b *networkingv1.Ingress) int {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

func (s *step) buildLocation(host string, c claim) route.Location {
	location := c.location
	if c.isCover() {
		s.reportf(location.Origin, "%s of host %s answers 503 in place of an invalid path: correct that path", location.Path.Text, c.host)
	}
	if location.Fault != "" || c.backend == nil {
		return location
	}
	switch id, target, err := s.resolve(c); {
	case errors.Is(err, errAbsent):
		location.Fault = err.Error()
	case err != nil:
		location.Fault = err.Error()
		s.reportf(location.Origin, "%s answers 503, because %v", c.subject(), err)
	default:
		location.Backend = id
		s.use(id, target, user{host, location.Origin})
	}
	return location
}

func (s *step) reportLoss(loser, winner claim) {
	origin, rival := originOf(loser.ingress), originOf(winner.ingress)
	switch {
	case loser.isCover():
		// Its invalid path has been reported.
	case loser.owner != nil:
		if !slices.ContainsFunc(winner.location.Blocks, func(b route.Block) bool { return loser.owner.CanStandIn(b.Settings) }) {
			s.reportf(origin, "nobody can sign in on host %s, because %s takes the path %s for another purpose: give the %s block paths of its own", loser.host, rival, loser.location.Path.Text, loser.location.Blocks[0].Name)
		}
	case winner.isCover():
		s.reportf(origin, "%s is not served, because an invalid path in %s closes %s: correct that path", loser.subject(), rival, winner.location.Path.Text)
	case loser.kind == rulePath && loser.ingress == winner.ingress:
		s.reportf(origin, "%s is not served, because its path %s matches the same requests: remove one of them", loser.subject(), cmp.Or(winner.written.Text, winner.location.Path.Text))
	case loser.kind == rulePath:
		s.reportf(origin, "%s is not served, because %s claimed those requests first: remove the path from one of them", loser.subject(), rival)
	case loser.kind == soleDefault && winner.kind == rulePath:
		s.reportf(origin, "defaultBackend is not used, because a rule without a host in %s matches every request: remove one of them", rival)
	case winner.kind == rulePath:
		// No request is left over for a default, which is what the rule asked for.
	case loser.standsIn:
		// It is the default of its own hosts, and only stood in for this one.
	default:
		s.reportf(origin, "defaultBackend is not used on host %s, because that of %s comes first: remove one of them", loser.host, rival)
	}
}

// subject names the claim in a message.
func (c claim) subject() string {
	if c.kind > plainCover {
		return "defaultBackend"
	}
	return "path " + cmp.Or(c.written.Text, c.location.Path.Text) + " of host " + c.host
}

// finalSlashes ranks "/foo/" before "/foo" within one Ingress, as the API reference asks.
func (c claim) finalSlashes() int {
	if c.location.Path.Exact || c.location.Path.Text == "/" {
		return 0
	}
	return len(c.location.Path.Text) - len(strings.TrimRight(c.location.Path.Text, "/"))
}
