package translate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// refuseNginxRules keeps an Ingress that was written for ingress-nginx from being served without its access rules.
func (b *bidder) refuseNginxRules() {
	const remedy = `set compatibility = "ingress-nginx" in Sluice's kubernetes block`
	switch restricting, count := nginx.Unread(b.ingress.Annotations); {
	case slices.Contains(restricting, nginx.Prefix+"canary"):
		b.skipf("it is a canary, and would be served without the rules of its main Ingress: %s, or remove it", remedy)
	case len(restricting) > 0:
		b.skipf("the annotation %s may restrict access, and is not read: %s, or write the rule in %s and remove it", restricting[0], remedy, blocksAnnotation)
	case count > 0:
		b.warnf(b.origin, "its annotations that start with %s have no effect: %s, or remove them", nginx.Prefix, remedy)
	}
}

// runAsNginx is [bidder.run] for an Ingress of ingress-nginx. Its locations are made
// with their host, as one Ingress can change what the paths of another mean.
func (b *bidder) runAsNginx() {
	b.readAnnotations()
	b.checkPorts()
	ruleHosts := b.claimRules()
	b.claimDefault(ruleHosts)
	wishes, size := b.judgeNginxRules()
	b.warnOfOtherPrefixes()
	b.addBlocks()

	listed := b.listedTLS()
	if wishes.Canary == nil {
		b.claimOtherNames(wishes)
	}
	for host, bid := range b.bids {
		bid.wishes, bid.closed, bid.rulesSize = wishes, b.fault != "", size
		if b.notes.tls == "true" {
			bid.tls.mode = automatic
		}
		for _, name := range slices.Backward(router.NamesFor(host)) {
			if wish, ok := listed[name]; ok {
				bid.tls = wish
			}
		}
	}
}

func (b *bidder) warnOfOtherPrefixes() {
	for key := range b.ingress.Annotations {
		if nginx.HasOtherPrefix(key) {
			b.warnf(b.origin, "the annotation %s restricts nothing: if ingress-nginx read it through --annotations-prefix, add it with the prefix %s", key, nginx.Prefix)
		}
	}
}

// judgeNginxRules reads the annotations for one path, which shows all but the few faults that depend on the path.
func (b *bidder) judgeNginxRules() (_ *nginx.Wishes, size int) {
	at := nginx.Place{Namespace: b.ingress.Namespace, Ingress: b.ingress.Name, Host: route.AnyHost, Path: "/"}
	for _, host := range slices.Sorted(maps.Keys(b.bids)) { // which puts wildcards first
		at = placeOf(host, b.bids[host].claims[0])
	}
	if strings.Contains(at.Path, "(") { // its groups are variables
		if placed, err := (nginx.Layout{Regexps: true}).Place(nginx.Path{Text: at.Path}, true); err == nil {
			at.Captures = placed.Pattern.Captures()
		}
	}
	objects := &nginxObjects{step: b.step}
	rules := nginx.Read(b.ingress.Annotations, at, b.nginx, objects)
	for _, fault := range rules.Faults {
		if rules.Canary == nil {
			b.skipf("%s", fault)
			continue
		}
		b.fault = fault
		b.reportf(b.origin, "this canary takes no request, because %s", fault)
	}
	for _, f := range rules.Findings {
		if f.Warns {
			b.warnf(b.origin, "the annotation %s is not followed as written: %s", f.Key, f.Note)
		}
	}
	if b.options.Explain {
		b.findings = rules.Findings
	}
	return new(rules.Wishes), b.checkRulesFit(objects.bytes, 1+len(rules.Aliases))
}

func placeOf(host string, c claim) nginx.Place {
	at := nginx.Place{Namespace: c.ingress.Namespace, Ingress: c.ingress.Name, Host: host, Path: c.written.Text, Default: c.kind != rulePath}
	if c.backend != nil && c.backend.Service != nil {
		at.Service, at.Port = c.backend.Service.Name, c.backend.Service.Port.Name
		if at.Port == "" {
			at.Port = strconv.Itoa(int(c.backend.Service.Port.Number))
		}
	}
	return at
}

// nginxClaim returns the claim of a path. Its location's path only serves Sluice's own blocks, until the host is built.
func nginxClaim(host string, written *networkingv1.HTTPIngressPath) claim {
	c := claim{kind: rulePath, host: host, backend: &written.Backend, written: nginx.PathOf(*written)}
	c.location.Path = route.Path{Text: c.written.Text, Literal: true}
	if _, err := c.location.Path.Parse(); err != nil {
		c.location.Path.Text = enclosingPrefix(c.written.Text)
	}
	// A solver is free of its host's rules, so its path must not stand for more, as a prefix of strings or an expression would.
	if c.isSolver() && valueOr(written.PathType, "") == networkingv1.PathTypePrefix {
		c.written = c.written.Verbatim()
	} else if c.isSolver() {
		c.written = nginx.Exact(c.written.Text)
	}
	return c
}

// bareClaim is that of a rule without paths, which still gives its host a certificate, a redirect or a server-snippet.
func bareClaim(host string) claim {
	return claim{kind: leftOver, host: host, written: nginx.Root(), location: route.Location{Path: route.Path{Text: "/", Literal: true}}}
}

// claimOtherNames bids for the aliases and the www twins, which any host of that name outranks.
func (b *bidder) claimOtherNames(wishes *nginx.Wishes) {
	var hosts []string
	for _, rule := range b.ingress.Spec.Rules {
		if host, err := route.ParseHostName(rule.Host); err == nil && b.bids[host] != nil {
			hosts = append(hosts, host)
		}
	}
	standIn := func(name, host string) *bid {
		if _, err := b.parseHost(name); err != nil {
			b.reportf(b.origin, "another name of host %s is not served, because %v", host, err)
		} else if b.bids[name] == nil {
			return b.bidFor(name)
		}
		return &bid{}
	}
	for _, alias := range wishes.Aliases {
		if len(hosts) > 0 {
			standIn(alias, hosts[0]).aliasOf = hosts[0]
		}
	}
	for _, host := range hosts {
		if wishes.WWW && !strings.HasPrefix(host, "*") {
			standIn(nginx.Twin(host), host).twinOf = host
		}
	}
}
