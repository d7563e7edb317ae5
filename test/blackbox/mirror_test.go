package blackbox

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func mirrorTo(e *harness.Endpoint, lines ...string) string {
	return harness.Block("mirror", append(lines, harness.Set("upstream", e.URL()))...)
}

// postEchoed sends a body to an upstream that runs harness.Named("real").
func postEchoed(t *testing.T, client *wire.Client, target, body string) {
	t.Helper()
	request := postOf(body)
	request.Target = target
	assertSame(t, "real"+body, client.Send(request).Reply().Body)
}

func TestMirrorGetsWholeCopiesOnly(t *testing.T) {
	t.Parallel()
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			endpoint, origin := harness.Script(t, wire.HTTP1)
			shadow, copies := harness.Script(t, protocol)
			s := harness.Start(t, harness.Site("app.test", mirrorTo(shadow, `max_body = "100KB"`), endpoint.HCL()))
			client := s.Dial(t, protocol, "app.test")
			expectCopy := func(request wire.Message) {
				t.Helper()
				call := client.Send(request)
				want := origin.Answer(ok("real"))
				assert.Equal(t, "real", call.Reply().Body, "before the mirror has answered")
				got := copies.Answer(wire.Message{Status: http.StatusTeapot, Body: "discarded"})
				assert.Equal(t, want.Method+want.Host+want.Target, got.Method+got.Host+got.Target)
				assert.Equal(t, endToEnd(want.Fields).Without("Host").Normal(), endToEnd(got.Fields).Without("Host").Normal())
				assert.Equal(t, want.Trailers.Normal(), got.Trailers.Normal())
				assertSame(t, request.Body, got.Body)
			}
			expectCopy(wire.Message{Target: "/a%2Fb?c", Fields: wire.Fields{"X-A: 1"}})
			expectCopy(postOf(noise(100_000)))
			expectCopy(wire.Message{Method: http.MethodPut, Body: "text", Fields: wire.Fields{"Trailer: Sum"}, Trailers: wire.Fields{"Sum: 1"}})

			for _, fields := range [][]string{{declaring(100_001)}, nil} {
				call := client.Begin(postOf("", fields...))
				wait := inBackground(t, call, func() error { return call.Finish(noise(100_001)) })
				assertSame(t, noise(100_001), origin.Answer(ok("")).Body)
				assert.NoError(t, wait())
				call.Reply()
			}
			broken := s.Dial(t, protocol, "app.test").Begin(postOf(""))
			broken.Put("half")
			up := origin.Next()
			up.Expect("half")
			broken.Abort()
			up.ExpectBroken()
			expectRelay(openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin))
			expectCopy(wire.Message{Target: "/the-next-copy"})
		})
	}
}

func TestMirrorIsBounded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ budget, setting, reason string }{
		"by the budget":    {`mirror = "20KB"`, "", "budget"},
		"by max_in_flight": {"", "max_in_flight = 1", "max_in_flight"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shadow, copies := harness.Script(t, wire.HTTP1)
			site := func(lines ...string) string {
				return budgets(c.budget) + harness.Site("app.test", append(lines, named(t, "real"))...)
			}
			s := harness.Start(t, site(mirrorTo(shadow, c.setting, `timeout = "1h"`)))
			client, body := s.Dial(t, wire.HTTP1, "app.test"), noise(10_000)
			postEchoed(t, client, "/held", body)
			held := copies.Next()
			held.Rest()
			postEchoed(t, client, "/dropped", body)
			s.AwaitLog("request not mirrored", c.reason)

			s.Reconfigure(site())
			held.ExpectAborted()
			s.Reconfigure(site(mirrorTo(shadow, c.setting, harness.Set("timeout", brief.String()))))
			postEchoed(t, client, "/timed-out", body)
			late := copies.Next()
			assert.Equal(t, "/timed-out", late.Rest().Target)
			late.ExpectAborted()
		})
	}
}

func TestMirrorTakesItsShareAndCannotFailARequest(t *testing.T) {
	t.Parallel()
	var none, half atomic.Int64
	counting := func(n *atomic.Int64) *harness.Endpoint {
		return harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { n.Add(1) }))
	}
	upstream := named(t, "real")
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/none", mirrorTo(counting(&none), "percent = 0"), upstream),
		harness.Location("/half", mirrorTo(counting(&half), "percent = 50"), upstream),
		harness.Location("/down", mirrorTo(harness.NewEndpoint(t, wire.HTTP1)), upstream),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for i := range 50 {
			for _, target := range []string{"/none", "/half", "/down"} {
				postEchoed(t, client, target, strconv.Itoa(i))
			}
		}
	})
	// Each bound is seven standard deviations away.
	harness.Await(t, "the copies", func() bool { return half.Load() >= 15 })
	assert.LessOrEqual(t, half.Load(), int64(85))
	assert.Zero(t, none.Load())
}

func TestMirrorMistakes(t *testing.T) {
	t.Parallel()
	const upstream = "upstream = \"app:80\"\n"
	assertBlockMistakes(t, "mirror", map[string]string{
		"":                              "needs upstream",
		`!upstream = "http://app/path"`: "no path",
		`!upstream = "unix:app.sock"`:   "whole path",
		upstream + "!percent = 100.5":   "from 0 to 100",
		upstream + "!max_in_flight = 0": "from 1 to",
		upstream + `!timeout = "0s"`:    "longer than zero",
	})
}

func TestMirrorReaddressesItsCopies(t *testing.T) {
	t.Parallel()
	shadow, copies := harness.Script(t, wire.HTTP1)
	upstream := harness.Serve(t, wire.HTTP1, harness.Named("real")).HCL()
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/", mirrorTo(shadow, `host = "shadow.{host}"`, `path = "/copy{uri}"`), upstream),
		harness.Location("/head", mirrorTo(shadow, `path = "/seen"`, "skip_body = true", "max_body = 1"), upstream),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string][]string{
			"/a%2F?b": {"shadow.app.test", "/copy/a%2F?b", "text"},
			"/head?b": {"app.test", "/seen", ""},
		} {
			postEchoed(t, client, target, "text")
			got := copies.Answer(ok(""))
			assert.Equal(t, want, []string{got.Host, got.Target, got.Body})
		}
	})
	assertBlockMistakes(t, "mirror", map[string]string{
		"upstream = \"a:1\"\n!path = \"copy\"": `does not start with "/"`,
		"upstream = \"a:1\"\n!host = \"a/b\"":  "needs a host",
	})
}
