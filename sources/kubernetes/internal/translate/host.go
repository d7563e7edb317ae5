package translate

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

// buildHost merges the claims on one name. Each location goes to the strongest claim on it.
func buildHost(name string, claims []claim, services *services, report *report) *route.Host {
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), compareAge(a.ingress, b.ingress), cmp.Compare(b.finalSlashes(), a.finalSlashes()))
	})
	host := &route.Host{Name: name, Origin: originOf(claims[0].ingress), FallsBack: name != route.AnyHost}
	winners := make(map[string]claim, len(claims))
	for _, c := range claims {
		if winner, taken := winners[c.key]; taken {
			reportLoss(c, winner, report)
			continue
		}
		winners[c.key] = c
		host.Locations = append(host.Locations, buildLocation(c, services, report))
	}
	return host
}

// compareAge puts the older Ingress first. Creation times are whole seconds, so ties are common.
func compareAge(a, b *networkingv1.Ingress) int {
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

func buildLocation(c claim, services *services, report *report) route.Location {
	location := route.Location{Path: c.path, Origin: originOf(c.ingress), Namespace: c.ingress.Namespace, Fault: c.fault}
	if c.isCover() {
		report.addf(location.Origin, "%s of host %s answers 503 in place of an invalid path: correct that path", c.path.Text, c.host)
	}
	if c.fault != "" {
		return location
	}
	id, warnings, err := services.resolve(c.ingress.Namespace, c.backend)
	if err != nil {
		location.Fault = err.Error()
		report.addf(location.Origin, "%s answers 503, because %v", c.subject(), err)
	}
	for _, warning := range warnings {
		report.addf(location.Origin, "%s", warning)
	}
	location.Backend = id
	return location
}

func reportLoss(loser, winner claim, report *report) {
	origin, rival := originOf(loser.ingress), originOf(winner.ingress)
	switch {
	case loser.isCover():
		// Its invalid path has been reported.
	case winner.isCover():
		report.addf(origin, "%s is not served, because an invalid path in %s closes %s: correct that path", loser.subject(), rival, winner.path.Text)
	case loser.kind == rulePath && loser.ingress == winner.ingress:
		report.addf(origin, "%s is not served, because its path %s matches the same requests: remove one of them", loser.subject(), winner.path.Text)
	case loser.kind == rulePath:
		report.addf(origin, "%s is not served, because %s claimed those requests first: remove the path from one of them", loser.subject(), rival)
	case loser.kind == soleDefault && winner.kind == rulePath:
		report.addf(origin, "defaultBackend is not used, because a rule without a host in %s matches every request: remove one of them", rival)
	case winner.kind == rulePath:
		// No request is left over for a default, which is what the rule asked for.
	case loser.host == route.AnyHost && loser.kind == rulesDefault && !hasRuleWithoutHost(loser.ingress):
		// It is the default of its own hosts, and only stood in for this one.
	default:
		report.addf(origin, "defaultBackend is not used on host %s, because that of %s comes first: remove one of them", loser.host, rival)
	}
}

func hasRuleWithoutHost(ingress *networkingv1.Ingress) bool {
	return slices.ContainsFunc(ingress.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == "" })
}

// subject names the claim in a message.
func (c claim) subject() string {
	if c.kind != rulePath {
		return "defaultBackend"
	}
	return "path " + c.path.Text + " of host " + c.host
}

// finalSlashes ranks "/foo/" before "/foo" within one Ingress, as the API reference asks.
func (c claim) finalSlashes() int {
	if c.path.Exact || c.path.Text == "/" {
		return 0
	}
	return len(c.path.Text) - len(strings.TrimRight(c.path.Text, "/"))
}
