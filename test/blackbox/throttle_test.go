package blackbox

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestThrottleSlowsABodyAndKeepsItWhole(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: `throttle { rate = "1MB" }`}).Run(t, func(t *testing.T, p *harness.Pair) {
		body, start := noise(400_000), time.Now()
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200, Fields: wire.Fields{declaring(len(body))}})
		wait := inBackground(t, up, func() error { return up.Finish(body) })
		assertSame(t, body, call.Reply().Body)
		assert.NoError(t, wait())
		assert.GreaterOrEqual(t, time.Since(start), 300*time.Millisecond)
	})
}

func TestThrottleBeginsAfterItsAllowanceAndEndsWithTheClient(t *testing.T) {
	t.Parallel()
	const size = 5000
	s := harness.Start(t, harness.Site("app.test", "connection_limit { max = 1 }",
		harness.Block("throttle", "rate = 1", "after = 4000"), harness.Respond(strings.Repeat("a", size))))
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		call.Head()
		call.Expect(strings.Repeat("a", 4001))
		head := func() int { return s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{Method: "HEAD"}).Reply().Status }
		assert.Equal(t, 429, head())
		call.Abort()
		harness.Await(t, "the reply's end", func() bool { return head() == 200 })
	}
	assertBlockMistakes(t, "throttle", map[string]string{"!rate = 0": "at least one byte"})
}
