package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestNoSpellingSlipsPastALocation(t *testing.T) {
	t.Parallel()
	guard := harness.Location("/admin", harness.Block("respond", "status = 403"))
	harness.Pairs{Host: guard}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, target := range []string{
			"/admin", "/admin/", "/admin?x", "/public/../admin", "//admin", "///admin//x", "/%61dmin", "/%61%64%6D%69%6e/x",
			"/admin%2Fx", "/admin%2fx", "/%2Fadmin", "/./admin", "/../../admin", "/public/%2e%2E/admin", "/public/.%2e/admin",
			"/a/b/../../admin/.",
		} {
			assert.Equal(t, 403, p.Client.Get(target).Status, target)
		}
		p.Probe()
	})
}

func TestUpstreamGetsTheClientsBytesWithoutDotSegments(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for target, want := range map[string]string{
			"/a%2Fb/c%2fd":          "/a%2Fb/c%2fd",
			"//a//b/":               "//a//b/",
			"/%61%C3%A9%ff%25%2525": "/%61%C3%A9%ff%25%2525",
			"/a|b/{c}/[d]/\"e\"":    "/a|b/{c}/[d]/\"e\"",
			"//a|b":                 "//a|b",
			"/.../.a/b./..c":        "/.../.a/b./..c",
			"/%252e%252e/a":         "/%252e%252e/a",
			"/a/./b":                "/a/b",
			"/a/x/../b%2Fc?d=/../":  "/a/b%2Fc?d=/../",
			"/a/x/%2E%2e/b":         "/a/b",
			"/a/b/..":               "/a/",
			"/../..":                "/",
		} {
			got, _ := p.Exchange(wire.Message{Target: target}, ok(""))
			assert.Equal(t, want, got.Target)
		}
	})
}

func TestAmbiguousPathIsRefused(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: []wire.Protocol{wire.HTTP1}}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, target := range []string{"/a/..%2Fb", "/a%2F../b", "/a/%2e%2e%2fb", "/a/..;/b", `/a/..\b`, "/a/..%5Cb", "/a%00"} {
			assertOwnReply(t, 400, p.Redial().Get(target))
		}
		for _, target := range []string{"/a%zz", "/a%2", "/a%"} {
			reply, err := p.Redial().Do(wire.Message{Target: target})
			if p.ClientProtocol.HTTP2() && err != nil {
				require.ErrorContains(t, err, "PROTOCOL_ERROR", "the other answer to a malformed request (RFC 9113 §8.1.1)")
			} else {
				assertOwnReply(t, 400, reply)
			}
		}
		p.Redial()
		p.Probe()
	})
}

func TestLocationsAreMatchedByPrecedence(t *testing.T) {
	t.Parallel()
	// From the least specific to the most, so that the written order cannot explain the result.
	var locations []string
	for _, path := range []string{
		"/", "/api", "/api/v2", "/users/*", "/users/:id", "/users/me", "/users/:id/posts", "/static/*",
		`^/api/.*\.json$`, `^/api/v2/.+\.(json|xml)$`,
	} {
		locations = append(locations, harness.Location(path, harness.Respond(path)))
	}
	for _, path := range []string{"/api", "/api/status.json"} {
		locations = append(locations, harness.Location(path, "exact = true", harness.Respond("exactly "+path)))
	}
	client := harness.Start(t, harness.Host("app.test", locations...)).Dial(t, wire.HTTP1, "app.test")

	for target, want := range map[string]string{
		"/":                     "/",
		"/apiary":               "/",
		"/API":                  "/",
		"/api":                  "exactly /api",
		"/api?x=1":              "exactly /api",
		"/api/":                 "/api",
		"/api/v1/x":             "/api",
		"/api/v22":              "/api",
		"/api/x?y=.json":        "/api",
		"/api/v2":               "/api/v2",
		"/api/v2/x":             "/api/v2",
		"/api/status.json":      "exactly /api/status.json",
		"/api/other.json":       `^/api/.*\.json$`,
		"/api/other%2Ejson":     `^/api/.*\.json$`,
		"/api/line%0Afeed.json": `^/api/.*\.json$`,
		"/api/v2/both.json":     `^/api/.*\.json$`,
		"/api/v2/second.xml":    `^/api/v2/.+\.(json|xml)$`,
		"/users/me":             "/users/me",
		"/users/42":             "/users/:id",
		"/users/42/likes":       "/users/:id",
		"/users/42/posts":       "/users/:id/posts",
		"/static/css/site.css":  "/static/*",
	} {
		assert.Equal(t, want, client.Get(target).Body, target)
	}
}
