package blocks

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
)

// FuzzExpansion holds that what a client sends stays within its own part of a URL that a template builds, and keeps its meaning.
func FuzzExpansion(f *testing.F) {
	f.Add("a&b=c", "/x%2F/%61+&;=%3F/../y%25?q=1", uint8(1), uint8(4))
	f.Add("[::1]:80", "//%2f%C3%A9&a=b+c", uint8(0), uint8(9))
	slashes := regexp.MustCompile("/+")
	f.Fuzz(func(t *testing.T, host, target string, from, length uint8) {
		var ex exchange.Exchange
		r := &ex.Request
		if r.Host, r.Target = []byte(host), []byte(target); r.Normalize() != nil {
			return
		}
		ex.Record.Target = r.Target
		start := min(int(from), len(r.Path))
		captured := r.Path[start:min(start+int(length), len(r.Path))]
		r.Captures = []exchange.Capture{{Name: "1", Value: captured, Start: start}}

		built := string(newTemplate("/{host}/{1}").expandPath(&ex)) + "?" + string(newTemplate("c={1}&u={uri}&h={host}").expand(&ex, inQuery))
		require.NotContains(t, built, "#")
		require.False(t, strings.HasPrefix(built, "//"))
		parsed, err := url.ParseRequestURI(built)
		require.NoError(t, err)
		query, err := url.ParseQuery(parsed.RawQuery)
		require.NoError(t, err)
		require.Len(t, query, 3)
		require.Equal(t, []string{string(r.Target)}, query["u"])
		require.Equal(t, string(captured), slashes.ReplaceAllString(query.Get("c"), "/"))
		require.Equal(t, string(r.Hostname), strings.Trim(query.Get("h"), "[]"))
		require.Equal(t, slashes.ReplaceAllString("/"+query.Get("h")+"/"+string(captured), "/"), slashes.ReplaceAllString(parsed.Path, "/"))
	})
}
