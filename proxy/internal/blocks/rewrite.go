package blocks

import "github.com/sluice/sluice/internal/route"

func newRewrite(settings *route.Rewrite, _ Env) (Block, error) { return nil, settings.Validate() }
