package blocks

import "github.com/sluice/sluice/internal/route"

func newOAuth2(settings *route.OAuth2, _ Env) (Block, error) { return nil, settings.Validate() }
