package nginx

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// maxRanges bounds the work of taking ranges out of each other.
const maxRanges = 2000

// accessList gathers allow and deny, of which the first that matches decides, as a filter that looks at denials first.
type accessList struct {
	allowed, denied route.Networks
	// used is set by any rule, ended by one for all, and closed if that one denies.
	used, ended, closed bool
}

func (a *accessList) add(allow bool, text string) error {
	var network route.Network
	if text != "all" {
		if err := network.UnmarshalText([]byte(text)); err != nil {
			return err
		}
	}
	switch a.used = true; {
	case a.ended:
	case text == "all":
		a.ended, a.closed = true, !allow
	case allow:
		a.allowed = append(a.allowed, network)
	default:
		a.deny(network.Prefix, a.allowed)
	}
	if len(a.allowed)+len(a.denied) > maxRanges {
		return errors.New("allow and deny come to more than 2000 ranges: use whitelist-source-range or denylist-source-range")
	}
	return nil
}

// deny adds what the spared ranges leave of a prefix.
func (a *accessList) deny(prefix netip.Prefix, spared route.Networks) {
	spared = slices.DeleteFunc(slices.Clone(spared), func(n route.Network) bool { return !n.Overlaps(prefix) })
	switch {
	case len(spared) == 0:
		a.denied = append(a.denied, route.Network{Prefix: prefix})
	case len(a.denied) > maxRanges, slices.ContainsFunc(spared, func(n route.Network) bool { return n.Bits() <= prefix.Bits() }):
	default:
		bits, upper := prefix.Bits(), prefix.Addr().AsSlice()
		upper[bits/8] |= 0x80 >> (bits % 8)
		addr, _ := netip.AddrFromSlice(upper)
		a.deny(netip.PrefixFrom(prefix.Addr(), bits+1), spared)
		a.deny(netip.PrefixFrom(addr, bits+1), spared)
	}
}

// then returns the list that the rules of both make, one after the other.
func (a accessList) then(next accessList) accessList {
	if !a.used {
		return next
	}
	if a.ended || !next.used {
		return a
	}
	a.denied = slices.Clone(a.denied)
	for _, network := range next.denied {
		if a.deny(network.Prefix, a.allowed); len(a.denied) > maxRanges {
			a.denied = append(a.denied, network) // all of it, as what is left has not been worked out
		}
	}
	a.allowed, a.ended, a.closed = slices.Concat(a.allowed, next.allowed), next.ended, next.closed
	return a
}

// filter returns nil if everybody may pass.
func (a *accessList) filter() *route.IPFilter {
	switch {
	case a.closed && len(a.allowed) == 0:
		return &route.IPFilter{Deny: everybody()}
	case a.closed:
		return &route.IPFilter{Allow: a.allowed, Deny: a.denied}
	case len(a.denied) > 0:
		return &route.IPFilter{Deny: a.denied}
	}
	return nil
}

func everybody() route.Networks {
	return route.Networks{{Prefix: netip.PrefixFrom(netip.IPv4Unspecified(), 0)}, {Prefix: netip.PrefixFrom(netip.IPv6Unspecified(), 0)}}
}
