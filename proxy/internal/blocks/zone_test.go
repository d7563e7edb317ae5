package blocks

import (
	"net/netip"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestAZoneBelongsToOneOwner(t *testing.T) {
	budgets := &Budgets{}
	var all []Block
	join := func(tenant bool, namespace string) Block {
		block, err := New(&route.ConnectionLimit{Max: 1, Zone: "z"}, Env{Tenant: tenant, Namespace: namespace, Budgets: budgets})
		require.NoError(t, err)
		all = append(all, block)
		return block
	}
	first := join(true, "a")
	assert.Same(t, first, join(true, "a"))
	assert.NotSame(t, first, join(true, "b"))
	assert.NotSame(t, first, join(false, "a"))
	for _, block := range all {
		Close(block)
	}
	assert.Empty(t, budgets.zones.named)
}

func TestAnIdleRateLimitIsSmall(t *testing.T) {
	settings, env := &route.RateLimit{Requests: 1, Per: time.Second, Exempt: route.Networks{{Prefix: netip.MustParsePrefix("192.0.2.0/24")}}}, Env{Budgets: &Budgets{}}
	const count = 5000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range count {
		_, err := New(settings, env)
		require.NoError(t, err)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/count, uint64(512))
}

func TestAConnectionLimitForgetsKeysThatHaveEnded(t *testing.T) {
	limit := &connectionLimit{most: 3}
	admitted := make(chan *busyKey, 500)
	var clients sync.WaitGroup
	for i := range uint64(cap(admitted)) {
		clients.Go(func() {
			if busy := limit.enter(i % 50); busy != nil {
				admitted <- busy
			}
		})
	}
	clients.Wait()
	close(admitted)
	assert.Len(t, admitted, 150)
	for busy := range admitted {
		clients.Go(busy.Release)
	}
	clients.Wait()
	assert.Nil(t, limit.busy)
}
