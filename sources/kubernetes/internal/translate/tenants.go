package translate

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// parseHost also refuses a wildcard that the Ingress's namespace may not have.
func (b *bidder) parseHost(text string) (string, error) {
	host, err := route.ParseHostName(text)
	if allowed := b.options.WildcardNamespaces; err == nil && host[0] == '*' && allowed != nil && !slices.Contains(allowed, b.ingress.Namespace) {
		return "", fmt.Errorf("the namespace %s may not have the host %s: use a full name, or add the namespace to wildcard_namespaces in Sluice's kubernetes block", b.ingress.Namespace, host)
	}
	return host, err
}

// mayFallBack is false while hosts are reserved but any namespace can take host "*",
// as that one would then answer for the paths that a reserved host leaves free.
func (t *Translator) mayFallBack() bool {
	return !t.options.ReserveHosts || t.options.WildcardNamespaces != nil
}

// claimsHost is false for a bid that only lends a default to host "*".
func (b *bid) claimsHost() bool { return len(b.claims) == 0 || !b.claims[0].standsIn }

// admit returns the bids that count for a host, from the oldest, and its owner if hosts are reserved.
//
// The age of an Ingress does not tell when it took a name: an old one can be edited
// to take another's. So the namespace on record keeps the host for as long as it bids.
func (s *step) admit(host string) (bids []*bid, owner string) {
	bids = s.bidsFor(host)
	if !s.options.ReserveHosts {
		return bids, ""
	}
	for _, b := range bids {
		if namespace := b.ingress.Namespace; b.claimsHost() && (owner == "" || namespace == s.reserved[host]) {
			owner = namespace
		}
	}
	return slices.DeleteFunc(bids, func(b *bid) bool {
		foreign := owner != "" && b.ingress.Namespace != owner
		if foreign && b.claimsHost() {
			s.reportf(originOf(b.ingress), "host %s is not served from here, because the namespace %s claimed it first: use another name, or remove it from the Ingresses there", host, owner)
		}
		return foreign
	}), owner
}
