package blocks

import "github.com/sluice/sluice/internal/route"

func newRedirect(settings *route.Redirect, _ Env) (Block, error) { return nil, settings.Validate() }
