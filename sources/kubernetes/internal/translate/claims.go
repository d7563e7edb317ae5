package translate

import (
	"cmp"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

// claim is an Ingress's bid for one location of one host.
type claim struct {
	ingress *networkingv1.Ingress
	kind    claimKind
	host    string
	path    route.Path
	// key is equal for claims on the same requests of a host.
	key     string
	backend *networkingv1.IngressBackend
	// fault, if set, closes the location. The claim stands, so that no shorter path serves it.
	fault string
}

// claimKind ranks claims before their age does, from the strongest.
type claimKind uint8

const (
	restrictedCover claimKind = iota // stands in for an invalid path of an Ingress that restricts access
	rulePath
	plainCover   // stands in for any other invalid path
	soleDefault  // the defaultBackend of an Ingress without rules, on host "*"
	rulesDefault // that of an Ingress with rules, on each of their hosts and on "*"
)

// claimsOf returns an Ingress's claims in the order in which it makes them.
func claimsOf(ingress *networkingv1.Ingress, report *report) []claim {
	origin, fault := originOf(ingress), checkAnnotations(ingress, report)
	if len(ingress.Spec.TLS) > 0 {
		report.addf(origin, "spec.tls is not supported by this version, so HTTPS uses the fallback certificate and HTTP is not redirected: terminate TLS in front of Sluice, and remove spec.tls")
	}

	var claims []claim
	hosts := map[string]bool{route.AnyHost: true}
	for _, rule := range ingress.Spec.Rules {
		host, err := route.ParseHostName(cmp.Or(rule.Host, route.AnyHost))
		if err != nil {
			report.addf(origin, "a rule is not served, because %v", err)
			continue
		}
		hosts[host] = true
		paths := valueOr(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
		if len(paths) == 0 && ingress.Spec.DefaultBackend == nil {
			report.addf(origin, "the rule for host %s serves nothing: give it paths, or give the Ingress a defaultBackend", host)
		}
		for i := range paths {
			path, key, err := parsePath(paths[i])
			if err != nil {
				c := cover(ingress, host, paths[i].Path, fault != "")
				c.fault = err.Error()
				report.addf(origin, "a path of host %s is not served, because %v", host, err)
				claims = append(claims, c)
				continue
			}
			claims = append(claims, claim{ingress: ingress, kind: rulePath, host: host, path: path, key: key, backend: &paths[i].Backend, fault: fault})
		}
	}

	if backend := ingress.Spec.DefaultBackend; backend != nil {
		kind := rulesDefault
		if len(ingress.Spec.Rules) == 0 {
			kind = soleDefault
		}
		root, key := route.Path{Text: "/", Literal: true}, route.Pattern{}.Key()
		for host := range hosts {
			claims = append(claims, claim{ingress: ingress, kind: kind, host: host, path: root, key: key, backend: backend, fault: fault})
		}
	}
	return claims
}

// cover claims what an invalid path may have meant, so that no shorter path serves
// it. Only for an Ingress that restricts access does it displace a valid path.
func cover(ingress *networkingv1.Ingress, host, invalid string, restricted bool) claim {
	c := claim{ingress: ingress, kind: plainCover, host: host, path: route.Path{Text: enclosingPrefix(invalid)}}
	if restricted {
		// The router prefers a wildcard to the bare prefix, so this outranks both spellings.
		c.kind, c.path.Text = restrictedCover, c.path.Text+"*"
	}
	pattern, _ := c.path.Parse() // each segment has been parsed already
	c.key = pattern.Key()
	return c
}

func (c claim) isCover() bool { return c.kind == restrictedCover || c.kind == plainCover }
