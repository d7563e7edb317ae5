package router_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

type patterns = map[string]route.ValuePattern

type rule struct {
	name, path string
	match      *route.Match
}

func rules(t *testing.T, all ...rule) *router.Locations[string] {
	t.Helper()
	var l router.Locations[string]
	for _, r := range all {
		text, exact := strings.CutPrefix(r.path, "=")
		pattern, err := route.Path{Text: text, Exact: exact}.Parse()
		require.NoError(t, err)
		require.NoError(t, l.Add(pattern, r.match, &r.name))
	}
	return &l
}

// request reads "METHOD TARGET|Name: value|…".
func request(text string) *exchange.Request {
	lines := strings.Split(text, "|")
	method, target, _ := strings.Cut(lines[0], " ")
	path, _, _ := strings.Cut(target, "?")
	r := &exchange.Request{Method: method, Target: []byte(target), Path: []byte(path), Hostname: []byte("app.test")}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func TestEachKindOfCondition(t *testing.T) {
	for _, c := range []struct {
		match       route.Match
		met, missed []string
	}{
		{route.Match{Methods: []string{"GET", "PUT"}}, []string{"GET /", "HEAD /", "PUT /"}, []string{"POST /", "get /"}},
		{route.Match{Methods: []string{"HEAD"}}, []string{"HEAD /"}, []string{"GET /"}},
		{route.Match{Headers: patterns{"X-A": "on"}}, []string{"GET /|x-a: on", "GET /|X-A: off|X-A: on"}, []string{"GET /", "GET /|X-A: On", "GET /|X-A: on, off", "GET /|X_A: on"}},
		{route.Match{Headers: patterns{"X-A": "*"}}, []string{"GET /|X-A: ", "GET /|X-A: 1"}, []string{"GET /"}},
		{route.Match{Headers: patterns{"X-A": "^$"}}, []string{"GET /|X-A: "}, []string{"GET /", "GET /|X-A: 1"}},
		{route.Match{Headers: patterns{"Host": "app.test"}}, []string{"GET /"}, nil},
		{route.Match{Query: patterns{"a b": "c/d"}}, []string{"GET /?a+b=c%2Fd", "GET /?x&%61%20b=c/d&a+b=e"}, []string{"GET /", "GET /?a+b=e&a+b=c/d", "GET /?A+b=c/d"}},
		{route.Match{Query: patterns{"a": ""}}, []string{"GET /?a", "GET /?a="}, []string{"GET /?", "GET /?aa", "GET /?a=1"}},
		{route.Match{Query: patterns{"v": `^\d$`}}, []string{"GET /?v=1"}, []string{"GET /?v=1%0A", "GET /?v=x%0A1"}},
		{route.Match{Cookies: patterns{"a": "1"}}, []string{"GET /|Cookie: b=2; a=1", "GET /|Cookie: b=2|Cookie: a=1"}, []string{"GET /|Cookie: a=2; a=1", "GET /|Cookie: ba=1", "GET /|Cookie: A=1"}},
		{route.Match{Methods: []string{"PUT"}, Query: patterns{"a": "*"}}, []string{"PUT /?a"}, []string{"PUT /", "GET /?a"}},
	} {
		l := rules(t, rule{"it", "/", &c.match})
		for _, text := range c.met {
			assert.NotNil(t, l.Find(request(text)), "%s for %s", text, c.match.Key())
		}
		for _, text := range c.missed {
			assert.Nil(t, l.Find(request(text)), "%s for %s", text, c.match.Key())
		}
	}
}

func TestThePathDecidesBeforeTheConditions(t *testing.T) {
	has := func(names ...string) *route.Match {
		m := &route.Match{Query: patterns{}}
		for _, name := range names {
			m.Query[name] = route.AnyValue
		}
		return m
	}
	l := rules(t,
		rule{"root", "/", nil}, rule{"root a b c", "/", has("a", "b", "c")},
		rule{"b", "/p", has("b")}, rule{"a", "/p", has("a")}, rule{"a b", "/p", has("a", "b")}, rule{"c", "/p", has("c")},
		rule{"exact", "=/p", has("e")}, rule{"expression", "^/(p)$", has("r")}, rule{"parameter", "/:id", has("i")})
	for query, want := range map[string]string{
		"": "root", "a": "a", "c&a": "a", "b&c": "b", "a&b&c": "a b", "a&b&r&e": "exact", "a&b&r": "expression", "i": "parameter", "i&c": "c",
	} {
		r := request("GET /p?" + query)
		assert.Equal(t, want, *l.Find(r), query)
		assert.Equal(t, want == "expression" || want == "parameter", len(r.Captures) > 0, "the captures for %q", query)
	}
}

func TestAMatchHidesAnotherOnlyIfNoRequestReachesThat(t *testing.T) {
	var matches []*route.Match
	var requests []*exchange.Request
	for _, methods := range [][]string{nil, {"GET"}, {"HEAD"}, {"GET", "PUT"}} {
		for _, headers := range []patterns{nil, {"A": "*"}, {"a": "1"}, {"A": "2"}} {
			for _, query := range []patterns{nil, {"a": "*"}, {"a": "1"}} {
				matches = append(matches, &route.Match{Methods: methods, Headers: headers, Query: query})
			}
		}
	}
	for _, method := range []string{"GET", "HEAD", "PUT", "POST"} {
		for _, header := range []string{"", "|A: 1", "|A: 2", "|A: 3"} {
			for _, query := range []string{"", "?a=1", "?a=2"} {
				requests = append(requests, request(method+" /"+query+header))
			}
		}
	}
	for _, first := range matches {
		for _, second := range matches {
			l, reached := rules(t, rule{"first", "/", first}, rule{"second", "/", second}), false
			for _, r := range requests {
				found := l.Find(r)
				reached = reached || found != nil && *found == "second"
			}
			require.Equal(t, !reached, first.Hides(second), "%s before %s", first.Key(), second.Key())
		}
	}
}

func TestConditionsCostNoAllocation(t *testing.T) {
	l := rules(t, rule{"it", "/", &route.Match{Methods: []string{"GET"}, Headers: patterns{"A": "1"}, Query: patterns{"b": "2"}, Cookies: patterns{"c": "*"}}})
	r := request("GET /?b=2|A: 1|Cookie: c=3")
	require.NotNil(t, l.Find(r))
	assert.Zero(t, testing.AllocsPerRun(100, func() { l.Find(r) }))
}
