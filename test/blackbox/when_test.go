package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func when(value, matches string, lines ...string) string {
	return harness.Block("when", append(lines, harness.Set("value", value), harness.Set("matches", matches))...)
}

func TestWhenDecidesWhoIsAnswered(t *testing.T) {
	t.Parallel()
	upstream := targetEcho(t)
	deny := func(condition string) string { return harness.Block("respond", "status = 403", condition) }
	s := harness.Start(t, harness.Host("app.test", deny(when("{path}", "^/admin/")),
		harness.Location("/", upstream),
		harness.Location("/key", deny(when("{method} {header:X-Key}", "^GET open$", "unless = true")), upstream),
		harness.Location("/users/:id", deny(when("{id} {query:as}", "root")), upstream),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]int{
			"/": 200, "/administer": 200, "/admin/": 403, "//%61dmin%2Fa": 403, "/a/../admin/": 403, "/key": 403,
			"/users/ann": 200, "/users/%72oot": 403, "/users/ann?%61s=r%6Fot": 403,
		} {
			assert.Equal(t, want, client.Get(target).Status, target)
		}
		assert.Equal(t, "/key", client.Get("/key", "X-Key: open").Body)
	})
}

func TestAConditionThatTimesOutRefusesTheRequest(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", targetEcho(t), harness.Block("respond", "status = 403", when("{path}", "^/(?!b)(a+)+$"))))
	assert.Equal(t, 403, s.Get("app.test/aa").Status)
	assertOwnReply(t, 500, s.Get("app.test/"+strings.Repeat("a", 60)+"b"))
}

func TestGroupsOfWhenAreTheBlocksCaptures(t *testing.T) {
	t.Parallel()
	upstream := targetEcho(t)
	moved := func(pattern, to, condition string) string {
		return harness.Location(pattern, harness.Block("redirect", harness.Set("to", to), condition), upstream)
	}
	s := harness.Start(t, harness.Host("app.test",
		moved("^/(p)ath", "/new/{1}?v={1}{2}", when("{host}{path}", "test/path/(.+)|(never)")),
		moved("/uri", "/new/{rest}", when("{uri}", "^/uri/(?P<rest>.{1,6})")),
		moved("/header", "/new/{1}?v={1}", when("{header:X-A}", "(.+)")),
		moved("/own/:id", "/new/{id}", when("{id}", "^a b$")),
		moved("/part/:id", "/new/{1}", when("{id}", "^a(.+)")),
		harness.Location("/rewrite/:id", upstream,
			harness.Block("rewrite", `path = "/new/{1}"`, `host = "{1}.test"`, when("{header:X-B}", "^v(.+)")),
			harness.Block("headers", "priority = 60", `request { set = { X-Location = "{id}" } }`),
		),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string]string{
			"/%70ath//a%20%3F%2F&": "/new/a%20%3F%2F&?v=a%20%3F%2F%26",
			"/uri/%20a?b":          "/new/%20a?b",
			"/uri/abcd%20":         "/new/abcd%252",
			"/header":              "/new/a/%20%3F%23%25&?v=a/%20%3F%23%25%26",
			"/own/a%20b":           "/new/a%20b",
			"/own/other":           "",
			"/part/%61%20b":        "/new/%20b",
		} {
			assert.Equal(t, want, client.Get(target, "X-A: a/ ?#%&").Fields.Get("Location"), target)
		}
		assert.Equal(t, "/rewrite/7?q", client.Get("/rewrite/7?q").Body)
		reply := client.Get("/rewrite/7?q", "X-B: v2")
		assert.Equal(t, []string{"/new/2?q", "2.test", "7"}, []string{reply.Body, reply.Fields.Get("Got-Host"), reply.Fields.Get("Got-Location")})
		assertOwnReply(t, 400, s.Get("app.test/header", "X-A: a/../.."))
	})
}

func TestAGroupOfTheURIKeepsItsQueryAtTheEndOfARedirect(t *testing.T) {
	t.Parallel()
	upstream := targetEcho(t)
	moved := func(pattern, to string) string {
		return harness.Location(pattern, harness.Block("redirect", harness.Set("to", to), when("{uri}", `^/\w+/(.*)`)), upstream)
	}
	s := harness.Start(t, harness.Host("app.test", moved("/end", "https://new.test/{1}"), moved("/middle", "/{1}/z"), moved("/query", "/{1}?own")))
	for target, want := range map[string]string{
		"/end/a%3Fb?c=%26&d=/?e": "https://new.test/a%3Fb?c=%26&d=/?e",
		"/end/?c=%zz|":           "https://new.test/?c=%zz|",
		"/end/a?":                "https://new.test/a",
		"/end/a":                 "https://new.test/a",
		"/middle/a?b":            "/a%3Fb/z",
		"/query/a?b":             "/a%3Fb?own",
	} {
		assert.Equal(t, want, s.Get("app.test"+target).Fields.Get("Location"), target)
	}
}

func TestWhenDecidesWhoseHeadersChange(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", targetEcho(t), harness.Block("headers",
		when("{path}", `\.(css|js)$`), `request { set = { X-Location = "{1}" } }`, `response { set = { X-Kind = "{1}" } }`)))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for target, want := range map[string][]string{"/a.css": {"css", "css"}, "/a.html": {"own", ""}} {
			reply := client.Get(target, "X-Location: own")
			assert.Equal(t, want, []string{reply.Fields.Get("Got-Location"), reply.Fields.Get("X-Kind")}, target)
		}
	})
}

func TestWhenMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "redirect", map[string]string{
		"to = \"/\"\nwhen {\nvalue = \"{path}\"\n!matches = \"(\"\n}": "not a valid regular expression",
		"to = \"/\"\nwhen {\n!value = \"\"\nmatches = \"a\"\n}":       "is empty",
	})
	upstream := `upstream "app:80" {}`
	for message, location := range map[string]string{
		"X-A uses {2}":             upstream + "\n" + harness.Block("headers", `request { set = { X-A = "{2}" } }`, when("{path}", "(a)")),
		"headers runs after cache": upstream + "\ncache {}\n" + harness.Block("headers", "priority = 60", `response { remove = ["X-A"] }`, when("{header:X-A}", "a")),
		"nothing to answer with":   harness.Block("respond", when("{path}", "a")),
		"value uses {other}":       upstream + "\n" + harness.Block("respond", when("{other}", "a")),
		"to uses {id}":             upstream + "\n" + harness.Block("redirect", `to = "/{id}"`, when("{path}", "(a)")),
		"to uses {1}":              upstream + "\n" + harness.Block("redirect", `to = "/{1}"`, when("{path}", "(a)", "unless = true")),
		"respond runs after cache": upstream + "\ncache {}\n" + harness.Block("respond", when("{client_ip}", "a")),
		"rewrite runs after cache": upstream + "\ncache {}\n" + `rewrite { path = "/{cookie:user}" }`,
	} {
		s := harness.New(t)
		s.WriteConfig(harness.Host("app.test", harness.Location("/:id", location)))
		assert.Contains(t, s.Exec("check").Stderr, message)
	}
}
