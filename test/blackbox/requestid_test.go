package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const madeRequestID = `^[0-9a-f]{32}$`

func TestRequestIDGoesUpstreamAndBack(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Host: "request_id {}"}).Run(t, func(t *testing.T, p *harness.Pair) {
		idFor := func(fields ...string) string {
			up, reply := p.Exchange(wire.Message{Fields: fields}, wire.Message{Status: 200, Fields: wire.Fields{"X-Request-Id: the upstream's"}})
			assert.Equal(t, up.Fields.Values("X-Request-Id"), reply.Fields.Values("X-Request-Id"))
			assert.False(t, up.Fields.Has("X_Request_Id"))
			return up.Fields.Get("X-Request-Id")
		}
		assert.Regexp(t, madeRequestID, idFor())
		assert.NotEqual(t, idFor(), idFor("X_Request_Id: 1"))
		for _, plain := range []string{"7", "0b9c-4E_1.2:3", "Root=1-67891233-abcdef", strings.Repeat("a", 128)} {
			assert.Equal(t, plain, idFor("x-request-id: "+plain, "X-Request-Id: second"))
		}
		for _, other := range []string{"", "a b", `a"b`, "..", "a/b", "é", strings.Repeat("a", 129)} {
			assert.Regexp(t, madeRequestID, idFor("X-Request-Id: "+other))
		}
	})
}

func TestRequestIDIsOnRefusals(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test", `request_id { header = "Trace" }`,
		harness.Location("/denied", `ip_filter { deny = ["127.0.0.1"] }`, harness.Respond("")),
		harness.Location("/down", harness.NewEndpoint(t, wire.HTTP1).HCL()),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, status := range map[string]int{"/denied": 403, "/down": 502} {
			reply := client.Get(target)
			assertOwnReply(t, status, reply)
			assert.Regexp(t, madeRequestID, reply.Fields.Get("Trace"))
		}
	})
}

func TestRequestIDMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "request_id", map[string]string{
		`!header = ""`:               "not the name of a header",
		`!header = "X-Id: 1\r\nX"`:   "not the name of a header",
		`!header = "Content-Length"`: "frames each message itself",
	})
}

func TestAQuietRequestIDGoesOnlyUpstream(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: "request_id { quiet = true }"}).Run(t, func(t *testing.T, p *harness.Pair) {
		up, reply := p.Exchange(wire.Message{}, ok(""))
		assert.Regexp(t, madeRequestID, up.Fields.Get("X-Request-Id"))
		assert.False(t, reply.Fields.Has("X-Request-Id"))
		up, _ = p.Exchange(wire.Message{Fields: wire.Fields{"X-Request-Id: own-1"}}, ok(""))
		assert.Equal(t, "own-1", up.Fields.Get("X-Request-Id"))
	})
}
