package config

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

type tcpSettings struct {
	Timeouts tcpTimeouts `setting:"timeouts"`
}

// tcpTimeouts are those of [route.Timeouts] that a connection has.
type tcpTimeouts struct {
	Connect time.Duration `setting:"connect"`
	Idle    time.Duration `setting:"idle"`
}

// SetDefaults fills in what a user may leave out.
func (t *tcpTimeouts) SetDefaults() {
	var all route.Timeouts
	all.SetDefaults()
	*t = tcpTimeouts{all.Connect, all.Tunnel}
}

// Validate reports the first setting that cannot work.
func (t *tcpTimeouts) Validate() error {
	return (&route.Timeouts{Connect: t.Connect, Response: 1, Idle: t.Idle, Tunnel: 1}).Validate()
}

type tcpPortSettings struct {
	Listen        string         `setting:"listen,required"`
	ProxyProtocol route.Networks `setting:"proxy_protocol"`
}

// Validate reports an address that cannot work.
func (s *tcpPortSettings) Validate() error { return route.CheckListenAddress("listen", s.Listen) }

type tcpHostSettings struct {
	Passthrough bool `setting:"passthrough"`
}

// tcpByPort decodes a top-level tcp block.
func (d decoder) tcpByPort(block *hcl.Block, backends map[route.BackendID]*route.Backend) writtenHost {
	clean, label := d.checkpoint(), block.Labels[0]
	if label == "" || strings.Trim(strings.ToLower(label), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		d.errorf(block.DefRange, `the name of a tcp block is made of letters, digits, "-", "_" and ".", as in tcp "postgres"; its address goes in listen`)
	}
	var port tcpPortSettings
	host := &route.Host{Name: route.TCPHostName(label), Origin: origin(block.DefRange), TCP: &route.TCP{Mode: route.ByPort}}
	s := d.tcp(host, block, backends, &port)
	host.Listen, host.TCP.ProxyProtocol = []string{port.Listen}, port.ProxyProtocol
	return writtenHost{host, s, clean()}
}

// passesThrough looks ahead for a tcp block that leaves TLS to the upstream. Its faults are reported when it is decoded.
func (d decoder) passesThrough(blocks hcl.Blocks) bool {
	var settings tcpHostSettings
	if i := slices.IndexFunc(blocks, func(b *hcl.Block) bool { return b.Type == "tcp" }); i >= 0 {
		quiet := *d.scope
		quiet.resolved = nil
		decoder{newReport(), &quiet, d.memo}.fill(blocks[i], nil, &settings)
	}
	return settings.Passthrough
}

// tcpByName decodes the tcp block of a host, whose own section is hostSection.
func (d decoder) tcpByName(host *route.Host, block *hcl.Block, hostSection section, backends map[route.BackendID]*route.Backend) {
	var settings tcpHostSettings
	clean := d.checkpoint()
	s := d.tcp(host, block, backends, &settings, host.TCP)
	if settings.Passthrough {
		host.TCP.Mode = route.Passthrough
	}
	switch {
	case !clean():
	case len(hostSection.blocks) > 0:
		first := hostSection.blocks[0]
		d.errorf(first.DefRange, "%s has no effect, because the host's tcp block takes whole connections: remove it, or move ip_filter and rate_limit into that block", first.Type)
	case hostSection.has("hsts"):
		d.errorf(hostSection.where("hsts"), "hsts has no effect on a host with a tcp block: remove it")
	case hostSection.nested["client_auth"].has("headers"), hostSection.nested["client_auth"].has("error_page"):
		d.errorf(hostSection.where("client_auth"), "headers and error_page in client_auth have no effect on a host with a tcp block: remove them")
	case hostSection.has("tls"):
		d.errorf(hostSection.where("tls"), "a host's tcp block is always chosen by TLS's server name: remove tls, or forward a plain port with a top-level tcp block")
	case !settings.Passthrough && host.Certificate == nil:
		d.errorf(s.at, "a host's tcp block is chosen by TLS's server name: give the host a certificate, or set passthrough = true to leave TLS to the upstream")
	case settings.Passthrough && host.Certificate != nil:
		d.errorf(s.where("passthrough"), "passthrough leaves the host's certificate unused: remove one of them")
	case settings.Passthrough && s.has("alpn"):
		d.errorf(s.where("alpn"), "alpn has no effect with passthrough, as the upstream makes the handshake: remove it")
	case settings.Passthrough && slices.ContainsFunc(host.Locations[0].Backends(), func(s route.Split) bool { return checkedInPlainHTTP(backends[s.Backend]) }):
		d.errorf(s.at, "a health_check with a path would send plain HTTP to an upstream that expects TLS: remove path to check by connecting")
	}
}

func checkedInPlainHTTP(b *route.Backend) bool {
	return b.HealthCheck != nil && b.HealthCheck.Path != "" && slices.ContainsFunc(b.Upstreams, func(u route.Upstream) bool { return u.TLS == nil })
}

// tcp decodes what both kinds of tcp block have into the host's one location.
func (d decoder) tcp(host *route.Host, block *hcl.Block, backends map[route.BackendID]*route.Backend, own ...any) section {
	var settings tcpSettings
	backend, clean := route.NewBackend(), d.checkpoint()
	headers := []hcl.BlockHeaderSchema{upstreamHeader(), {Type: "group", LabelNames: []string{"name"}}, {Type: "ip_filter"}, {Type: "rate_limit"}}
	s := d.decode(block, headers, append(own, &settings, backend)...)
	location := route.Location{
		Path:     route.Path{Text: "/"},
		Origin:   origin(s.at),
		Blocks:   d.buildingBlocks(&s.blocks),
		Timeouts: route.Timeouts{Connect: settings.Timeouts.Connect, Tunnel: settings.Timeouts.Idle},
	}
	if clean() && len(s.blocks) == 0 {
		d.errorf(s.at, `tcp has nowhere to forward to: add upstream "HOST:PORT" {}`)
	}
	if slices.ContainsFunc(location.Blocks, limitsByRequest) {
		d.errorf(s.at, "the rate_limit of a tcp block cannot count by a part of a request: remove its key")
	}
	d.backends(backendPlace{host, &location, backends}, backend, s)
	host.Locations = []route.Location{location}
	return s
}

func limitsByRequest(block route.Block) bool {
	limit, ok := block.Settings.(*route.RateLimit)
	return ok && limit.Key.Kind != route.ClientIPKey
}
