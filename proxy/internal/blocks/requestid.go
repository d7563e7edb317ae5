package blocks

import "github.com/sluice/sluice/internal/route"

func newRequestID(settings *route.RequestID, _ Env) (Block, error) { return nil, settings.Validate() }
