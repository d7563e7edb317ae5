package router_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/router"
)

// widen gives each byte a character of its own, as a regular expression needs UTF-8 and a path need not be.
func widen(text string) string {
	var wide strings.Builder
	for _, c := range []byte(text) {
		wide.WriteRune(rune(c))
	}
	return wide.String()
}

// asRegexp says what a pattern of segments means.
func asRegexp(pattern route.Pattern) *regexp.Regexp {
	text, end := "(?s)^", "(?:/.*)?$"
	if pattern.Exact {
		end = "$"
	}
	for _, s := range pattern.Segments {
		switch s.Kind {
		case route.LiteralSegment:
			text += "/" + regexp.QuoteMeta(widen(s.Text))
		case route.ParameterSegment:
			text += "/([^/]+)"
		case route.WildcardSegment:
			end = "(?:/(.*))?$"
		}
	}
	return regexp.MustCompile(text + end)
}

// FuzzPattern holds that the tree matches and captures what the pattern's regular expression does.
func FuzzPattern(f *testing.F) {
	f.Add("/users/:id/*", false, false, "/users/%61//b/c?d")
	f.Add("/a%20b//:c/", true, false, "/a%20b/x/")
	f.Add("/:a/*", false, true, "/:a/*/b")
	f.Add("^/(?P<a>x)?(.*)$", false, false, "/%0A")
	f.Fuzz(func(t *testing.T, text string, exact, literal bool, target string) {
		pattern, err := route.Path{Text: text, Exact: exact, Literal: literal}.Parse()
		r := &exchange.Request{Method: "GET", Target: []byte(target)}
		if err != nil || r.Normalize() != nil {
			return
		}
		var l router.Locations[string]
		require.NoError(t, l.Add(pattern, nil, &text))
		found := l.Find(r) != nil

		view, meaning := widen, asRegexp(pattern)
		if pattern.Regexp != nil {
			if pattern.Regexp.Backtracks() {
				return // the standard library cannot say what it means
			}
			view, meaning = func(s string) string { return s }, regexp.MustCompile(pattern.Regexp.String())
		}
		want := meaning.FindStringSubmatch(view(string(r.Path)))
		require.Equal(t, want != nil, found, "as %v", meaning)
		if !found {
			return
		}
		require.Len(t, r.Captures, len(want)-1)
		for i, c := range r.Captures {
			require.Equal(t, pattern.Captures()[i], c.Name)
			require.Equal(t, want[1+i], view(string(c.Value)))
			require.Equal(t, string(c.Value), string(r.Path[c.Start:][:len(c.Value)]))
		}
	})
}
