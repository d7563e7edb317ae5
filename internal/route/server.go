package route

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Server holds the settings of the listeners. An empty address is not opened.
type Server struct {
	HTTPAddress    string        `setting:"http_address"`
	HTTPSAddress   string        `setting:"https_address"`
	TrustedProxies Networks      `setting:"trusted_proxies"`
	HeadTimeout    time.Duration `setting:"head_timeout"`
	IdleTimeout    time.Duration `setting:"idle_timeout"`
	ShutdownDelay  time.Duration `setting:"shutdown_delay"`
	DrainTimeout   time.Duration `setting:"drain_timeout"`
	// MaxConnections bounds the clients of all listeners together. Zero means as many as fit the process.
	MaxConnections int `setting:"max_connections"`
	// PublicHTTPSPort is where redirects send clients, if a port mapping stands before HTTPSAddress.
	PublicHTTPSPort int `setting:"public_https_port"`
	// ProxyProtocol lists the peers that may open with a PROXY header.
	ProxyProtocol Networks `setting:"proxy_protocol"`
	// ClientIPHeader is the field in which a trusted proxy names the client, if not the usual ones.
	ClientIPHeader string `setting:"client_ip_header"`
	// CookieKey seals sticky and login cookies. If it is empty, the process makes one up.
	CookieKey string  `setting:"cookie_key,secret"`
	Budgets   Budgets `setting:"budgets"`

	// These are written in the metrics and logging blocks.
	Metrics   Metrics
	AccessLog bool
}

// Metrics says whether requests are counted, and how finely.
type Metrics struct {
	Enabled bool   `setting:"enabled"`
	Detail  Detail `setting:"detail"`
}

// Detail is the finest label that metrics carry.
type Detail string

// The levels of detail, from fine to coarse.
const (
	ByLocation  Detail = "location"
	ByHost      Detail = "host"
	ByNamespace Detail = "namespace"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Detail) UnmarshalText(text []byte) error {
	return oneOf(d, text, ByLocation, ByHost, ByNamespace)
}

// NewServer returns the defaults.
func NewServer() *Server {
	s := &Server{
		Metrics:      Metrics{Enabled: true, Detail: ByLocation},
		HTTPAddress:  ":80",
		HTTPSAddress: ":443",
		HeadTimeout:  10 * time.Second,
		IdleTimeout:  620 * time.Second, // longer than cloud load balancers keep a connection
		DrainTimeout: 30 * time.Second,
	}
	s.Budgets.SetDefaults()
	return s
}

// Validate reports the first setting that cannot work.
func (s *Server) Validate() error {
	if s.CookieKey != "" && len(s.CookieKey) < 32 {
		return invalid("cookie_key", `must have at least 32 characters, such as those of "openssl rand -hex 32"`)
	}
	return cmp.Or(
		checkOptionalAddress("http_address", s.HTTPAddress),
		checkOptionalAddress("https_address", s.HTTPSAddress),
		checkRange("public_https_port", cmp.Or(s.PublicHTTPSPort, 443), 1, 65535),
		checkRange("max_connections", s.MaxConnections, 0, 100_000_000),
		checkPositive("head_timeout", s.HeadTimeout),
		checkPositive("idle_timeout", s.IdleTimeout),
		(&Peers{ClientIPHeader: s.ClientIPHeader}).Validate(),
	)
}

func checkOptionalAddress(setting, address string) error {
	if address == "" {
		return nil
	}
	return CheckListenAddress(setting, address)
}

// CheckListenAddress accepts "host:port" and ":port". Port 0 asks for any free one.
func CheckListenAddress(setting, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host != "" && !namesOneHost(host) {
		return invalid(setting, `must be an address with a port, such as ":8080" or "127.0.0.1:8080", not %q`, address)
	}
	return nil
}

// namesOneHost accepts an IP address, with its zone, or a host name that is no wildcard.
func namesOneHost(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	name, err := ParseHostName(text)
	return err == nil && !strings.Contains(name, "*")
}

// Network is a range of addresses, written as a CIDR prefix or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Network) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil {
		return fmt.Errorf(`%q is not an IP address or a range such as "192.0.2.0/24"`, s)
	}
	// Client addresses are unmapped, so a mapped range would never match.
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	n.Prefix = prefix.Masked()
	return nil
}

// Networks is a set of address ranges.
type Networks []Network

// Contains reports whether any range holds addr.
func (ns Networks) Contains(addr netip.Addr) bool {
	return slices.ContainsFunc(ns, func(n Network) bool { return n.Contains(addr) })
}
