package blocks

import "github.com/sluice/sluice/internal/route"

func newCORS(settings *route.CORS, _ Env) (Block, error) { return nil, settings.Validate() }
