package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func redirectTo(pattern, to string, lines ...string) string {
	return harness.Location(pattern, harness.Block("redirect", append(lines, harness.Set("to", to))...))
}

func TestRedirectFillsItsTemplate(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("*",
		redirectTo("/", "https://example.com{uri}", "status = 308"),
		redirectTo("/fixed", "https://example.com"),
		redirectTo("/same", "{scheme}://{host}:8443/new?a=1&{query}"),
		redirectTo("/users/:id", "/people/{id}?id={id}#{id}"),
		redirectTo("/private", "/login?next={uri}"),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]string{
			"/a%2Fb//c?d=%20&e":    "https://example.com/a%2Fb//c?d=%20&e",
			"/a":                   "https://example.com/a",
			"/fixed/a?b":           "https://example.com",
			"/same":                "http://app.test:8443/new?a=1",
			"/same?b=2":            "http://app.test:8443/new?a=1&b=2",
			"/users/a%0D%0A%3F":    "/people/a%0D%0A%3F?id=a%0D%0A%3F#a%0D%0A%3F",
			"/users/a&admin=1":     "/people/a&admin=1?id=a%26admin%3D1#a%26admin%3D1",
			"/private/%2F?a=1&b=+": "/login?next=/private/%252F%3Fa%3D1%26b%3D%2B",
		} {
			assert.Equal(t, want, client.Get(target).Fields.Get("Location"), target)
		}
		assert.Equal(t, 308, client.Get("/").Status)
		reply := client.Send(wire.Message{Host: "[::1]:80", Target: "/same"}).Reply()
		assert.Equal(t, 302, reply.Status)
		assert.Equal(t, "http://[::1]:8443/new?a=1", reply.Fields.Get("Location"))
	})
}

func TestRedirectCannotBeLedToAnotherSite(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test",
		redirectTo("/", "{path}/"),
		redirectTo("/rest/*", "/{*}"),
		redirectTo("^/bare(.*)", "{1}"),
		redirectTo("^/site(.*)", "https://example.com{1}"),
		redirectTo("^/team(.*)", "https://example.com/team/{1}"),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]string{
			"//other.test":           "/other.test/",
			`/\other.test`:           "/%5Cother.test/",
			"/rest//other.test":      "/other.test",
			"/rest/%2Fother.test":    "/%2Fother.test",
			`/rest/\/other.test`:     "/%5C/other.test",
			"/rest/%09/other.test":   "/%09/other.test",
			"/bare//other.test":      "/other.test",
			"/barehttps:other.test/": "/https:other.test/",
			"/site/a":                "https://example.com/a",
			"/site.other.test":       "https://example.com/.other.test",
			"/site@other.test":       "https://example.com/@other.test",
		} {
			assert.Equal(t, want, client.Get(target).Fields.Get("Location"), target)
		}
		assertOwnReply(t, 400, client.Get("/team%2e./other"))
	})
}

func TestRedirectMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "redirect", map[string]string{
		``:                                "needs to",
		"to = \"/\"\n!status = 304":       "must be 301",
		`!to = ""`:                        "must be a URL",
		`!to = "example.com/new"`:         "must be a URL",
		`!to = "{host}/new"`:              `does not start with "/"`,
		`!to = "//example.com"`:           `starts with "//"`,
		`!to = "https:///new"`:            "needs a host",
		`!to = "https://{id}"`:            "only {host} may stand",
		`!to = "https://example.{id}/"`:   "only {host} may stand",
		`!to = "https://a{id}.example/"`:  "only {host} may stand",
		`!to = "https://user@a.example/"`: "needs a host",
		`!to = "/a b"`:                    `write "%20"`,
		`!to = "/a\r\nSet-Cookie: a"`:     "cannot stand in a URL",
		`!to = "/a%2{id}"`:                "broken escape",
		`!to = "/{id"`:                    "cannot stand in a URL",
		`!to = "{uri}?a=1"`:               "use {path} there",
		`!to = "/a/../b"`:                 "dot segment",
		`!to = "https://a.test:99999/"`:   "port from 1 to 65535",

		`!to = "/?` + strings.Repeat("{uri}", 65) + `"`: "use at most 64",
	})
}
