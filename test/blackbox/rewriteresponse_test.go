package blackbox

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func replacing(what, from, to string) string {
	return harness.Block(what, harness.Set("from", from), harness.Set("to", to))
}

func TestRewriteResponseReplacesURLsAndCookies(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	location := func(path string, lines ...string) string {
		return harness.Location(path, harness.Block("rewrite_response", lines...), endpoint.HCL())
	}
	s := harness.Start(t, harness.Host("app.test",
		location("/text/:id",
			replacing("location", "http://{host}:8080/", "https://{authority}/{id}/"),
			replacing("cookie_domain", ".Inner.test", "{host}"),
			replacing("cookie_path", "/", "/{id}/; Secure"),
		),
		location("/regexp",
			replacing("location", `^http://(\w{1,9})\.inner(/.*)`, "https://{1}.test{2}"),
			replacing("cookie_domain", `^(.+)\.inner$`, "{1}.test"),
			replacing("cookie_path", `^/v\d/(.*)`, "/{1}"),
		),
		location("/strip", replacing("location", "/app/", "/")),
		location("/grow", replacing("cookie_path", "/", "/{header:X-A}")),
	))
	client := s.Dial(t, wire.HTTP1, "app.test")
	for _, c := range [][3]string{
		{"/text/a", "Location: http://app.test:8080/b?c", "https://app.test/a/b?c"},
		{"/text/a", "Location: http://other.test/", "http://other.test/"},
		{"/text/a", "Refresh: 5; URL='http://app.test:8080/b'", "5; URL='https://app.test/a/b'"},
		{"/text/a", "Refresh: 5", "5"},
		{"/text/a", "Set-Cookie: Path=/; domain=INNER.test; path=/b; HttpOnly", "Path=/; domain=app.test; path=/a/b; Secure; HttpOnly"},
		{"/text/a", "Set-Cookie: a=1; Domain=inner.test.org", "a=1; Domain=inner.test.org"},
		{"/text/a;Domain=b", "Set-Cookie: a=1; Path=/", "a=1; Path=/a%3BDomain%3Db/; Secure"},
		{"/regexp", "Location: http://shop.inner/a?b=%20&c", "https://shop.test/a?b=%20&c"},
		{"/regexp", "Set-Cookie: a=1; Domain=Shop.Inner; Path=/v1/b", "a=1; Domain=shop.test; Path=/b"},
		{"/regexp", "Set-Cookie: a=1; Path=/other", "a=1; Path=/other"},
		{"/strip", "Location: /app/a", "/a"},
		{"/strip", `Location: /app/\/other.test`, "/other.test"},
	} {
		call := client.Send(wire.Message{Target: c[0]})
		origin.Answer(wire.Message{Status: 302, Fields: wire.Fields{c[1], c[1]}})
		name, _, _ := strings.Cut(c[1], ":")
		assert.Equal(t, []string{c[2], c[2]}, call.Reply().Fields.Values(name), c[1])
	}
	call := client.Send(wire.Message{Target: "/grow", Fields: wire.Fields{"X-A: " + strings.Repeat("a", 4000)}})
	origin.Answer(wire.Message{Status: 200, Fields: slices.Repeat(wire.Fields{"Set-Cookie: a=1; Path=/"}, 20)})
	assertOwnReply(t, 502, call.Reply())
}

func TestRewriteResponseMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "rewrite_response", map[string]string{
		"": "would change nothing",
		"location {\n!from = \"^(\"\nto = \"/\"\n}":                 "not a valid regular expression",
		"location {\nfrom = \"/\"\n!to = \"/\\n\"\n}":               "line break",
		"location {\nfrom = \"/\"\n!to = \"/{uri}\"\n}":             "cannot use",
		"!location {\nfrom = \"/\"\nto = \"https://{query:q}/\"\n}": "could choose the site",
		"!cookie_domain {\nfrom = \"a\"\nto = \"b; Secure\"\n}":     "add attributes with cookie_path",
	})
}
