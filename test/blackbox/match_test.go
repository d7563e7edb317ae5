package blackbox

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// assertMarkedMistakes checks that each piece of HCL is refused with that
// message, at its line that starts with "!". Wrap gets a name for the piece.
func assertMarkedMistakes(t *testing.T, wrap func(name string, lines ...string) string, messages map[string]string) {
	t.Helper()
	var lines []string
	want := map[int]string{}
	for body, message := range messages {
		for line := range strings.SplitSeq(wrap(fmt.Sprintf("h%d.test", len(lines)), body), "\n") {
			line, marked := strings.CutPrefix(line, "!")
			if lines = append(lines, line); marked {
				want[len(lines)] = message
			}
		}
	}
	require.Len(t, want, len(messages))
	s := harness.New(t)
	s.WriteConfig(lines...)
	result := s.Exec("check")
	assert.Equal(t, 1, result.Code)
	for at, message := range want {
		assert.Regexp(t, fmt.Sprintf(`config\.hcl:%d: .*%s`, at, regexp.QuoteMeta(message)), result.Stderr, "for %s", lines[at-1])
	}
}

// forwardingSite is [harness.Site] with an upstream that no test reaches.
func forwardingSite(name string, lines ...string) string {
	return harness.Site(name, append(lines, `upstream "127.0.0.1:1" {}`)...)
}

func TestMatchChoosesAmongTheLocationsOfAPath(t *testing.T) {
	t.Parallel()
	when := func(path, name string, conditions ...string) string {
		return harness.Location(path, harness.Block("match", conditions...), named(t, name))
	}
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/", harness.Respond("root")),
		when("/api", "header", `headers = { X-Canary = "always" }`),
		when("/api", "query", `query = { v = "^2(\\.\\d+)?$" }`),
		when("/api", "cookie", `cookies = { beta = "*" }`),
		when("/api", "write", `methods = ["PUT", "DELETE"]`),
		when("/api", "both", `methods = ["PUT"]`, `headers = { x-canary = "*" }`),
		harness.Location("/private", `match { methods = ["GET"] }`, `ip_filter { deny = ["127.0.0.1"] }`, harness.Respond("")),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for request, want := range map[string]string{
			"GET /api":                           "root",
			"GET /api/x|x-canary: always":        "header",
			"GET /api|X-Canary: Always":          "root",
			"GET /api?v=2|X-Canary: always":      "header",
			"GET /api?a=1&%76=2%2E1":             "query",
			"GET /api?v=1&v=2":                   "root",
			"GET /api|Cookie: a=1|Cookie: beta=": "cookie",
			"GET /api|Cookie: notbeta=1":         "root",
			"DELETE /api":                        "write",
			"PUT /api|X-Canary: always":          "both",
			"PUT /api|X-Canary: ":                "both",
			"PUT /other|X-Canary: always":        "root",
			"POST /private":                      "root",
		} {
			lines := strings.Split(request, "|")
			method, target, _ := strings.Cut(lines[0], " ")
			assert.Equal(t, want, client.Send(wire.Message{Method: method, Target: target, Fields: lines[1:]}).Reply().Body, request)
		}
		assert.Equal(t, 403, client.Send(wire.Message{Method: "HEAD", Target: "/private"}).Reply().Status)
	})
}

func TestMatchMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertMarkedMistakes(t, forwardingSite, map[string]string{
		"!match {}":                                  "has no condition",
		"match {\n!methods = []\n}":                  "is empty",
		"match {\n!methods = [\"get\"]\n}":           "in capitals",
		"match {\n!headers = { \"a b\" = \"1\" }\n}": "no request can have",
		"match {\n!headers = { Upgrade = \"*\" }\n}": "cannot match",
		"match {\n!query = { a = \"^(\" }\n}":        "not a regular expression",
		"match {\n!cookies = { \"\" = \"1\" }\n}":    "no request can have",
	})
	twice := func(first, second string) string {
		return harness.Location("/a", "match { "+first+" }", "respond {}") + "!" + harness.Location("/a/", "match { "+second+" }", "respond {}")
	}
	assertMarkedMistakes(t, harness.Host, map[string]string{
		twice(`headers = { A = "1" }`, `headers = { a = "1" }`): "matches the same requests",
		twice(`methods = ["GET"]`, `methods = ["HEAD"]`):        "gets no request",
		twice(`query = { a = "*" }`, `query = { a = "1" }`):     "gets no request",
	})
}
