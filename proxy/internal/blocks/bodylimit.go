package blocks

import "github.com/sluice/sluice/internal/route"

func newBodyLimit(settings *route.BodyLimit, _ Env) (Block, error) { return nil, settings.Validate() }
