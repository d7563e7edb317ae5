package blocks

import "github.com/sluice/sluice/internal/route"

func newCache(settings *route.Cache, _ Env) (Block, error) { return nil, settings.Validate() }
