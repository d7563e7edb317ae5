package limiter

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

const capacity = shardCount * maxSets * setSize

func open(t *testing.T, interval time.Duration, burst int) (*Limiter, *rand.Rand) {
	t.Helper()
	l := New(interval, burst, &allowance{left: capacity / setSize * setBytes})
	t.Cleanup(l.Close)
	return l, rand.New(rand.NewPCG(1, 2))
}

func (l *Limiter) size() (buckets int) {
	for i := range l.shards {
		buckets += len(l.shardOf(uint64(i)).sets) * setSize
	}
	return buckets
}

func (l *Limiter) shrink(now time.Duration) {
	for i := range l.shards {
		l.shardOf(uint64(i)).shrink(now)
	}
}

func TestEachKeyHasATokenBucketWhileTheTableGrowsAndShrinks(t *testing.T) {
	l, random := open(t, time.Second, 3)
	keys, models := make([]uint64, 2000), map[uint64]*rate.Limiter{}
	for i := range keys {
		keys[i] = random.Uint64()
		models[keys[i]] = rate.NewLimiter(1, 3)
	}
	now, refused := time.Second, 0
	for step := range 60_000 {
		if step%5000 == 0 {
			now += time.Duration(random.IntN(4)) * time.Second
			l.shrink(now)
		}
		key := keys[random.IntN(1+random.IntN(len(keys)))]
		admitted := l.Take(key, now, 1) == 0
		if admitted != models[key].AllowN(time.Unix(0, int64(now)), 1) {
			require.Fail(t, "the limiter and its model differ", "at step %d", step)
		}
		if !admitted {
			refused++
		}
	}
	assert.InDelta(t, 30_000, refused, 25_000)
}

func TestTheWaitIsExact(t *testing.T) {
	l, _ := open(t, time.Minute, 1)
	require.Zero(t, l.Take(0, time.Second, 1))
	assert.Equal(t, time.Minute, l.Take(0, time.Second, 1))
	assert.Equal(t, time.Nanosecond, l.Take(0, time.Second+time.Minute-1, 1))
	assert.Zero(t, l.Take(0, time.Second+time.Minute, 1))
}

func TestAFloodOfKeysIsBoundedAndFreesNobody(t *testing.T) {
	for _, burst := range []int{1, 5} {
		l, random := open(t, time.Hour, burst)
		limited := random.Uint64()
		for range burst {
			require.Zero(t, l.Take(limited, 1, 1))
		}
		admitted := 0
		for i := range 2 * capacity {
			if l.Take(random.Uint64(), time.Duration(2+i), 1) == 0 {
				admitted++
			}
		}
		assert.Equal(t, capacity, l.size())
		assert.Positive(t, l.Take(limited, time.Second, 1))
		if burst > 1 {
			assert.Equal(t, 2*capacity, admitted, "keys with tokens left make room for new ones")
		}

		l.shrink(2 * time.Hour)
		assert.Equal(t, shardCount*setSize, l.size())
	}
}

func TestConcurrentCallersWithStaleClocksShareOneBurst(t *testing.T) {
	l, _ := open(t, time.Hour, 100)
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range 25 {
				if l.Take(7, time.Duration(1000-caller-i), 1) == 0 {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 100, admitted.Load())
	assert.Positive(t, l.Take(7, 1000, 1))
}

func TestSharesDivideTheRateAndTheBurst(t *testing.T) {
	l, _ := open(t, time.Second, 12)
	drain := func(key uint64, now time.Duration, shares int) (admitted int, wait time.Duration) {
		for ; ; admitted++ {
			if wait = l.Take(key, now, shares); wait > 0 {
				return admitted, wait
			}
		}
	}
	for shares, burst := range map[int]int{0: 12, 1: 12, 3: 4, 5: 2, 200: 1} {
		admitted, _ := drain(uint64(shares), time.Hour, shares)
		assert.Equal(t, burst, admitted, "%d shares", shares)
	}
	_, wait := drain(3, time.Hour, 3)
	assert.Equal(t, 3*time.Second, wait)
	admitted, _ := drain(3, time.Hour, 1)
	assert.Zero(t, admitted, "an empty bucket stays empty when replicas leave")
	admitted, _ = drain(3, time.Hour+6*time.Second, 2)
	assert.Equal(t, 3, admitted)

	yearly, _ := open(t, 366*24*time.Hour, 1)
	require.Zero(t, yearly.Take(1, time.Hour, 1000))
	assert.Positive(t, yearly.Take(1, 2*time.Hour, 1000), "no overflow")
}
