package config

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

type prioritySetting struct {
	Priority int `setting:"priority"`
}

// Validate reports a priority that is out of range.
func (p *prioritySetting) Validate() error {
	if p.Priority < 0 || p.Priority > 100 {
		return &route.SettingError{Setting: "priority", Reason: fmt.Sprintf("must be from 0 to 100, not %d", p.Priority)}
	}
	return nil
}

// withBuildingBlocks lists one labelled block type and every building block.
func withBuildingBlocks(blockType, label string) []hcl.BlockHeaderSchema {
	headers := []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: []string{label}}}
	for _, kind := range route.BlockKinds() {
		headers = append(headers, hcl.BlockHeaderSchema{Type: kind.Name})
	}
	return headers
}

// buildingBlocks decodes the building blocks among written, and removes them from it.
func (d decoder) buildingBlocks(written *hcl.Blocks) []route.Block {
	var blocks []route.Block
	for _, kind := range route.BlockKinds() {
		if block := d.takeOne(written, kind.Name); block != nil {
			clean := d.checkpoint()
			settings, order := kind.New(), prioritySetting{kind.Priority}
			s := d.decode(block, nil, settings, &order)
			if caller, ok := settings.(route.ServiceCaller); ok && clean() && caller.ServiceTLS() != nil {
				d.blame(s.nested["tls"], memoized(d.upstreamTLS, *caller.ServiceTLS(), checkUpstreamTLS))
			}
			if mirror, ok := settings.(*route.Mirror); ok {
				d.checkSocket(mirror.Upstream, s.where("upstream"))
			}
			blocks = append(blocks, route.Block{Name: kind.Name, Priority: order.Priority, Settings: settings})
		}
	}
	return blocks
}

// responds reports whether one of the blocks stands in for upstreams.
func responds(blocks []route.Block) bool {
	return slices.ContainsFunc(blocks, func(b route.Block) bool { return route.AlwaysAnswers(b.Settings) })
}

// checkChain makes sure that the blocks which a location runs are in a safe order, and refer only to what its pattern takes.
func (d decoder) checkChain(blocks []route.Block, pattern route.Pattern, at hcl.Range) {
	if err := route.CheckOrder(blocks); err != nil {
		d.errorf(at, "%v", err)
	}
	for _, block := range blocks {
		if user, ok := block.Settings.(route.CaptureUser); ok {
			if err := user.CheckCaptures(pattern.Captures()); err != nil {
				d.errorf(at, "in the %s block that runs here, %v", block.Name, err)
			}
		}
	}
}

// addOwnedPaths gives each path that a block answers itself an exact location
// with that block, so that no other can take its requests. The host is written at
// hostAt, and its first locations in the blocks of written.
func (d decoder) addOwnedPaths(host *route.Host, written hcl.Blocks, hostAt hcl.Range) {
	exact := map[string]route.Location{}
	for _, location := range host.Locations {
		// One with conditions stays, as it would take some of the path's requests.
		if pattern, err := location.Path.Parse(); err == nil && pattern.Exact && exact[pattern.Key()].Match == nil {
			exact[pattern.Key()] = location
		}
	}
	for i, location := range host.Locations {
		at := hostAt
		if i < len(written) {
			at = written[i].DefRange
		}
		for _, block := range route.EffectiveBlocks(host.Blocks, location.Blocks) {
			owner, ok := block.Settings.(route.PathOwner)
			if !ok {
				continue
			}
			for _, owned := range owner.OwnedPaths() {
				added := route.Location{Path: route.Path{Text: owned.Path, Exact: true}, Origin: location.Origin}
				if slices.Contains(location.Blocks, block) {
					added.Blocks = []route.Block{block}
				}
				pattern, err := added.Path.Parse()
				if err != nil {
					continue // the block's own check has refused the path
				}
				standsIn := func(b route.Block) bool { return owner.CanStandIn(b.Settings) }
				if first, taken := exact[pattern.Key()]; !taken {
					exact[pattern.Key()] = added
					host.Locations = append(host.Locations, added)
				} else if first.Match != nil || !slices.ContainsFunc(route.EffectiveBlocks(host.Blocks, first.Blocks), standsIn) {
					d.errorf(at, "the %s block that runs here must answer %q, but the location at %s takes that path for another purpose: set %s to a path of its own",
						block.Name, owned.Path, first.Origin, owned.Setting)
				}
			}
		}
	}
}
