package blocks

import "github.com/sluice/sluice/internal/route"

func newForwardAuth(settings *route.ForwardAuth, _ Env) (Block, error) {
	return nil, settings.Validate()
}
