package blocks

import "github.com/sluice/sluice/internal/route"

func newBasicAuth(settings *route.BasicAuth, _ Env) (Block, error) { return nil, settings.Validate() }
