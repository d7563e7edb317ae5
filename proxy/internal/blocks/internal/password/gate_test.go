package password

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestATenantsFloodCostsAnotherOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 100 * time.Millisecond
		var whole Gate
		whole.once.Do(func() { whole.slots = make(chan struct{}, 1) })
		flooded, other := Gate{Within: &whole}, Gate{Within: &whole}
		var attempts sync.WaitGroup
		for range 2 * maxWaiting {
			attempts.Go(func() { assert.Error(t, flooded.try(t.Context(), func() bool { time.Sleep(work); return false })) })
		}
		synctest.Wait()
		start := time.Now()
		assert.NoError(t, other.try(t.Context(), func() bool { return true }))
		assert.Equal(t, 2*work, time.Since(start))
		attempts.Wait()
		time.Sleep(2 * work)
		assert.Empty(t, whole.slots)
	})
}
