package route

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ForbiddenError says why a tenant may not have Sluice connect somewhere.
type ForbiddenError struct {
	Address string
	// Kind completes "Address is …".
	Kind string
}

func (e *ForbiddenError) Error() string {
	return fmt.Sprintf("%s is %s, which an Ingress may not reach: name a pod, a Service or an outside server, or move the route to the configuration file", e.Address, e.Kind)
}

// CheckTenantAddress returns a [*ForbiddenError] for an address that leads to
// this machine, its link or its cloud's metadata service, however it is spelt.
func CheckTenantAddress(addr netip.Addr) error {
	var kind string
	switch target := TargetOf(addr); {
	case !target.IsValid(), target.IsUnspecified(), target.Is4() && target.As4()[0] == 0:
		kind = "an unspecified address"
	case target.IsLoopback():
		kind = "a loopback address"
	case target.IsLinkLocalUnicast(), target.IsMulticast():
		kind = "a link-local or multicast address"
	case isMetadata(target):
		kind = "the address of a cloud's metadata service"
	default:
		return nil
	}
	return &ForbiddenError{addr.String(), kind}
}

// TargetOf drops an address's zone, and returns the IPv4 address that it stands for, if any.
func TargetOf(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	if !addr.Is6() || addr.IsLoopback() {
		return addr
	}
	switch b := addr.As16(); {
	case [12]byte(b[:]) == [12]byte{}, // RFC 4291 §2.5.5.1
		[4]byte(b[:]) == [4]byte{0, 0x64, 0xff, 0x9b}: // NAT64, RFC 6052 and RFC 8215
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02: // 6to4, RFC 3056
		return netip.AddrFrom4([4]byte(b[2:]))
	}
	return addr
}

// isMetadata knows the services that are not on a link-local address.
func isMetadata(addr netip.Addr) bool {
	return slices.Contains([]string{
		"fd00:ec2::254", "fd00:ec2::23", // AWS, and EKS Pod Identity
		"fd20:ce::254",                      // Google
		"168.63.129.16",                     // Azure
		"100.100.100.200",                   // Alibaba
		"192.0.0.192", "fd00:c1::a9fe:a9fe", // Oracle
		"fd00:a9fe:a9fe::1", // Akamai
		"fd00:42::42",       // Scaleway
	}, addr.String())
}

// CheckTenantUpstream is [CheckTenantAddress] for what can be told without DNS.
func CheckTenantUpstream(upstream Upstream) error {
	if upstream.Unix {
		return &ForbiddenError{upstream.Address, "a unix socket"}
	} else if upstream.Service() != "" {
		return &ForbiddenError{upstream.Address, "a TCP service of the operator's"}
	}
	host := (&url.URL{Host: upstream.Address}).Hostname()
	if addr, err := netip.ParseAddr(host); err == nil {
		return CheckTenantAddress(addr)
	}
	if strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost") { // RFC 6761 §6.3
		return &ForbiddenError{host, "a loopback name"}
	}
	return nil
}

// checkTenantTarget takes a URL or an upstream that is valid or empty.
func checkTenantTarget(setting, text string) error {
	if u, err := url.Parse(text); err == nil && u.Host != "" && u.Scheme != "unix" {
		text = u.Scheme + "://" + u.Host
	}
	if upstream, err := ParseUpstream(text); err == nil {
		if err := CheckTenantUpstream(upstream); err != nil {
			return invalid(setting, "is refused: %v", err)
		}
	}
	return nil
}
