package translate

import (
	"cmp"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// intent is what an Ingress asks for. Its zero value is that of another class.
type intent struct {
	selected, skipped bool
	hosts             []string
	findings          []nginx.Finding
}

// bid is what one Ingress asks of one host.
type bid struct {
	ingress *networkingv1.Ingress
	claims  []claim
	tls     tlsWish
	// borrowers is set for a host that the Ingress lists only in spec.tls, and counts all those.
	borrowers int

	// The rest is for ingress-nginx's Ingresses. A bid with aliasOf or twinOf has no claims.
	wishes          *nginx.Wishes
	aliasOf, twinOf string
	closed          bool
	// rulesSize is that of its annotations, and of the objects that they name.
	rulesSize int
}

func (t *Translator) updateIntent(name string) {
	s := step{Translator: t, node: node{ingressNode, name}}
	defer s.finish()
	before := t.intents[name]
	for _, host := range before.hosts {
		t.bids.remove(host, name)
	}

	var now intent
	if ingress := t.ingresses[name]; ingress != nil && s.selects(ingress) {
		b := bidder{step: &s, ingress: ingress, origin: originOf(ingress), bids: map[string]*bid{}}
		b.run()
		now = intent{selected: true, skipped: b.fault != "", hosts: slices.Collect(maps.Keys(b.bids)), findings: b.findings}
		for host, bid := range b.bids {
			t.bids.put(host, name, bid)
		}
	}
	file(t.intents, name, now, !now.selected)
	t.ledger.mark(ingressOrigin + name)
	for _, host := range slices.Concat(before.hosts, now.hosts) {
		t.graph.invalidate(node{hostNode, host})
		t.graph.touch(node{bidsNode, host})
	}
}

// bidder reads one Ingress.
type bidder struct {
	*step

	ingress *networkingv1.Ingress
	origin  string
	notes   annotations
	// fault, if set, closes every path.
	fault    string
	bids     map[string]*bid
	findings []nginx.Finding
}

func (b *bidder) run() {
	if b.nginx != nil {
		b.runAsNginx()
		return
	}
	b.readAnnotations()
	b.refuseNginxRules()
	b.checkPorts()
	ruleHosts := b.claimRules()
	b.claimDefault(ruleHosts)
	b.addBlocks()
	b.wishTLS()
}

func (b *bidder) bidFor(host string) *bid {
	if b.bids[host] == nil {
		b.bids[host] = &bid{ingress: b.ingress}
	}
	return b.bids[host]
}

func (b *bidder) add(c claim) {
	c.ingress = b.ingress
	c.location.Origin, c.location.Namespace, c.location.Tenant = b.origin, b.ingress.Namespace, true
	bid := b.bidFor(c.host)
	bid.claims = append(bid.claims, c)
}

// claimRules returns the hosts of the rules.
func (b *bidder) claimRules() map[string]bool {
	hosts := map[string]bool{}
	for _, rule := range b.ingress.Spec.Rules {
		host, err := b.parseHost(cmp.Or(rule.Host, route.AnyHost))
		if err != nil {
			b.reportf(b.origin, "a rule is not served, because %v", err)
			continue
		}
		hosts[host] = true
		paths := valueOr(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
		switch {
		case len(paths) > 0 || b.ingress.Spec.DefaultBackend != nil:
		case b.nginx != nil && host != route.AnyHost:
			b.add(bareClaim(host))
		default:
			b.reportf(b.origin, "the rule for host %s serves nothing: give it paths, or give the Ingress a defaultBackend", host)
		}
		for i := range paths {
			if b.nginx != nil {
				b.add(nginxClaim(host, &paths[i]))
				continue
			}
			path, key, err := parsePath(paths[i])
			if err != nil {
				b.reportf(b.origin, "a path of host %s is not served, because %v", host, err)
				b.add(cover(host, paths[i].Path, err, b.fault != "" || b.notes.blocks != ""))
				continue
			}
			b.add(claim{kind: rulePath, host: host, key: key, location: route.Location{Path: path}, backend: &paths[i].Backend})
		}
	}
	return hosts
}

func (b *bidder) claimDefault(ruleHosts map[string]bool) {
	if b.ingress.Spec.DefaultBackend == nil {
		return
	}
	c := claim{kind: rulesDefault, key: route.Pattern{}.Key(), backend: b.ingress.Spec.DefaultBackend, written: nginx.Root()}
	c.location.Path = route.Path{Text: "/", Literal: true}
	for c.host = range ruleHosts {
		b.add(c)
	}
	c.host, c.standsIn = route.AnyHost, len(b.ingress.Spec.Rules) > 0
	if !c.standsIn {
		c.kind = soleDefault
	}
	switch _, err := b.parseHost(route.AnyHost); {
	case ruleHosts[route.AnyHost], c.standsIn && b.nginx != nil:
	case err == nil:
		b.add(c)
	case !c.standsIn:
		b.reportf(b.origin, "defaultBackend is not used, because %v", err)
	}
}
