package blackbox

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// overPlainPairs pairs each HTTP version with each, as their bodies are read differently.
func overPlainPairs(location ...string) harness.Pairs {
	both := []wire.Protocol{wire.HTTP1, wire.H2C}
	return harness.Pairs{Clients: both, Upstreams: both, Location: strings.Join(location, "\n")}
}

func budgets(lines ...string) string { return harness.Server(harness.Block("budgets", lines...)) }

func postOf(body string, fields ...string) wire.Message {
	return wire.Message{Method: http.MethodPost, Body: body, Fields: fields}
}

func declaring(length int) string { return "Content-Length: " + strconv.Itoa(length) }

func TestBodyLimitHoldsForSizedAndChunkedBodies(t *testing.T) {
	t.Parallel()
	overPlainPairs("body_limit { max = 10 }").Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(postOf("0123456789"), ok(""))
		assert.Equal(t, "0123456789", got.Body)
		got, _ = p.Exchange(wire.Message{Method: http.MethodPost, Body: "0123456789", Fields: wire.Fields{"Trailer: Sum"}, Trailers: wire.Fields{"Sum: 1"}}, ok(""))
		assert.Equal(t, "0123456789", got.Body)
		assert.Equal(t, "1", got.Trailers.Get("Sum"))

		call := p.Client.Begin(postOf("", declaring(11), "Expect: 100-continue"))
		assert.Equal(t, http.StatusRequestEntityTooLarge, call.Head().Status, "the first head")
		p.Redial()
		p.Probe()

		call = p.Client.Begin(postOf(""))
		call.Put("01234")
		up := p.Origin.Next()
		up.Expect("01234")
		call.Put("56789!")
		assertOwnReply(t, http.StatusRequestEntityTooLarge, call.Reply())
		assert.Empty(t, up.ExpectBroken())
	})
}

func TestBodyLimitBuffersBeforeItForwards(t *testing.T) {
	t.Parallel()
	overPlainPairs(harness.Block("body_limit", `max = "300KB"`, "buffer = true")).Run(t, func(t *testing.T, p *harness.Pair) {
		for _, size := range []int{0, 5, 64 << 10, 300_000} {
			body := noise(size)
			call := p.Client.Begin(postOf("", "Expect: 100-continue"))
			require.Equal(t, http.StatusContinue, call.Head().Status)
			require.NoError(t, call.Finish(body))
			got := p.Origin.Answer(ok(""))
			assertSame(t, body, got.Body)
			assert.Equal(t, strconv.Itoa(size), got.Fields.Get("Content-Length"))
			assert.False(t, got.Fields.Has("Expect"))
			assert.Equal(t, http.StatusOK, call.Reply().Status)
		}
		got, _ := p.Exchange(wire.Message{Method: http.MethodPost, Body: "text", Fields: wire.Fields{"Trailer: Sum"}, Trailers: wire.Fields{"Sum: 1"}}, ok(""))
		assert.Equal(t, "text", got.Body)
		assert.Equal(t, "1", got.Trailers.Get("Sum"))

		call := p.Client.Begin(postOf("", "Content-Type: application/grpc"))
		call.Put("a call streams")
		up := p.Origin.Next()
		up.Expect("a call streams")
		call.Abort()

		call = p.Redial().Begin(postOf(""))
		call.Put("given up")
		call.Abort()
		call = p.Redial().Begin(postOf(""))
		call.Put(noise(300_001))
		assertOwnReply(t, http.StatusRequestEntityTooLarge, call.Reply())
		p.Redial()
		p.Probe()
	})
}

func TestBodyLimitDrawsOnTheBudgets(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s, temp := harness.New(t), t.TempDir()
	s.Env = append(s.Env, "TMPDIR="+temp)
	s.Start(budgets(`buffer_memory = "4KiB"`, "buffer_disk = 1000"), harness.Site("app.test", "body_limit { buffer = true }", endpoint.HCL()))

	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		var calls, ups []*wire.Stream
		for _, size := range []int{4096, 1000} { // the first fills the memory, and the second the disk
			calls = append(calls, s.Dial(t, protocol, "app.test").Send(postOf(noise(size))))
			ups = append(ups, origin.Next())
			assertSame(t, noise(size), ups[len(ups)-1].Rest().Body)
		}
		files, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, files)

		assertOwnReply(t, http.StatusServiceUnavailable, s.Dial(t, protocol, "app.test").Send(postOf("x")).Reply())
		chunked := s.Dial(t, protocol, "app.test").Begin(postOf(""))
		chunked.Put("x")
		assertOwnReply(t, http.StatusServiceUnavailable, chunked.Reply())
		for i, up := range ups {
			up.Send(ok(""))
			assert.Equal(t, http.StatusOK, calls[i].Reply().Status)
		}
	}
}

func TestBodyLimitMistakes(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "body_limit", map[string]string{
		"":              "max is needed",
		"!max = 0":      "at least one byte",
		`!max = "lots"`: "not a size",
	})
}

func TestBufferingLeavesAnUpgradeAlone(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", harness.Block("body_limit", "buffer = true", "max = 1"), endpoint.HCL()))
	expectRelay(openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin))
}
