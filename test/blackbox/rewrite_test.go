package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestRewriteKeepsTheClientsBytesAndQuery(t *testing.T) {
	t.Parallel()
	upstream := targetEcho(t)
	location := func(pattern string, lines ...string) string {
		return harness.Location(pattern, upstream, harness.Block("rewrite", lines...))
	}
	s := harness.Start(t, harness.Host("app.test",
		location("/", `strip_prefix = "/api/v1/"`),
		location("/add", `add_prefix = "/{host}/"`),
		location("/both/:id", `strip_prefix = "/both/:id"`, `add_prefix = "/v2/{id}"`),
		location("/users/:id", `path = "/find?id={id}"`),
		location("/files/*", `path = "/static/{*}"`),
		location(`^/img/(?P<name>.+)\.png(/.*)?$`, `path = "/thumb_{name}.webp{2}"`),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]string{
			"/api/v1":                 "/",
			"/api/v1?":                "/?",
			"/api/v1/a%2Fb//c?d=/%2F": "/a%2Fb//c?d=/%2F",
			"//%61pi%2fv%31//a":       "/a",
			"/api/v1%2Fa":             "/a",
			"/api/v1/%2F/a":           "/%2F/a",
			"/x/../api/./v1/a/":       "/a/",
			"/api/v12/a":              "/api/v12/a",
			"/api":                    "/api",
			"/api/":                   "/api/",

			"/add/%61?b":   "/app.test/add/%61?b",
			"/both/%37":    "/v2/%37",
			"/both/7/":     "/v2/7/",
			"/both/7/a?b":  "/v2/7/a?b",
			"/users/7":     "/find?id=7",
			"/users/7?a=b": "/find?id=7&a=b",

			"/users/%20%3F&admin=1":    "/find?id=%20%3F%26admin%3D1",
			"/files":                   "/static/",
			"/files/a%2Fb%0D%0A?c":     "/static/a%2Fb%0D%0A?c",
			"/files/%2F/a":             "/static/%2F/a",
			"/%69mg//%C3%A9%2Fb%2Epng": "/thumb_%C3%A9%2Fb.webp",
			"/img/a.png/b%25":          "/thumb_a.webp/b%25",
		} {
			assert.Equal(t, want, client.Get(target).Body, target)
		}
	})
}

func TestRewriteMakesNoDotSegment(t *testing.T) {
	t.Parallel()
	cut := harness.Location("^/cut(.*)-(.*)$", `rewrite { path = "/public/{1}{2}/file" }`, harness.Respond(""))
	overBothVersions(harness.Pairs{Host: cut}).Run(t, func(t *testing.T, p *harness.Pair) {
		for _, target := range []string{"/cut..-", "/cut.-.", "/cut%2E-%2e", "/cut.-", "/cut/a-/.-.", "/cut..%2Fa-", "/cut..;-a", `/cut..\-a`} {
			assertOwnReply(t, 400, p.Redial().Get(target))
		}
		assert.Equal(t, 200, p.Redial().Get("/cut..-.").Status)
	})
}

func TestRewriteChangesTheHost(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: `rewrite { host = "{host}.internal:8080" }`}).Run(t, func(t *testing.T, p *harness.Pair) {
		up, _ := p.Exchange(wire.Message{Target: "//a?b"}, ok(""))
		assert.Equal(t, p.Host+".internal:8080", up.Host)
		assert.Equal(t, p.Host, up.Fields.Get("X-Forwarded-Host"))
		assert.Equal(t, "//a?b", up.Target)
	})
}

func TestRewriteMakesNoInvalidHost(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test", harness.Location("/*", `rewrite { host = "{*}.internal" }`, targetEcho(t))))
	assert.Equal(t, "shop.internal", s.Get("app.test/shop").Fields.Get("Got-Host"))
	for _, target := range []string{"/a/b", "/a%2Fb", "/a@b", "/a:1", "/a%0D%0A", "/%73hop"} {
		assertOwnReply(t, 400, s.Get("app.test"+target))
	}
}

func TestRewriteMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "rewrite", map[string]string{
		``:                                    "would change nothing",
		"add_prefix = \"/a\"\n!path = \"/b\"": "replaces the whole path",
		`!strip_prefix = "api"`:               "whole segments",
		`!strip_prefix = "/api/*"`:            "whole segments",
		`!strip_prefix = "/{id}"`:             "whole segments",
		`!strip_prefix = "/"`:                 "strips nothing",
		`!strip_prefix = "/a/.."`:             "can never match",
		`!add_prefix = "v2"`:                  `does not start with "/"`,
		`!add_prefix = "/v2?a"`:               "cannot hold a query",
		`!add_prefix = "/%2e%2e"`:             "dot segment",
		`!path = "/a HTTP/1.1"`:               "cannot stand in a URL",
		`!path = "/a{uri}"`:                   "use {path} there",
		`!path = "/a?{query}"`:                "always kept",
		`!path = "?a"`:                        "must be a path",
		`!path = "https://example.com/"`:      `does not start with "/"`,
		`!host = "https://example.com"`:       "needs a host",
		`!host = "::1"`:                       "needs a host",
		`!host = "a\r\nb"`:                    "needs a host",
		`!host = "{path}"`:                    "cannot use {path}",
		`!host = "a.test:"`:                   "port from 1 to 65535",

		`!host = "` + strings.Repeat("{id}.", 65) + `test"`: "use at most 64",
	})
}
