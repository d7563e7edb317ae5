package proxy_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func emptyState() route.State { return route.State{Backends: map[route.BackendID]*route.Backend{}} }

func TestAStateWithTheSameRoutesIsNotCompiled(t *testing.T) {
	p, _, _ := start(t, fileState(), route.Store)
	state := withHost(t, emptyState(), "a.test", "127.0.0.1:1")
	state.Hosts[0].Certificate = &route.Certificate{PEM: "broken", Key: "broken"}
	require.NoError(t, p.Publish(route.Store, state))

	state.Hosts, state.Backends = slices.Clone(state.Hosts), maps.Clone(state.Backends)
	state.Revision, state.Degraded, state.Problems = 7, true, []route.Problem{{Origin: "store", Message: "down"}}
	require.NoError(t, p.Publish(route.Store, state))
	assert.Contains(t, metricsText(p), "sluice_snapshot_apply_duration_seconds_count 2\n")
	status := p.Status().Sources[0]
	assert.EqualValues(t, 7, status.Revision)
	assert.True(t, status.Degraded)
	require.Len(t, status.Problems, 2, "the source's own, and the certificate's")
	assert.Equal(t, "down", status.Problems[0].Message)

	state.Backends = withHost(t, emptyState(), "a.test", "127.0.0.1:2").Backends
	require.NoError(t, p.Publish(route.Store, state))
	assert.Equal(t, "127.0.0.1:2", p.Hosts()[0].Locations[0].Backends[0].Upstreams[0].Address)
}

// BenchmarkPublish changes one thing among 10,000 hosts.
func BenchmarkPublish(b *testing.B) {
	var states [2]route.State
	states[0] = emptyState()
	for i := range 10_000 {
		states[0] = withHost(b, states[0], fmt.Sprintf("host-%d.example.com", i), "127.0.0.1:1")
	}
	changed := withHost(b, emptyState(), "host-5000.example.com", "127.0.0.1:2")
	changed.Hosts[0].Origin = "changed"
	for _, change := range []string{"revision", "backend", "host"} {
		b.Run(change, func(b *testing.B) {
			states[1] = route.State{Hosts: slices.Clone(states[0].Hosts), Backends: maps.Clone(states[0].Backends), Revision: 1}
			if change != "revision" {
				maps.Copy(states[1].Backends, changed.Backends)
			}
			if change == "host" {
				states[1].Hosts[5000] = changed.Hosts[0]
			}
			p, _, _ := start(b, fileState(), route.Store)
			require.NoError(b, p.Publish(route.Store, states[0]))
			b.ReportAllocs()
			for i := 1; b.Loop(); i++ {
				require.NoError(b, p.Publish(route.Store, states[i%2]))
			}
		})
	}
}
