package translate

import (
	"cmp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

const (
	challengePath = "/.well-known/acme-challenge" // RFC 8555 §8.3
	// solverPrefix starts the names of the Services that cert-manager makes for its challenges.
	solverPrefix = "cm-acme-http-solver-"
)

// claim is an Ingress's bid for one location of one host.
type claim struct {
	ingress *networkingv1.Ingress
	kind    claimKind
	// standsIn marks the default of an Ingress's own hosts, as it is offered to host "*".
	standsIn bool
	host     string
	// key is equal for claims on the same requests of a host.
	key string
	// location lacks its backend. With a fault the claim still stands, so that no shorter path serves it.
	location route.Location
	// backend is nil where a block answers.
	backend *networkingv1.IngressBackend
	reach   *reach
	// owner is set for a path that a block needs for itself.
	owner route.PathOwner
	// written is the path as ingress-nginx reads it.
	written nginx.Path
}

// claimKind ranks claims before their age does, from the strongest.
type claimKind uint8

const (
	restrictedCover claimKind = iota // stands in for an invalid path of an Ingress that restricts access
	rulePath
	plainCover   // stands in for any other invalid path
	soleDefault  // the defaultBackend of an Ingress without rules, on host "*"
	rulesDefault // that of an Ingress with rules, on each of their hosts and on "*"
	leftOver     // what ingress-nginx's own default backend would answer
)

// cover claims what an invalid path may have meant, so that no shorter path serves
// it. Only for an Ingress that may restrict access does it displace a valid path.
func cover(host, invalid string, fault error, restricted bool) claim {
	kind, path := plainCover, route.Path{Text: enclosingPrefix(invalid)}
	if restricted {
		// The router prefers a wildcard to the bare prefix, so this outranks both spellings.
		kind, path.Text = restrictedCover, path.Text+"*"
	}
	pattern, _ := path.Parse() // each segment has been parsed already
	return claim{kind: kind, host: host, key: pattern.Key(), location: route.Location{Path: path, Fault: fault.Error()}}
}

func (c claim) isCover() bool { return c.kind == restrictedCover || c.kind == plainCover }

// isChallenge reports a path on which a CA asks over plain HTTP, and without credentials.
func (c claim) isChallenge() bool {
	return c.kind == rulePath && strings.HasPrefix(cmp.Or(c.written.Text, c.location.Path.Text)+"/", challengePath+"/")
}

// isSolver reports a path of cert-manager, which may have put it into an Ingress whose annotations are not meant for it.
func (c claim) isSolver() bool {
	return c.isChallenge() && c.backend != nil && c.backend.Service != nil && strings.HasPrefix(c.backend.Service.Name, solverPrefix)
}
