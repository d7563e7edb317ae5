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
			settings, order := kind.New(), prioritySetting{kind.Priority}
			d.decode(block, nil, settings, &order)
			blocks = append(blocks, route.Block{Name: kind.Name, Priority: order.Priority, Settings: settings})
		}
	}
	return blocks
}

// responds reports whether one of the blocks stands in for upstreams.
func responds(blocks []route.Block) bool {
	return slices.ContainsFunc(blocks, func(b route.Block) bool {
		return b.Name == "respond" || b.Name == "redirect"
	})
}

// checkCaptures makes sure that the blocks which a location runs refer only to what its pattern takes.
func (d decoder) checkCaptures(blocks []route.Block, pattern route.Pattern, at hcl.Range) {
	for _, block := range blocks {
		if user, ok := block.Settings.(route.CaptureUser); ok {
			if err := user.CheckCaptures(pattern.Captures()); err != nil {
				d.errorf(at, "in the %s block that runs here, %v", block.Name, err)
			}
		}
	}
}
