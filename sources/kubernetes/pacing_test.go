package kubernetes

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const workTakes = 10 * time.Millisecond

// pacing notes when each version of a value is worked on.
type pacing struct {
	events  chan struct{}
	version atomic.Int64

	mu    sync.Mutex
	steps []pacedStep
}

type pacedStep struct {
	version int64
	at      time.Time
}

// startPacing returns once the first step is done and forgotten.
func startPacing(t *testing.T) *pacing {
	p := &pacing{events: make(chan struct{}, 1)}
	var running sync.WaitGroup
	running.Go(func() {
		pace(t.Context(), p.work, func() {
			select {
			case <-p.events:
			case <-t.Context().Done():
			}
		})
	})
	t.Cleanup(running.Wait)
	require.Len(t, p.settle(), 1)
	return p
}

func (p *pacing) work() {
	defer time.Sleep(workTakes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = append(p.steps, pacedStep{p.version.Load(), time.Now()})
}

func (p *pacing) set(version int64) {
	p.version.Store(version)
	select {
	case p.events <- struct{}{}:
	default:
	}
}

// settle returns the steps since its last call.
func (p *pacing) settle() []pacedStep {
	time.Sleep(time.Minute)
	p.mu.Lock()
	defer p.mu.Unlock()
	steps := p.steps
	p.steps = nil
	return steps
}

func TestALoneChangeIsNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		now := time.Now()
		p.set(1)
		assert.Equal(t, []pacedStep{{1, now}}, p.settle())
	})
}

func TestABurstTakesHalfTheTimeAndEndsInItsLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		for version := range int64(100) {
			p.set(version + 1)
			time.Sleep(workTakes / 10)
		}
		steps := p.settle()
		require.Len(t, steps, 6)
		assert.EqualValues(t, 100, steps[5].version)
	})
}
