package docker

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/docker/internal/engine"
	"github.com/sluice/sluice/sources/docker/internal/translate"
)

const keep = 10 * time.Minute

// scripted is a source whose readings the test supplies.
type scripted struct {
	*Source
	readings chan engine.Reading
	stop     func()

	mu      sync.Mutex
	states  []route.State
	refusal error
}

func script(t *testing.T, copyPath string) *scripted {
	source, err := New(config.Docker{Endpoint: "unix:///never/dialled", KeepStopped: keep}, nil, copyPath, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	s := &scripted{Source: source, readings: make(chan engine.Reading)}
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { s.copy.Run(ctx) })
	group.Go(func() {
		s.follow(ctx, s.readings, func(state route.State) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			err := s.refusal
			if s.refusal = nil; err == nil {
				s.states = append(s.states, state)
			}
			return err
		})
	})
	s.stop = func() { cancel(); group.Wait() }
	t.Cleanup(s.stop)
	return s
}

func (s *scripted) list(workloads ...translate.Workload) {
	s.readings <- engine.Reading{Inventory: translate.Inventory{Workloads: workloads}}
	synctest.Wait()
}

func (s *scripted) fail(err error) { s.readings <- engine.Reading{Err: err} }

func (s *scripted) published() []route.State {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states
}

func (s *scripted) live() route.State {
	states := s.published()
	return states[len(states)-1]
}

// upstreams counts those of each live host.
func (s *scripted) upstreams() map[string]int {
	state, counts := s.live(), map[string]int{}
	for _, host := range state.Hosts {
		counts[host.Name] = len(state.Backends[host.Locations[0].Backend].Upstreams)
	}
	return counts
}

func running(host string, n byte) translate.Workload {
	address := netip.AddrFrom4([4]byte{10, 0, 0, n})
	return translate.Workload{
		ID: address.String(), Name: address.String(), Ports: []uint16{80},
		Labels:    map[string]string{"sluice.enable": "true", "sluice.host": host, "sluice.blocks": "basic_auth {\nuser = \"ops\"\npass = \"secret\"\n}"},
		Instances: []translate.Instance{{Networks: []translate.Network{{Name: "web", Address: address}}}},
	}
}

func exited(host string, n byte, ago time.Duration) translate.Workload {
	w := running(host, n)
	w.Instances, w.Stopped = nil, time.Now().Add(-ago)
	return w
}

func TestAStoppedHostStaysForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, "")
		old, recent := exited("old", 3, time.Hour), exited("recent", 4, keep/2)
		s.list(running("stops", 1), running("goes", 2), old, recent)
		stopped := exited("stops", 1, time.Hour) // by an engine whose clock is wrong
		s.list(stopped, old, recent)
		assert.Equal(t, map[string]int{"stops": 0, "goes": 0, "recent": 0}, s.upstreams())

		time.Sleep(keep - time.Second)
		s.list(stopped, old, recent)
		assert.Equal(t, map[string]int{"stops": 0, "goes": 0}, s.upstreams())
		time.Sleep(time.Second)
		assert.Empty(t, s.upstreams())
		s.list(stopped, old, recent)
		assert.Empty(t, s.upstreams())
	})
}

func TestRoutesOutliveTheEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, "")
		s.list(running("a", 1), running("b", 2))
		s.list(running("a", 1))
		s.fail(errors.New("connection refused"))
		lost := time.Now()
		time.Sleep(time.Hour)
		assert.Equal(t, map[string]int{"a": 1, "b": 0}, s.upstreams())
		assert.True(t, s.live().Degraded)
		require.Len(t, s.live().Problems, 1)
		assert.Contains(t, s.live().Problems[0].Message, "connection refused")
		assert.Equal(t, lost, s.LastContact())

		s.list()
		assert.Equal(t, map[string]int{"a": 0, "b": 0}, s.upstreams(), "before the engine has started its containers")
		assert.False(t, s.live().Degraded)
		assert.Empty(t, s.live().Problems)
		assert.Equal(t, time.Now(), s.LastContact())
	})
}

func TestOnlyWhatChangedIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, "")
		s.list(running("a", 1), running("b", 2))
		s.list(running("b", 2), running("a", 1))
		require.Len(t, s.published(), 1)

		before := s.live()
		s.list(running("a", 1), running("b", 2), running("b", 3))
		assert.Same(t, before.Hosts[0], s.live().Hosts[0])
		assert.Same(t, before.Hosts[1], s.live().Hosts[1])
		assert.Same(t, before.Backends["docker:a/"], s.live().Backends["docker:a/"])
		assert.Equal(t, map[string]int{"a": 1, "b": 2}, s.upstreams())
	})
}

func TestRefusedRoutesAreOfferedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, "")
		s.refusal = errors.New("address in use")
		s.list(running("a", 1))
		assert.Empty(t, s.published())
		time.Sleep(republishAfter)
		assert.Len(t, s.published(), 1)
	})
}

func TestTheLocalCopyIsServedAfterAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "docker.json")
		first := script(t, path)
		first.list(running("a", 1))
		first.stop()

		s, noCopy := script(t, path), script(t, "")
		s.fail(errors.New("connection refused"))
		time.Sleep(localcopy.Patience - time.Second)
		assert.Empty(t, s.published())
		time.Sleep(time.Second)
		assert.Equal(t, map[string]int{"a": 1}, s.upstreams())
		assert.True(t, s.live().Degraded)
		assert.Zero(t, s.LastContact())
		assert.Empty(t, noCopy.published())

		s.stop()
		rebooted := script(t, path)
		rebooted.list()
		assert.Equal(t, map[string]int{"a": 0}, rebooted.upstreams())
	})
}
