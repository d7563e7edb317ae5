package blocks

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

var errAddressDenied = &exchange.Error{Status: http.StatusForbidden, Type: "http_request_denied", Message: "this address is not admitted"}

type ipFilter struct{ allow, deny addressSet }

func newIPFilter(settings *route.IPFilter, _ Env) (Block, error) {
	return &ipFilter{newAddressSet(settings.Allow), newAddressSet(settings.Deny)}, settings.Validate()
}

func (b *ipFilter) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if !b.admits(ex.ClientIP) {
		return errAddressDenied
	}
	return next.Handle(ex)
}

func (b *ipFilter) admits(addr netip.Addr) bool {
	return addr.IsValid() && !b.deny.contains(addr) && (len(b.allow) == 0 || b.allow.contains(addr))
}

// addressSet holds ranges that are sorted and do not overlap.
type addressSet []netip.Prefix

func newAddressSet(networks route.Networks) addressSet {
	sorted := make([]netip.Prefix, len(networks))
	for i, network := range networks {
		sorted[i] = network.Masked()
	}
	slices.SortFunc(sorted, netip.Prefix.Compare)

	// Two prefixes are either apart or nested, and then the wider sorts first.
	set := sorted[:0]
	for _, prefix := range sorted {
		if len(set) == 0 || !set[len(set)-1].Overlaps(prefix) {
			set = append(set, prefix)
		}
	}
	return set
}

func (s addressSet) contains(addr netip.Addr) bool {
	i, found := slices.BinarySearchFunc(s, addr, func(p netip.Prefix, addr netip.Addr) int { return p.Addr().Compare(addr) })
	return found || i > 0 && s[i-1].Contains(addr)
}
