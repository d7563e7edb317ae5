package limiter

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// allowance holds the bytes that are left.
type allowance struct {
	mu   sync.Mutex
	left int64
}

func (a *allowance) Take(n int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n > a.left {
		return false
	}
	a.left -= n
	return true
}

func (a *allowance) Give(n int64) { a.Take(-n) }

func TestTablesGrowWithinTheBudgetAndGiveItBack(t *testing.T) {
	const sets = 100
	budget, random := &allowance{left: sets * setBytes}, rand.New(rand.NewPCG(1, 2))
	l := New(time.Second, 1, budget)
	flood := func(now time.Duration) {
		for range 20_000 {
			l.Take(random.Uint64(), now, 1)
		}
	}
	assert.Zero(t, l.Take(7, time.Second, 1))
	flood(time.Second)
	assert.InDelta(t, (shardCount+sets-4)*setSize, l.size(), 4*setSize)
	assert.Positive(t, l.Take(7, time.Second, 1), "a key that is being refused is not forgotten")

	l.shrink(time.Minute)
	assert.EqualValues(t, sets*setBytes, budget.left)

	flood(time.Minute)
	l.Close()
	flood(time.Minute)
	l.Close()
	assert.EqualValues(t, sets*setBytes, budget.left)
}
