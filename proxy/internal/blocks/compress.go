package blocks

import "github.com/sluice/sluice/internal/route"

func newCompress(settings *route.Compress, _ Env) (Block, error) { return nil, settings.Validate() }
