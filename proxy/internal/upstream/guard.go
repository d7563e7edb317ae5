package upstream

import (
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/sluice/sluice/internal/route"
)

// Guard is a [net.Dialer]'s Control. It sees the very address that is about to
// be connected to, so no name, redirect or change of DNS can get around it.
type Guard func(network, address string, _ syscall.RawConn) error

// Guard returns the check for the addresses that a tenant chose, and nil for the operator's.
func (r *Registry) Guard(tenant bool) Guard {
	if !tenant {
		return nil
	}
	return func(network, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil || network == "unix" {
			return &route.ForbiddenError{Address: address, Kind: "no TCP address"}
		}
		if err := route.CheckTenantAddress(target.Addr()); err != nil {
			return err
		}
		if r.adminListeners != nil && isAmong(target, r.adminListeners(), isOwnAddress) {
			return &route.ForbiddenError{Address: address, Kind: "an admin listener of Sluice"}
		}
		return nil
	}
}

// isAmong reports whether target leads to a listener. One without an address is on all of this machine's.
func isAmong(target netip.AddrPort, listeners []netip.AddrPort, isOwn func(netip.Addr) bool) bool {
	addr := route.TargetOf(target.Addr())
	return slices.ContainsFunc(listeners, func(listener netip.AddrPort) bool {
		if listener.Port() != target.Port() {
			return false
		}
		at := route.TargetOf(listener.Addr())
		return at == addr || at.IsUnspecified() && isOwn(addr)
	})
}

// isOwnAddress asks anew each time, as addresses come and go. In doubt it says yes.
func isOwnAddress(addr netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
