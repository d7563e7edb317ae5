package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// The API server bounds the size of each object. These bound the work that grows
// with the product of two, for which every other tenant's changes would wait.
const (
	// Each path gets its own copy of the blocks and credentials.
	maxBlocksPaths = 1000
	maxBlocksBytes = 1 << 20
	// The same holds for ingress-nginx's annotations, and for the objects that they name.
	maxRulesBytes = 8 << 20
	// Each port of a Service gets its own copy of the endpoints.
	maxServicePorts = 100
	// Each name that an Ingress lists only in spec.tls gets its own copy of its wildcard's paths.
	maxBorrowedPaths = 10_000
	// Each host that spec.tls has no certificate for tries the other entries.
	maxTriedSecrets = 32
	// Each path may get a copy of what is said about its Service's ports or endpoints.
	maxListed = 10
)

// checkPorts skips an Ingress that leads to too many ports of one Service.
func (b *bidder) checkPorts() {
	var ports index[string, networkingv1.ServiceBackendPort, struct{}]
	for _, rule := range b.ingress.Spec.Rules {
		for _, path := range valueOr(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			if service := path.Backend.Service; service != nil {
				ports.put(service.Name, service.Port, struct{}{})
			}
		}
	}
	for _, service := range slices.Sorted(maps.Keys(ports)) {
		if used := ports[service].len(); used > maxServicePorts {
			b.skipf("it leads to %d ports of the Service %s, and the limit is %d: split it into several Ingresses", used, service, maxServicePorts)
		}
	}
}

// blocksFit skips an Ingress whose blocks would be copied too often.
func (b *bidder) blocksFit(secret *config.AuthSecret) bool {
	size, paths := len(b.notes.blocks), countClaims(slices.Collect(maps.Values(b.bids)))
	for _, value := range secret.Data {
		size += len(value)
	}
	switch {
	case size > 0 && paths > maxBlocksPaths:
		b.skipf("it has %d paths, and the limit with blocks is %d: split it into several Ingresses", paths, maxBlocksPaths)
	case size*paths > maxBlocksBytes:
		b.skipf("its %d paths, each with %d bytes of blocks and credentials, come to more than %d bytes: split it into several Ingresses", paths, size, maxBlocksBytes)
	}
	return b.fault == ""
}

// checkRulesFit skips an Ingress whose annotations for ingress-nginx would be read too often. It returns their size.
func (b *bidder) checkRulesFit(size, names int) int {
	for key, value := range b.ingress.Annotations {
		if strings.HasPrefix(key, nginx.Prefix) {
			size += len(value)
		}
	}
	if paths := countClaims(slices.Collect(maps.Values(b.bids))) * names; size*paths > maxRulesBytes {
		b.skipf("its %d paths, each with %d bytes of annotations and what they name, come to more than %d bytes: split it into several Ingresses", paths, size, maxRulesBytes)
	}
	return size
}

// aliasesFit reports whether a host may be copied for the aliases of all its Ingresses.
func (s *step) aliasesFit(host, origin string) bool {
	var names, paths, size, server int
	for _, b := range s.bids[host].all() {
		if len(b.claims) > 0 {
			names, paths, size = names+len(b.wishes.Aliases), paths+len(b.claims), size+len(b.claims)*b.rulesSize
			server = max(server, len(b.ingress.Annotations[serverSnippet]))
		}
	}
	switch size += server * paths; {
	case names*paths > maxBorrowedPaths:
		s.reportf(origin, "its aliases are not served, because the %d of host %s, times its %d paths, come to more than %d: use a wildcard", names, host, paths, maxBorrowedPaths)
	case names*size > maxRulesBytes:
		s.reportf(origin, "its aliases are not served, because the %d of host %s, times the %d bytes of its paths' annotations, come to more than %d: use a wildcard", names, host, size, maxRulesBytes)
	default:
		return true
	}
	return false
}

// checkServerFits closes a host whose server-snippet would be copied too often, as the paths of every Ingress get it.
func (h *nginxHost) checkServerFits(by *networkingv1.Ingress) {
	if size, paths := len(by.Annotations[serverSnippet]), countClaims(h.mains); size*paths > maxRulesBytes {
		h.fault = fmt.Sprintf("the %d bytes of the server-snippet of %s, times the host's %d paths, come to more than %d: shorten it", size, originOf(by), paths, maxRulesBytes)
		h.reportf(originOf(by), "host %s answers 503, because %s", h.name, h.fault)
	}
}

// mayBorrow reports whether a bid without claims may have a copy of its wildcard's paths.
func (s *step) mayBorrow(b *bid, paths int) bool {
	fits := b.borrowers*paths <= maxBorrowedPaths
	if !fits {
		s.reportf(originOf(b.ingress), "spec.tls is not used for hosts that only a wildcard has paths for, because its %d hosts without a rule, times those %d paths, come to more than %d: list the wildcard in their place", b.borrowers, paths, maxBorrowedPaths)
	}
	return fits
}

func countClaims(bids []*bid) (count int) {
	for _, b := range bids {
		count += len(b.claims)
	}
	return count
}
