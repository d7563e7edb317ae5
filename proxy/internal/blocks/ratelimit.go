package blocks

import (
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/limiter"
)

type rateLimit struct {
	limitRule
	settings *route.RateLimit
	budget   *Budget
	// replicas counts those that share the limit. It is nil for a limit of this one alone.
	replicas func() int

	// The limiter is made for the first request, as many locations never get one.
	start   sync.Once
	limiter *limiter.Limiter
}

func newRateLimit(settings *route.RateLimit, env Env) (Block, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	b := &rateLimit{
		limitRule: newLimitRule(settings.Key, settings.Exempt, settings.Status, "the rate limit is reached"),
		settings:  settings,
		budget:    &env.Budgets.rateLimit,
	}
	if settings.Scope == route.PerCluster && env.Replicas != nil {
		b.replicas = env.Replicas
		b.replicas() // starts the counting, so that the first burst is divided too
	}
	return b, nil
}

func (b *rateLimit) started() *limiter.Limiter {
	b.start.Do(func() { b.limiter = limiter.New(b.settings.Interval(), b.settings.Capacity(), b.budget) })
	return b.limiter
}

// Close also holds for a request that is still to arrive, which must not draw on the budget.
func (b *rateLimit) Close() { b.started().Close() }

func (b *rateLimit) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if b.exempt.contains(ex.ClientIP) {
		return next.Handle(ex)
	}
	shares := 1
	if b.replicas != nil {
		shares = b.replicas()
	}
	wait := b.started().Take(b.hash(ex), monotonic.Now(), shares)
	if wait == 0 {
		return next.Handle(ex)
	}
	ex.Fail(&b.refusal)
	ex.Response.Header.Add("Retry-After", strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10))
	return nil
}
