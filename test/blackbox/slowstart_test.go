package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// assertStartsSlowly expects 1 request in 11, and fails by chance less than once in a billion runs.
func assertStartsSlowly(t *testing.T, client *wire.Client, name string) {
	t.Helper()
	got := tally(client, 250)[name]
	assert.Positive(t, got)
	assert.Less(t, got, 60)
}

func TestSlowStartSparesAnUpstreamThatJoinsOrRecovers(t *testing.T) {
	t.Parallel()
	old, fickle := named(t, "old"), newMoody(t, wire.HTTP1, "fickle")
	site := func(upstreams ...string) string {
		return harness.Site("app.test", append(upstreams, roundRobin, `slow_start = "1h"`, healthCheck(`path = "/healthz"`))...)
	}
	s := harness.Start(t, site(old, fickle.HCL()))
	client := s.Dial(t, wire.HTTP1, "app.test")
	assert.Equal(t, map[string]int{"old": 5, "fickle": 5}, tally(client, 10))

	s.AwaitLogAfter(func() { fickle.health.Store(500) }, "upstream unhealthy")
	s.AwaitLogAfter(func() { fickle.health.Store(200) }, "upstream healthy")
	assertStartsSlowly(t, client, "fickle")

	s.Reconfigure(site(old, named(t, "new")))
	assertStartsSlowly(t, s.Dial(t, wire.H2C, "app.test"), "new")
}

func TestSlowStartMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertMarkedMistakes(t, forwardingSite, map[string]string{`!slow_start = "-1s"`: "slow_start", `!slow_start = "soon"`: "slow_start"})
}
