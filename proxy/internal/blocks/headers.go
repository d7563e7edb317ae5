package blocks

import "github.com/sluice/sluice/internal/route"

func newHeaders(settings *route.Headers, _ Env) (Block, error) { return nil, settings.Validate() }
