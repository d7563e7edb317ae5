package translate

import (
	"cmp"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

const serverSnippet = nginx.Prefix + "server-snippet"

// nginxHost builds one host as ingress-nginx would serve it.
type nginxHost struct {
	*step

	host *route.Host
	// name is the host's own, unless it is an alias.
	name  string
	mains []*bid
	bidOf map[*networkingv1.Ingress]*bid
	// offered holds the canaries' claims by path, from the oldest. Those that a location has taken are removed.
	offered   map[nginx.Path][]claim
	layout    nginx.Layout
	certified bool
	server    *nginx.Snippet
	// fault closes every path, and faults those of one Ingress.
	fault  string
	faults map[*networkingv1.Ingress]string
}

// placedClaim is a claim with the path that it has on its host.
type placedClaim struct {
	claim
	nginx.Placed

	// answers is set if its location is complete.
	answers bool
}

func (s *step) buildNginxHost(name string, bids []*bid) *route.Host {
	h := s.newNginxHost(name, bids)
	i := slices.IndexFunc(bids, func(b *bid) bool { return b.aliasOf+b.twinOf != "" })
	switch {
	case len(h.mains) > 0:
		return h.build()
	case i >= 0:
		h.reportCanaries()
		return s.buildStandIn(name, bids[i])
	}
	h.reportCanaries()
	if name != route.AnyHost || s.options.NginxDefaultBackend+s.options.DefaultCertificate == "" {
		return nil
	}
	// No Ingress is for every host, so the operator's defaults stand alone.
	h.mains = []*bid{{ingress: &networkingv1.Ingress{}, wishes: &nginx.Wishes{}}}
	return h.build()
}

func (s *step) newNginxHost(name string, bids []*bid) *nginxHost {
	h := &nginxHost{
		step: s, host: &route.Host{Name: name}, name: name,
		bidOf: map[*networkingv1.Ingress]*bid{}, offered: map[nginx.Path][]claim{}, faults: map[*networkingv1.Ingress]string{},
	}
	for _, b := range bids {
		switch h.bidOf[b.ingress] = b; {
		case b.aliasOf+b.twinOf != "":
		case b.wishes.Canary == nil:
			h.mains = append(h.mains, b)
		case !b.closed:
			for _, c := range pathsIn([]*bid{b}) {
				h.offered[c.written] = append(h.offered[c.written], c)
			}
		}
	}
	return h
}

// buildStandIn builds an alias as a copy of its host, and a www twin as a redirect.
func (s *step) buildStandIn(name string, b *bid) *route.Host {
	target := cmp.Or(b.aliasOf, b.twinOf)
	if s.read(bidsNode, target); b.aliasOf != "" && !s.aliasesFit(target, originOf(b.ingress)) {
		return nil
	}
	bids, _ := s.admit(target)
	if !slices.ContainsFunc(bids, func(other *bid) bool { return other.ingress == b.ingress }) {
		return nil // the host is another namespace's
	}
	h, origin := s.newNginxHost(target, bids), originOf(b.ingress)
	h.host.Name = name
	if b.aliasOf != "" {
		h.mains = append(h.mains, b) // for its certificate
		return h.build()
	}
	h.host.Origin, h.mains = origin, []*bid{b}
	h.secure()
	h.host.Locations = []route.Location{{
		Path: route.Path{Text: "/", Literal: true}, Origin: origin, Namespace: b.ingress.Namespace, Tenant: true, Plain: true, Blocks: s.nginx.RedirectTo(target),
	}}
	return h.host
}

func (h *nginxHost) build() *route.Host {
	h.host.Origin = originOf(h.mains[0].ingress)
	if h.mains[0].ingress.Name == "" {
		h.host.Origin = operatorOrigin
	}
	h.secure()
	claims := h.choose(h.readHostRules())
	if root := claims[len(claims)-1]; h.passesThrough(root) {
		return h.passThrough(root, claims[:len(claims)-1])
	}
	h.host.Locations = make([]route.Location, 0, len(claims))
	for _, c := range claims {
		h.addLocations(c)
	}
	if last := len(h.host.Locations) - 1; last > 0 && claims[len(claims)-1].kind == leftOver && findsNothing(h.host.Locations[last]) {
		h.host.Locations = slices.Clone(h.host.Locations[:last]) // the host says so by itself
	}
	h.reportCanaries()
	return h.host
}

// findsNothing reports whether a location can only refuse a request, or answer 404.
func findsNothing(l route.Location) bool {
	return l.Backend == "" && l.ErrorPages == nil && l.Match == nil && !slices.ContainsFunc(l.Blocks, func(b route.Block) bool {
		return b.Name == "redirect" || b.Name == "respond" && b != nginx.NotFound()
	})
}

// readHostRules follows the oldest Ingress in what holds for the whole host, and returns the locations that come of it.
// Another whose rule is different is closed if that rule restricts access.
func (h *nginxHost) readHostRules() (answers []claim) {
	var serverBy, clientAuthBy *networkingv1.Ingress
	for _, b := range h.mains {
		if !b.wishes.ForHost || len(b.claims) == 0 {
			continue
		}
		origin, rules := originOf(b.ingress), h.readRules(b.claims[0], nil)
		if rules.ClosesHost && h.fault == "" {
			h.fault = fmt.Sprintf("a rule in %s for the whole host cannot be followed", origin)
		}
		switch {
		case rules.ClientAuth == nil:
		case clientAuthBy == nil:
			clientAuthBy, h.host.TLS.ClientAuth = b.ingress, rules.ClientAuth
		case *rules.ClientAuth != *h.host.TLS.ClientAuth:
			h.faults[b.ingress] = fmt.Sprintf("%s has other rules for client certificates, and a host has one set: make them the same", originOf(clientAuthBy))
		}
		switch {
		case rules.Server == nil:
		case serverBy == nil:
			serverBy, h.server = b.ingress, rules.Server
			h.checkServerFits(serverBy)
		case serverBy.Annotations[serverSnippet] == b.ingress.Annotations[serverSnippet]:
		case slices.Contains(rules.Restricts, serverSnippet):
			h.faults[b.ingress] = fmt.Sprintf("%s has another server-snippet, and a host has one: merge them", originOf(serverBy))
		default:
			h.warnf(origin, "its server-snippet is not used on host %s, because that of %s comes first: merge them", h.name, originOf(serverBy))
		}
		for _, answer := range rules.Answers {
			c := claim{ingress: b.ingress, kind: restrictedCover, host: h.name, written: answer.Path}
			c.location = route.Location{Origin: origin, Namespace: b.ingress.Namespace, Tenant: true, Blocks: answer.Blocks}
			answers = append(answers, c)
		}
	}
	return answers
}

// choose gives each path to its strongest claim, and returns the winners as they are to be tried. The last is the root.
func (h *nginxHost) choose(answers []claim) []placedClaim {
	claims := pathsIn(h.mains)
	for _, c := range slices.Concat(answers, claims) {
		h.layout.Add(c.written, h.asksRegexps(c))
	}
	var all []placedClaim
	for i, c := range slices.Concat(answers, claims) {
		all = append(all, h.place(c, i < len(answers)))
	}
	slices.SortStableFunc(all, func(a, b placedClaim) int { return cmp.Compare(a.kind, b.kind) })
	all = append(all, h.place(h.rootClaim(), false))

	winners, chosen := map[string]placedClaim{}, all[:0]
	for _, c := range all {
		switch winner, taken := winners[c.key]; {
		case !taken:
			winners[c.key], chosen = c, append(chosen, c)
		case c.answers, c.kind == leftOver, winner.answers && winner.ingress == c.ingress:
		case winner.answers:
			h.warnf(originOf(c.ingress), "%s is answered by the app-root or server-snippet of %s", c.subject(), originOf(winner.ingress))
		default:
			h.reportLoss(c.claim, winner.claim)
		}
	}
	root := route.Pattern{}.Key()
	slices.SortStableFunc(chosen, func(a, b placedClaim) int {
		return cmp.Or(compareFlags(a.key == root, b.key == root), a.Compare(b.Placed))
	})
	return chosen
}

// pathsIn leaves out the claims of rules without paths.
func pathsIn(bids []*bid) []claim {
	return slices.DeleteFunc(claimsIn(bids), func(c claim) bool { return c.kind == leftOver })
}

func compareFlags(a, b bool) int {
	rank := map[bool]int{true: 1}
	return cmp.Compare(rank[a], rank[b])
}

func (h *nginxHost) asksRegexps(c claim) bool {
	return c.kind == rulePath && c.owner == nil && h.bidOf[c.ingress].wishes.AsksRegexps(c.written)
}

func (h *nginxHost) place(c claim, answers bool) placedClaim {
	path, asks := c.written, h.asksRegexps(c)
	switch {
	case c.owner != nil:
		path = nginx.Exact(c.location.Path.Text)
	case c.kind == rulePath && !h.layout.Regexps && looksLikeRegexp(path.Text):
		h.warnf(c.location.Origin, "%s matches these very characters, as in ingress-nginx: add the annotation use-regex if it is a regular expression", c.subject())
	}
	placed, err := h.layout.Place(path, asks)
	if err != nil {
		h.reportf(c.location.Origin, "%s is not served, because %v", c.subject(), err)
		restricted := c.location.Fault != "" || len(c.location.Blocks) > 0 || len(h.readRules(c, nil).Restricts) > 0
		placed, c.kind = h.layout.Cover(path, enclosingPrefix(path.Text), restricted), plainCover
		if c.location.Fault, c.location.Match = err.Error(), nil; restricted {
			c.kind = restrictedCover
		}
	}
	c.location.Path, c.key = placed.Path, placed.Pattern.Key()+c.location.Match.Key()
	return placedClaim{c, placed, answers}
}

// rootClaim takes the requests that no path does, under the oldest Ingress's rules. They never pass on to another host.
func (h *nginxHost) rootClaim() claim {
	oldest := h.mains[0]
	c := claim{ingress: oldest.ingress, kind: leftOver, host: h.name, written: nginx.Root()}
	c.location = route.Location{Origin: h.host.Origin, Namespace: oldest.ingress.Namespace, Tenant: true}
	if oldest.closed {
		c.location.Fault = "the rules of " + h.host.Origin + " cannot be followed"
	}
	return c
}

func (h *nginxHost) readRules(c claim, captures []string) *nginx.Rules {
	at := placeOf(h.name, c)
	at.Certified, at.Server, at.Regexps, at.Captures = h.certified, h.server, h.layout.Regexps, captures
	at.ClientAuth = h.host.TLS.ClientAuth
	return nginx.Read(c.ingress.Annotations, at, h.nginx, &nginxObjects{step: h.step})
}

func (h *nginxHost) reportCanaries() {
	if h.name != h.host.Name {
		return
	}
	for _, claims := range h.offered {
		for _, c := range claims {
			h.reportf(c.location.Origin, "%s is not served, because it is a canary, and no main Ingress without another canary has that path with the same pathType: add one", c.subject())
		}
	}
}
