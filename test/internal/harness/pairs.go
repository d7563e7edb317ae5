package harness

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/wire"
)

// ClientProtocols lists what clients speak to Sluice.
func ClientProtocols() []wire.Protocol {
	return []wire.Protocol{wire.HTTP1, wire.HTTP1TLS, wire.H2C, wire.HTTP2TLS}
}

// UpstreamProtocols lists what Sluice speaks to upstreams.
func UpstreamProtocols() []wire.Protocol { return append(ClientProtocols(), wire.Unix) }

// Pairs runs one script over pairs of client and upstream protocol. They share
// one Sluice, in which each has a host and an origin to itself.
type Pairs struct {
	// Clients and Upstreams default to all.
	Clients, Upstreams []wire.Protocol
	// Server, Host and Location are more HCL for those blocks; the location is "/".
	Server, Host, Location string
	// Spare is the number of further upstreams that lead to the pair's origin,
	// and Refusing of those where nothing listens, which are written first.
	Spare, Refusing int
}

// Pair is a client and an origin, with Sluice between them.
type Pair struct {
	ClientProtocol, UpstreamProtocol wire.Protocol

	Host   string
	Client *wire.Client
	Origin *wire.Origin

	t         *testing.T
	sluice    *Sluice
	endpoints []*Endpoint
}

// Run runs script in a parallel subtest for each pair.
func (ps Pairs) Run(t *testing.T, script func(t *testing.T, p *Pair)) {
	t.Helper()
	if ps.Clients == nil {
		ps.Clients = ClientProtocols()
	}
	if ps.Upstreams == nil {
		ps.Upstreams = UpstreamProtocols()
	}
	var pairs []*Pair
	config := []string{Server(ps.Server)}
	for _, client := range ps.Clients {
		for _, upstream := range ps.Upstreams {
			p := &Pair{ClientProtocol: client, UpstreamProtocol: upstream, Host: fmt.Sprintf("pair-%d.test", len(pairs))}
			location := []string{ps.Location}
			for range ps.Refusing + 1 + ps.Spare {
				e := NewEndpoint(t, upstream)
				p.endpoints, location = append(p.endpoints, e), append(location, e.HCL())
			}
			pairs, config = append(pairs, p), append(config, Host(p.Host, ps.Host, Location("/", location...)))
		}
	}
	sluice := Start(t, config...)
	for _, p := range pairs {
		t.Run(fmt.Sprintf("%v_to_%v", p.ClientProtocol, p.UpstreamProtocol), func(t *testing.T) {
			t.Parallel()
			var listeners []net.Listener
			for _, e := range p.endpoints[ps.Refusing:] {
				listeners = append(listeners, e.Listen(t))
			}
			p.t, p.sluice, p.Origin = t, sluice, wire.NewOrigin(t, listeners...)
			p.Redial()
			script(t, p)
		})
	}
}

// Redial replaces Client by one on a new connection, and returns it.
func (p *Pair) Redial() *wire.Client {
	p.t.Helper()
	p.Client = p.sluice.Dial(p.t, p.ClientProtocol, p.Host)
	return p.Client
}

// Exchange sends a request, answers it, and returns both as they arrived.
func (p *Pair) Exchange(request, reply wire.Message) (atOrigin, atClient wire.Message) {
	p.t.Helper()
	call := p.Client.Send(request)
	atOrigin = p.Origin.Answer(reply)
	return atOrigin, call.Reply()
}

// Probe shows that Client's connection still works, and that no other request
// has reached the origin in the meantime.
func (p *Pair) Probe() {
	p.t.Helper()
	call := p.Client.Send(wire.Message{Target: "/probe"})
	up := p.Origin.Next()
	require.Equal(p.t, "GET /probe", up.Got.Method+" "+up.Got.Target, "another request reached the origin")
	up.Send(wire.Message{Status: http.StatusOK, Body: "probed"})
	reply := call.Reply()
	require.Equal(p.t, http.StatusOK, reply.Status)
	require.Equal(p.t, "probed", reply.Body)
}
