package kubernetes

import (
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

const publishTakes = 10 * time.Millisecond

// pacing follows a state that is one numbered host, and notes what is published when.
type pacing struct {
	events chan struct{}

	mu       sync.Mutex
	version  int
	refusals int
	offers   []offer
}

type offer struct {
	host string
	at   time.Time
}

// startPacing returns once the first state is live and forgotten.
func startPacing(t *testing.T) *pacing {
	p := &pacing{events: make(chan struct{}, 1)}
	source := &Source{log: slog.New(slog.DiscardHandler)}
	var running sync.WaitGroup
	running.Go(func() { source.follow(t.Context(), p.events, p.current, p.publish) })
	t.Cleanup(running.Wait)
	require.Len(t, p.settle(), 1)
	return p
}

func (p *pacing) current() route.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return route.State{
		Hosts:    []*route.Host{{Name: strconv.Itoa(p.version)}},
		Backends: map[route.BackendID]*route.Backend{"web": route.NewBackend()},
		Problems: []route.Problem{{Origin: "Ingress shop/web"}},
	}
}

func (p *pacing) publish(state route.State) error {
	defer time.Sleep(publishTakes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.offers = append(p.offers, offer{state.Hosts[0].Name, time.Now()})
	if len(p.offers) <= p.refusals {
		return errors.New("refused")
	}
	return nil
}

func (p *pacing) set(version int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version = version
	select {
	case p.events <- struct{}{}:
	default:
	}
}

// settle returns the offers since its last call.
func (p *pacing) settle() []offer {
	time.Sleep(time.Minute)
	p.mu.Lock()
	defer p.mu.Unlock()
	offers := p.offers
	p.offers = nil
	return offers
}

func TestALoneChangeIsNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		now := time.Now()
		p.set(1)
		assert.Equal(t, []offer{{"1", now}}, p.settle())
	})
}

func TestAnEventThatChangesNothingIsNotPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		p.set(0)
		assert.Empty(t, p.settle())
	})
}

func TestABurstTakesHalfTheTimeAndEndsInItsLastState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		for version := 1; version <= 100; version++ {
			p.set(version)
			time.Sleep(publishTakes / 10)
		}
		offers := p.settle()
		require.Len(t, offers, 6)
		assert.Equal(t, "100", offers[5].host)
	})
}

func TestARefusedStateIsOfferedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPacing(t)
		p.refusals = 1
		now := time.Now()
		p.set(1)
		assert.Equal(t, []offer{{"1", now}, {"1", now.Add(publishTakes + republishAfter)}}, p.settle())
	})
}
