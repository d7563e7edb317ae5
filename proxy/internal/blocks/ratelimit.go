package blocks

import "github.com/sluice/sluice/internal/route"

func newRateLimit(settings *route.RateLimit, _ Env) (Block, error) { return nil, settings.Validate() }
