// Package blocks turns the settings of building blocks into handlers.
package blocks

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Compose returns a handler that runs blocks in order, and then last.
func Compose(blocks []route.Block, last exchange.Handler) (exchange.Handler, error) {
	handler := last
	for _, block := range slices.Backward(blocks) {
		switch settings := block.Settings.(type) {
		case *route.Respond:
			handler = newRespond(settings)
		default:
			return nil, fmt.Errorf("the block %q has no handler", block.Name)
		}
	}
	return handler, nil
}
