package route

import "golang.org/x/net/http/httpguts"

// Peers are the settings of a [Server] that a source other than the file may supply.
type Peers struct {
	TrustedProxies, ProxyProtocol Networks
	ClientIPHeader                string
}

// Validate reports the first setting that cannot work.
func (p *Peers) Validate() error {
	if name := p.ClientIPHeader; name != "" && (!httpguts.ValidHeaderFieldName(name) || concernsConnection(name)) {
		return invalid("client_ip_header", `must be the name of a header, such as "CF-Connecting-IP", not %q`, name)
	}
	return nil
}

// With returns the server with the settings of peers where it has none of its own.
func (s *Server) With(peers *Peers) *Server {
	if len(peers.TrustedProxies)+len(peers.ProxyProtocol)+len(peers.ClientIPHeader) == 0 {
		return s
	}
	next := *s
	if len(next.TrustedProxies) == 0 {
		next.TrustedProxies = peers.TrustedProxies
	}
	if len(next.ProxyProtocol) == 0 {
		next.ProxyProtocol = peers.ProxyProtocol
	}
	if next.ClientIPHeader == "" {
		next.ClientIPHeader = peers.ClientIPHeader
	}
	return &next
}
