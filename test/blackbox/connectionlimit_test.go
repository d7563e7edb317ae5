package blackbox

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestConnectionLimitCountsUntilTheReplyEnds(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	limit := harness.Block("connection_limit", "max = 1", "status = 503", `exempt = ["192.0.2.9"]`, `zone = "z"`)
	s := harness.Start(t, harness.Server(believeLoopback),
		harness.Site("app.test", limit, endpoint.HCL()),
		harness.Site("probe.test", limit, harness.Respond("")),
	)
	awaitRoom := func() {
		t.Helper()
		harness.Await(t, "the request's end", func() bool { return s.Get("probe.test/").Status == http.StatusOK })
	}
	begin := func(protocol wire.Protocol, fields ...string) (call, up *wire.Stream) {
		t.Helper()
		call = s.Dial(t, protocol, "app.test").Send(wire.Message{Fields: fields})
		up = origin.Next()
		up.Begin(wire.Message{Status: http.StatusOK})
		up.Put("piece")
		call.Head()
		call.Expect("piece")
		return call, up
	}
	begin(wire.HTTP1, fromClient("192.0.2.9"))
	assert.Equal(t, 200, s.Get("probe.test/", fromClient("192.0.2.9")).Status)

	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		call, up := begin(protocol)
		assertOwnReply(t, 503, s.Get("probe.test/"))
		assert.Equal(t, 200, s.Get("probe.test/", fromClient("192.0.2.1")).Status)
		up.End()
		call.Rest()
		awaitRoom()

		call, _ = begin(protocol)
		call.Abort()
		awaitRoom()
	}

	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)
	assertOwnReply(t, 503, s.Get("probe.test/"))
	near.Hangup()
	far.Hangup()
	awaitRoom()
	assertBlockMistakes(t, "connection_limit", map[string]string{"": "needs max", "!max = 0": "must be from 1"})
}
