package blackbox

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestPlaceholdersStandForPartsOfTheRequest(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(believeLoopback), harness.Site("*", harness.Respond(""), harness.Block("headers", harness.Block("response", `set = {
		X-Host  = "{authority} {port} {header:host}"
		X-URI   = "{escaped_uri} [{args}]"
		X-Named = "[{header:x-a}] [{cookie:c}] [{query:q}]"
		X-Proto = "{protocol}"
		X-Time  = "{time}"
	}`))))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		reply := client.Send(wire.Message{Host: "App.Test:81", Target: "/a%20b?x=1&%71=%0D%0A+", Fields: wire.Fields{"X-A: 1", "X-A: 2", "Cookie: b=1; c=2"}}).Reply()
		assert.Equal(t, "App.Test:81 81 App.Test:81", reply.Fields.Get("X-Host"))
		assert.Equal(t, "%2Fa%2520b%3Fx%3D1%26%2571%3D%250D%250A%2B [?x=1&%71=%0D%0A+]", reply.Fields.Get("X-URI"))
		assert.Equal(t, "[1, 2] [2] [%0D%0A+]", reply.Fields.Get("X-Named"))
		assert.Equal(t, map[string]string{"HTTP/1.1": "HTTP/1.1", "HTTP/2": "HTTP/2.0"}[reply.Version], reply.Fields.Get("X-Proto"))
		assert.Regexp(t, `^\d+\.\d{3}$`, reply.Fields.Get("X-Time"))
		seconds, err := strconv.ParseFloat(reply.Fields.Get("X-Time"), 64)
		require.NoError(t, err)
		assert.InDelta(t, time.Now().Unix(), seconds, 60)

		reply = client.Send(wire.Message{Host: "[::1]"}).Reply()
		assert.Equal(t, "[::1] 80 [::1]", reply.Fields.Get("X-Host"))
		assert.Equal(t, "%2F []", reply.Fields.Get("X-URI"))
		assert.Equal(t, "[] [] []", reply.Fields.Get("X-Named"))
		assert.Equal(t, "app.test 443 app.test", client.Get("/", "X-Forwarded-Proto: https").Fields.Get("X-Host"))
	})
}

func TestPlaceholdersStayTextInURLs(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test",
		redirectTo("/named", "/{header:X-A}/{query:q}?h={header:X-A}&c={cookie:c}&q={query:q}"),
		redirectTo("/authority", "https://{authority}/x{args}"),
		redirectTo("/port", "https://{host}:{port}{uri}"),
		redirectTo("/slash", "https://x.test/{uri}"),
		redirectTo("/escaped", "/in?rd={escaped_uri}&a={args}"),
		redirectTo("/keep", "/new?a=1#f", "keep_query = true"),
		redirectTo("/bare", "https://x.test/new", "keep_query = true"),
		redirectTo("/once", "/new{uri}", "keep_query = true"),
		harness.Location("/host", `rewrite { host = "{header:X-A}:{port}" }`, targetEcho(t)),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]string{
			"/named?q=a+b%26": "/%2Fa%20%3F%23%25/a%20b%26?h=%2Fa%20%3F%23%25&c=%26%3D&q=a%20b%26",
			"/authority":      "https://app.test:81/x",
			"/authority?a=1":  "https://app.test:81/x?a=1",
			"/port?a":         "https://app.test:81/port?a",
			"/slash/a?b":      "https://x.test/slash/a?b",
			"/escaped?a&b":    "/in?rd=%2Fescaped%3Fa%26b&a=%3Fa%26b",
			"/keep":           "/new?a=1#f",
			"/keep?b=2":       "/new?a=1&b=2#f",
			"/bare":           "https://x.test/new",
			"/bare?b=2":       "https://x.test/new?b=2",
			"/once?b=2":       "/new/once?b=2",
		} {
			reply := client.Send(wire.Message{Host: "app.test:81", Target: target, Fields: wire.Fields{"X-A: /a ?#%", "Cookie: c=&="}}).Reply()
			assert.Equal(t, want, reply.Fields.Get("Location"), target)
		}
		assert.Equal(t, "b.test:80", client.Get("/host", "X-A: b.test").Fields.Get("Got-Host"))
		for target, field := range map[string]string{"/host": "X-A: a/b", "/host/": "X-B: 1", "/named": "X-A: .."} {
			assertOwnReply(t, 400, s.Get("app.test"+target, field))
		}
	})
	assertBlockMistakes(t, "redirect", map[string]string{
		`!to = "https://{header:X-A}/"`:   "only {host} may stand",
		`!to = "https://a.{query:q}/"`:    "only {host} may stand",
		`!to = "https://{authority}:81/"`: "needs a host",
		`!to = "/a{args}/b"`:              "within its path",
	})
}
