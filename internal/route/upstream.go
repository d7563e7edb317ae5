package route

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/tcpservice"
)

// Upstream is a server that requests are sent to.
type Upstream struct {
	// Address is "host:port", "service://NAME", or the path of a socket if Unix is set.
	// A host that is a name stands for each of its addresses.
	Address  string
	Unix     bool
	Weight   int          `setting:"weight"`
	Protocol Protocol     `setting:"protocol"`
	TLS      *UpstreamTLS `setting:"tls"`
	// ProxyProtocol opens each connection with the client's address. It is for TCP hosts only.
	ProxyProtocol ProxyProtocol `setting:"proxy_protocol"`
	// Tenant marks an address that is not the operator's choice. It is not dialled
	// if it is, or resolves to, loopback, link-local or an admin listener.
	Tenant bool
	// Draining keeps it for the sticky sessions that it has. It gets no other request.
	Draining bool
}

const serviceScheme = "service://"

// Service returns the name of the TCP service that the upstream is, if it is one.
func (u *Upstream) Service() string {
	if name, ok := strings.CutPrefix(u.Address, serviceScheme); ok && !u.Unix {
		return name
	}
	return ""
}

// Validate reports the first setting that cannot work.
func (u *Upstream) Validate() error { return checkRange("weight", u.Weight, 1, 1000) }

// Protocol is the HTTP version spoken to an upstream. The zero value is
// HTTP/1.1, except that gRPC calls over TLS use HTTP/2.
type Protocol string

// The protocols.
const (
	HTTP1 Protocol = "http1"
	HTTP2 Protocol = "http2"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Protocol) UnmarshalText(text []byte) error {
	return oneOf(p, text, HTTP1, HTTP2)
}

// UpstreamTLS secures the connection to an upstream. The zero value verifies
// the upstream's own name against the system's roots.
type UpstreamTLS struct {
	CA                 string `setting:"ca,file,auth"`
	ServerName         string `setting:"server_name"`
	InsecureSkipVerify bool   `setting:"insecure_skip_verify"`
	// PEM and Key are the client certificate that Sluice presents.
	PEM string `setting:"pem,file,auth"`
	Key string `setting:"key,file,credential"`
}

// Validate reports the first setting that cannot work.
func (t *UpstreamTLS) Validate() error {
	switch {
	case t.InsecureSkipVerify && t.CA != "":
		return invalid("ca", "has no effect with insecure_skip_verify: remove one of them")
	case t.PEM != "" && t.Key == "":
		return invalid("pem", "needs its private key: set key too")
	case t.PEM == "" && t.Key != "":
		return invalid("key", "needs its certificate: set pem too")
	case t.ServerName != "" && !namesOneHost(t.ServerName):
		return invalid("server_name", `must be a host name, such as "app.internal", not %q`, t.ServerName)
	}
	return nil
}

// ParseUpstream reads "host:port", "http://…", "https://…", "h2c://…", "service://NAME" or "unix:/path".
func ParseUpstream(text string) (Upstream, error) {
	upstream := Upstream{Weight: 1}
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		upstream.Address, upstream.Unix = strings.TrimPrefix(path, "//"), true
		if upstream.Address == "" {
			return Upstream{}, fmt.Errorf(`upstream %q names no socket: write "unix:/run/app.sock"`, text)
		}
		return upstream, nil
	}
	// First, so that no later message quotes a password.
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		return Upstream{}, fmt.Errorf("upstream %q can have no user or password: requests keep their own", "…"+text[at:])
	}
	scheme, rest, explicit := strings.Cut(text, "://")
	if !explicit {
		scheme, rest = "http", text
	}
	defaultPort := "80"
	switch strings.ToLower(scheme) {
	case "http":
	case "https":
		upstream.TLS, defaultPort = &UpstreamTLS{}, "443"
	case "h2c":
		upstream.Protocol = HTTP2
	case "service":
		if err := tcpservice.CheckName(rest); err != nil {
			return Upstream{}, fmt.Errorf(`upstream %q must name a TCP service and no port or path, as in "service://checkout": %w`, text, err)
		}
		upstream.Address = serviceScheme + rest
		return upstream, nil
	default:
		return Upstream{}, fmt.Errorf(`upstream %q: the scheme %q is not supported: use "http://", "https://", "h2c://", "service://" or "unix:"`, text, scheme)
	}
	u, err := url.Parse("//" + rest)
	if err != nil || u.Host == "" || !explicit && u.Port() == "" || strings.Count(u.Host, ":") > 1 && u.Host[0] != '[' {
		return Upstream{}, fmt.Errorf(`upstream %q needs a host and a port, such as "app:8080" or "[::1]:8080"`, text)
	}
	if strings.TrimSuffix(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return Upstream{}, fmt.Errorf("upstream %q can have no path or query: requests keep their own", text)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return Upstream{}, fmt.Errorf("upstream %q needs a port from 1 to 65535", text)
	}
	host, err := ParseHostName(cmp.Or(u.Hostname(), "localhost"))
	if err != nil || strings.Contains(host, "*") {
		return Upstream{}, fmt.Errorf("upstream %q: %q is neither a host name nor an IP address", text, u.Hostname())
	}
	if _, err := netip.ParseAddr(host); err != nil && strings.Trim(host, "0123456789.") == "" {
		return Upstream{}, fmt.Errorf("upstream %q: %q is not a valid IP address", text, host)
	}
	if strings.HasSuffix(u.Hostname(), ".") {
		host += "." // spares the resolver its search list
	}
	upstream.Address = net.JoinHostPort(host, strconv.FormatUint(port, 10))
	return upstream, nil
}
