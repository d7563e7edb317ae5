package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

// maxSocketPath is what sockaddr_un holds on Linux.
const maxSocketPath = 107

type locationSettings struct {
	Exact    bool           `setting:"exact"`
	Timeouts route.Timeouts `setting:"timeouts"`
}

// locations adds location blocks to their host. Unless hostClean is set, a
// mistake in the host may hide its respond block.
func (d decoder) locations(host *route.Host, blocks hcl.Blocks, at hcl.Range, hostClean bool, backends map[route.BackendID]*route.Backend) {
	prefix := backendPrefix(host)
	claimed := map[string]route.Location{}
	for _, block := range blocks {
		clean := d.checkpoint()
		location, backend, s := d.location(block)
		if clean() && hostClean {
			d.checkAnswer(host, location, backend, s)
		}
		if pattern, err := location.Path.Parse(); err != nil {
			d.errorf(s.at, "%v", err)
		} else if first, taken := claimed[pattern.Key()]; !taken {
			claimed[pattern.Key()] = location
			d.checkCaptures(route.EffectiveBlocks(host.Blocks, location.Blocks), pattern, s.at)
		} else if clean() {
			d.errorf(s.at, "location %q matches the same requests as %q at %s: merge the two", location.Path.Text, first.Path.Text, first.Origin)
		}
		if len(backend.Upstreams) > 0 {
			location.Backend = backendID(prefix, location.Path)
			backends[location.Backend] = backend
		}
		host.Locations = append(host.Locations, location)
	}
	if _, hasRoot := claimed[route.Pattern{}.Key()]; !hasRoot && responds(host.Blocks) {
		d.checkCaptures(host.Blocks, route.Pattern{}, at)
		host.Locations = append(host.Locations, route.Location{Path: route.Path{Text: "/"}, Origin: host.Origin})
	}
}

func backendID(prefix string, path route.Path) route.BackendID {
	if path.Exact {
		prefix += "="
	}
	return route.BackendID(prefix + path.Text)
}

func (d decoder) location(block *hcl.Block) (route.Location, *route.Backend, section) {
	var settings locationSettings
	backend := route.NewBackend()
	s := d.decode(block, withBuildingBlocks("upstream", "address"), &settings, backend)
	location := route.Location{
		Path:     route.Path{Text: block.Labels[0], Exact: settings.Exact},
		Origin:   origin(s.at),
		Blocks:   d.buildingBlocks(&s.blocks),
		Timeouts: settings.Timeouts,
	}
	written := map[string]hcl.Range{}
	for _, block := range s.blocks {
		upstream, ok := d.upstream(block)
		if !ok {
			continue
		}
		if first, twice := written[upstream.Address]; twice {
			d.errorf(block.DefRange, "upstream %q is listed at %s already: remove one, and use weight to give it more requests", upstream.Address, origin(first))
		}
		written[upstream.Address] = block.DefRange
		backend.Upstreams = append(backend.Upstreams, upstream)
	}
	return location, backend, s
}

// checkAnswer makes sure that exactly one thing answers a location's requests.
func (d decoder) checkAnswer(host *route.Host, location route.Location, backend *route.Backend, s section) {
	own := responds(location.Blocks)
	if !own && !responds(host.Blocks) {
		if len(backend.Upstreams) == 0 {
			d.errorf(s.at, `location %q has nothing to answer with: add upstream "HOST:PORT" {}, or a respond block`, location.Path.Text)
		}
		// Backend.Validate cannot tell "client_ip" from a setting that was left out.
		if s.has("hash_by") && backend.Balance != route.Hash {
			d.errorf(s.where("hash_by"), `hash_by has no effect without balance = "hash"`)
		}
		return
	}
	reason := "the location's respond or redirect block answers every request: remove one of them"
	if !own {
		reason = `the host's respond or redirect block answers in every location: move that block into a location of its own, such as "/"`
	}
	if len(backend.Upstreams) > 0 {
		d.errorf(s.blocks[0].DefRange, "upstream has no effect, because %s", reason)
		return
	}
	for name, at := range s.written {
		if name != "exact" {
			d.errorf(at, "%s has no effect, because %s", name, reason)
		}
	}
}

func (d decoder) upstream(block *hcl.Block) (upstream route.Upstream, ok bool) {
	clean := d.checkpoint()
	upstream, err := route.ParseUpstream(block.Labels[0])
	if err != nil {
		d.errorf(block.DefRange, "%v", err)
		upstream.Weight = 1
	}
	s := d.decode(block, nil, &upstream)
	if !clean() {
		return upstream, false
	}
	scheme, _, _ := strings.Cut(strings.ToLower(block.Labels[0]), "://")
	switch {
	case scheme == "h2c" && upstream.Protocol == route.HTTP1:
		d.errorf(s.where("protocol"), `protocol = "http1" contradicts h2c://: remove it, or write http://`)
	case !s.has("tls"):
	case scheme == "http" || scheme == "h2c":
		d.errorf(s.where("tls"), "a tls block contradicts %s://: remove it, or write https://", scheme)
	case upstream.Unix && upstream.TLS.ServerName == "" && !upstream.TLS.InsecureSkipVerify:
		d.errorf(s.where("tls"), "a socket has no name to verify its certificate against: set server_name")
	default:
		d.blame(s.nested["tls"], memoized(d.upstreamTLS, *upstream.TLS, checkUpstreamTLS))
	}
	// A name that starts with "@" is in Linux's abstract namespace, not in a directory.
	if upstream.Unix && !strings.HasPrefix(upstream.Address, "@") {
		upstream.Address = absolute(relativeTo(d.dir, upstream.Address))
		if len(upstream.Address) > maxSocketPath {
			d.errorf(s.at, "the socket's path %q is longer than the %d bytes that the system allows: move it", upstream.Address, maxSocketPath)
		}
	}
	return upstream, clean()
}

func checkUpstreamTLS(t route.UpstreamTLS) error {
	_, err := certs.ClientConfig(t)
	return err
}
