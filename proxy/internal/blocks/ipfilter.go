package blocks

import "github.com/sluice/sluice/internal/route"

func newIPFilter(settings *route.IPFilter, _ Env) (Block, error) { return nil, settings.Validate() }
