package blocks

import "github.com/sluice/sluice/internal/route"

func newMirror(settings *route.Mirror, _ Env) (Block, error) { return nil, settings.Validate() }
