package blocks

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func authCacheWithin(limit int64) *authCache {
	c := &authCache{AuthCache: &route.AuthCache{For: map[string]time.Duration{"200": 90 * time.Second}}, budget: new(Budget)}
	c.budget.limit.Store(limit)
	return c
}

func TestAuthCacheSharesOneQuestionUnlessItsAnswerIsPersonal(t *testing.T) {
	for questions, cookies := range map[int64][]string{1: nil, 10: {"a=1"}} {
		synctest.Test(t, func(t *testing.T) {
			c, start := authCacheWithin(1<<20), time.Now()
			defer c.close()
			var asked atomic.Int64
			var requests sync.WaitGroup
			for range 10 {
				requests.Go(func() {
					_, err := c.answer(new(exchange.Exchange), authKey{}, func() (*authAnswer, error) {
						asked.Add(1)
						time.Sleep(time.Second)
						return &authAnswer{status: http.StatusOK, cookies: cookies}, nil
					})
					assert.NoError(t, err)
				})
			}
			requests.Wait()
			assert.Equal(t, questions, asked.Load())
			assert.LessOrEqual(t, time.Since(start), 2*time.Second)
		})
	}
}

func TestAuthCacheStaysInItsBudgetAndGivesItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, admitted := authCacheWithin(3*authEntryOverhead), &authAnswer{status: http.StatusOK}
		has := func(i byte) bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.find(authKey{i}) != nil
		}
		for i := range byte(5) {
			c.store(authKey{i}, admitted)
		}
		assert.False(t, has(1))
		time.Sleep(89 * time.Second)
		assert.True(t, has(2))
		time.Sleep(time.Second)
		assert.False(t, has(2))
		time.Sleep(authSweepInterval)
		assert.Zero(t, c.budget.used.Load(), "without any request")

		c.store(authKey{}, admitted)
		c.close()
		c.store(authKey{1}, admitted)
		assert.Zero(t, c.budget.used.Load())
	})
}
