package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

type locationSettings struct {
	Exact     bool           `setting:"exact"`
	Match     *route.Match   `setting:"match"`
	Timeouts  route.Timeouts `setting:"timeouts"`
	Retry     route.Retry    `setting:"retry"`
	Sticky    *route.Sticky  `setting:"sticky"`
	AccessLog bool           `setting:"access_log"`
	AllowHTTP bool           `setting:"allow_http"`
}

// locations adds location blocks to their host. Unless hostClean is set, a
// mistake in the host may hide its respond block.
func (d decoder) locations(host *route.Host, blocks hcl.Blocks, at hcl.Range, hostClean bool, backends map[route.BackendID]*route.Backend) {
	claimed := map[string]route.Location{}
	for _, block := range blocks {
		if !d.weighPath(route.Path{Text: block.Labels[0]}, block.DefRange) {
			return
		}
		clean := d.checkpoint()
		location, backend, s := d.locationSettings(block)
		place := backendPlace{host, &location, backends}
		if pages := d.takeOne(&s.blocks, "error_pages"); pages != nil {
			d.errorPages(place, pages)
		}
		d.backends(place, backend, s)
		if clean() && hostClean {
			d.checkAllowHTTP(host, location, s)
			d.checkAnswer(host, location, s)
		}
		pattern, err := location.Path.Parse()
		key := pattern.Key() + location.Match.Key()
		if err != nil {
			d.errorf(s.at, "%v", err)
		} else if first, taken := claimed[key]; !taken {
			claimed[key] = location
			running := route.EffectiveBlocks(host.Blocks, location.Blocks)
			d.checkChain(running, pattern, s.at)
			if err := route.CheckSteering(running, location.Steer); err != nil {
				d.errorf(s.at, "%v", err)
			}
		} else if clean() {
			d.errorf(s.at, "location %q matches the same requests as %q at %s: merge the two", location.Path.Text, first.Path.Text, first.Origin)
		}
		host.Locations = append(host.Locations, location)
	}
	if _, hasRoot := claimed[route.Pattern{}.Key()]; !hasRoot && responds(host.Blocks) {
		d.checkChain(route.EffectiveBlocks(host.Blocks, nil), route.Pattern{}, at)
		host.Locations = append(host.Locations, route.Location{Path: route.Path{Text: "/"}, Origin: host.Origin})
	}
	d.addOwnedPaths(host, blocks, at)
}

// locationSettings decodes all of a location but its upstreams, groups and error pages, which it leaves in the section.
func (d decoder) locationSettings(block *hcl.Block) (route.Location, *route.Backend, section) {
	settings := locationSettings{AccessLog: true}
	backend := route.NewBackend()
	s := d.decode(block, append(withBuildingBlocks("group", "name"), upstreamHeader(), hcl.BlockHeaderSchema{Type: "error_pages"}), &settings, backend)
	location := route.Location{
		Path:     route.Path{Text: block.Labels[0], Exact: settings.Exact},
		Match:    settings.Match,
		Origin:   origin(s.at),
		Blocks:   d.buildingBlocks(&s.blocks),
		Timeouts: settings.Timeouts,
		Retry:    settings.Retry,
		Sticky:   settings.Sticky,
		Unlogged: !settings.AccessLog,
		Plain:    settings.AllowHTTP,
	}
	return location, backend, s
}

func (d decoder) checkAllowHTTP(host *route.Host, location route.Location, s section) {
	switch {
	case !location.Plain:
	case host.Certificate == nil:
		d.errorf(s.where("allow_http"), "allow_http has no effect on a host without a certificate, which serves plain HTTP anyway: remove it")
	case host.TLS.ClientAuth != nil:
		d.errorf(s.where("allow_http"), "allow_http would let clients past the host's client_auth: remove one of them")
	}
}

// checkAnswer makes sure that exactly one thing answers a location's requests.
func (d decoder) checkAnswer(host *route.Host, location route.Location, s section) {
	own := responds(location.Blocks)
	if !own && !responds(host.Blocks) {
		if len(s.blocks) == 0 {
			d.errorf(s.at, `location %q has nothing to answer with: add upstream "HOST:PORT" {}, or a respond block`, location.Path.Text)
		}
		return
	}
	reason := "the location's respond or redirect block answers every request: remove one of them"
	if !own {
		reason = `the host's respond or redirect block answers in every location: move that block into a location of its own, such as "/"`
	}
	if len(s.blocks) > 0 {
		d.errorf(s.blocks[0].DefRange, "%s has no effect, because %s", s.blocks[0].Type, reason)
		return
	}
	for name, at := range s.written {
		if !slices.Contains([]string{"exact", "match", "access_log", "allow_http"}, name) {
			d.errorf(at, "%s has no effect, because %s", name, reason)
		}
	}
}
