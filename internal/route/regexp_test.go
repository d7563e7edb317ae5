package route_test

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestABacktrackingExpressionFindsItsGroupsByByte(t *testing.T) {
	for _, c := range []struct {
		expression, text string
		want             []int
	}{
		{`^(?i)/api/(?!admin)(.*)`, "/API/x", []int{0, 6, 5, 6}},
		{`^(?i)/api/(?!admin)(.*)`, "/api/Admin", nil},
		{`^(?P<a>.)(.)(?<b>.)\2\k<a>(?P=b)`, "xyzyxz", []int{0, 6, 0, 1, 1, 2, 2, 3}},
		{`(?<=é.)(a)?(.)`, "é\xffü", []int{3, 5, -1, -1, 3, 5}},
		{`^(?>a+)a`, "aaa", nil},
		{`^(a)\1\Q1\E`, "aa1", []int{0, 3, 0, 1}},
	} {
		re, err := route.CompileRegexp(c.expression)
		require.NoError(t, err)
		spans, err := re.FindSubmatchIndex([]byte(c.text))
		require.NoError(t, err)
		assert.Equal(t, c.want, spans, c.expression)
	}
}

func TestALookaroundChangesTheMeaningOfNothingElse(t *testing.T) {
	texts := []string{"", "a", "A", "é", "٣", "aé", "a\n", "a]", "[", "<a>", "(?=", "a.b", "a\xff", "-", "3 "}
	for _, expression := range []string{
		`^\d`, `^\w+$`, `\s`, `a\b`, `a\B`, `a$`, `a\z`, `(?i:a)`, `(?s)a.`, `[a-c-[a]]`, `[[:alpha:]]`, `[^[:digit:]\]]`, `[]a]`, `[(?=]+`,
		`\Q(?=\E`, `(?P<a>x)?\<a>`, `\pL`, `\p{Lu}`, `\x{e9}`, `\101`, `(?P<n>a)(.)?`, `[\w-]`, `\W`, `[\--9]`, `[[:space:]]`, `[[:^space:]]`, `(?i)[^a]`,
	} {
		re, err := route.CompileRegexp("(?!#)" + expression)
		require.NoError(t, err, expression)
		plain := regexp.MustCompile(expression)
		assert.True(t, re.Backtracks())
		var groups []string
		for i, name := range plain.SubexpNames()[1:] {
			groups = append(groups, cmp.Or(name, strconv.Itoa(i+1)))
		}
		assert.Equal(t, groups, re.Groups())
		for _, text := range texts {
			spans, err := re.FindSubmatchIndex([]byte(text))
			require.NoError(t, err)
			assert.Equal(t, plain.FindStringSubmatchIndex(text), spans, "%s on %q", expression, text)
		}
	}
}

func TestABadExpressionIsRefused(t *testing.T) {
	for expression, want := range map[string]string{
		`(?=a`: "(?=a", `(a)\2`: "no group", `(?P=b)`: "no group", `(?U)(?=a)a*`: "flag U", `(?=a)(a{100}){100}`: "repeat count", `(?=a)\`: "backslash",
	} {
		_, err := route.CompileRegexp(expression)
		assert.ErrorContains(t, err, want, expression)
	}
}

func TestAMatchThatTakesTooLongIsAnError(t *testing.T) {
	re, err := route.CompileRegexp(`^(?=a)(a+)+$`)
	require.NoError(t, err)
	_, err = re.Match([]byte(strings.Repeat("a", 64) + "b"))
	assert.ErrorIs(t, err, route.ErrMatchTimeout)
}

func TestATenantsPathIsBounded(t *testing.T) {
	for _, text := range []string{"/a", `^(?i)/api/(?!admin)(.*)`, `^(?i:/foo(/|$)(.*))`} {
		assert.NoError(t, route.Path{Text: text}.CheckTenant())
	}
	for _, text := range []string{`^/a{999}b{999}c{999}`, `^/(?!a{999}b{999}c{999})`} {
		assert.ErrorContains(t, route.Path{Text: text}.CheckTenant(), "2000 steps")
	}
}
