package blocks

import "github.com/sluice/sluice/internal/route"

func newJWT(settings *route.JWT, _ Env) (Block, error) { return nil, settings.Validate() }
