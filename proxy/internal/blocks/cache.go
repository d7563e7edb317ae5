package blocks

import (
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/cache"
	"github.com/sluice/sluice/proxy/internal/wire"
)

func newCache(settings *route.Cache, env Env) (Block, error) {
	return cache.New(settings, &env.Budgets.cache, func(task func()) {
		env.Go(func() {
			defer wire.Recover(env.Log)
			task()
		})
	}), nil
}
