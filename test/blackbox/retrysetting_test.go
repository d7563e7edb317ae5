package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func busyReply(body string) wire.Message {
	return wire.Message{Status: 503, Fields: wire.Fields{"X-Busy: " + body}, Body: body}
}

func TestRetrySettingDropsListedStatuses(t *testing.T) {
	t.Parallel()
	harness.Pairs{
		Clients: []wire.Protocol{wire.HTTP1, wire.H2C}, Upstreams: []wire.Protocol{wire.HTTP1, wire.H2C},
		Spare: 2, Location: harness.Block("retry", "statuses = [503]", "attempts = 2"),
	}.Run(t, func(t *testing.T, p *harness.Pair) {
		down := p.Client.Send(wire.Message{Method: "PUT", Body: "kept"})
		first := p.Origin.Next()
		first.Rest()
		first.Send(busyReply("first"))
		second := p.Origin.Next()
		assert.NotEqual(t, upstreamOf(first), upstreamOf(second))
		assert.Equal(t, "kept", second.Rest().Body)
		second.Send(busyReply("second"))
		reply := down.Reply()
		assert.Equal(t, "second", reply.Body, "the last attempt's reply stands")
		assert.Equal(t, "second", reply.Fields.Get("X-Busy"))
		p.Probe()

		for _, request := range []wire.Message{{Method: "POST", Body: "once"}, {Method: "PUT", Body: noise(100 << 10)}} {
			_, reply = p.Exchange(request, busyReply("final"))
			assert.Equal(t, "final", reply.Body, request.Method)
		}
		_, reply = p.Exchange(wire.Message{}, wire.Message{Status: 502, Body: "unlisted"})
		assert.Equal(t, "unlisted", reply.Body)
		p.Probe()
	})
}

func TestRetrySettingKeepsTheReplyOfAnOnlyUpstream(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: "retry { statuses = [503] }"}).Run(t, func(t *testing.T, p *harness.Pair) {
		_, reply := p.Exchange(wire.Message{}, busyReply("only"))
		assert.Equal(t, "only", reply.Body)
		p.Probe()
	})
}

func TestRetrySettingCoversTimeoutsOfIdempotentRequests(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Spare: 2, Location: "retry { on_timeout = true }\n" + timeouts("response", brief)}).Run(t, func(t *testing.T, p *harness.Pair) {
		down := p.Client.Send(wire.Message{})
		first, second := p.Origin.Next(), p.Origin.Next()
		assert.NotEqual(t, upstreamOf(first), upstreamOf(second))
		assertOwnReply(t, 504, down.Reply())
		p.Origin.Next()

		down = p.Client.Send(wire.Message{Method: "POST"})
		assert.Equal(t, "POST", p.Origin.Next().Got.Method)
		assertOwnReply(t, 504, down.Reply())
		p.Client.Send(wire.Message{})
		assert.Equal(t, "GET", p.Origin.Next().Got.Method, "the POST ran twice")
	})
}

func TestRetrySettingMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertMarkedMistakes(t, forwardingSite, map[string]string{
		harness.Block("retry", "!attempts = 0"):                      "from 1 to 10",
		harness.Block("retry", "!attempts = 11"):                     "from 1 to 10",
		harness.Block("retry", "!statuses = [200]"):                  "from 400 to 599",
		harness.Block("retry", "!attempts = 1", "on_timeout = true"): "leaves no room",
	})
}
