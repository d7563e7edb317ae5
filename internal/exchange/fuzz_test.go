package exchange

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzTarget holds that an upstream which decodes and cleans the forwarded target arrives at the path that was matched.
func FuzzTarget(f *testing.F) {
	f.Add("/a/%2e./b//c%2F?d")
	f.Add(`/a;b/.c\d/%252e/..?/../%`)
	slashes := regexp.MustCompile("/+")
	f.Fuzz(func(t *testing.T, target string) {
		r, err := normalized("a", target)
		if err != nil {
			return
		}
		forwarded, matched := string(r.Target), string(r.Path)
		again, err := normalized("a", forwarded)
		require.NoError(t, err)
		require.Equal(t, forwarded, string(again.Target))
		require.Equal(t, matched, string(again.Path))
		require.Equal(t, strings.TrimSuffix(path.Clean(matched), "/"), strings.TrimSuffix(matched, "/"))

		theirs, err := url.ParseRequestURI(forwarded)
		require.NoError(t, err)
		require.Equal(t, slashes.ReplaceAllString(theirs.Path, "/"), matched)
		sentPath, query, _ := strings.Cut(target, "?")
		require.Equal(t, query, theirs.RawQuery)
		if !strings.Contains(sentPath, "/.") && !strings.Contains(strings.ToLower(sentPath), "/%2e") {
			require.Equal(t, target, forwarded, "only dot segments may change")
		}
	})
}

// FuzzHost holds that the name which is routed is the one that net/url finds, and can hold no delimiter.
func FuzzHost(f *testing.F) {
	for _, host := range []string{"Example.COM.:80", "[::FFFF:192.0.2.1]:", "%61_b", "[2001:db8::1]"} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		r, err := normalized(host, "/")
		if err != nil {
			return
		}
		require.Equal(t, host, string(r.Host))
		require.NotRegexp(t, `[^!-~]|[A-Z/\\@?#%,\[\]]`, string(r.Hostname))
		name, err := url.PathUnescape((&url.URL{Host: host}).Hostname())
		require.NoError(t, err)
		if strings.HasPrefix(host, "[") {
			name = netip.MustParseAddr(name).Unmap().String()
		}
		require.Equal(t, strings.TrimSuffix(strings.ToLower(name), "."), string(r.Hostname))
	})
}

// FuzzParameters holds that a rule sees the query parameter and the cookie that an upstream on net/http would.
func FuzzParameters(f *testing.F) {
	f.Add("a=1&na%6De=x+y%26&flag&a=2")
	f.Add(`a=1; b=x=y;a=3; c=`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := normalized("a", "/?"+text)
		if values, invalid := url.ParseQuery(text); err == nil && invalid == nil {
			for name := range values {
				require.Equal(t, values.Get(name), string(r.Query(name)))
				require.NotNil(t, r.Query(name))
			}
			require.Equal(t, "/?"+text, string(r.Target), "decoding changed the target")
		}
		// net/http also drops quotes, which are part of a value (RFC 6265 §4.1.1), and line breaks, which no field holds.
		if cookies, err := http.ParseCookie(text); err == nil && !strings.ContainsAny(text, "\"\r\n") {
			r.Header.Add("Cookie", text)
			require.Equal(t, cookies[0].Value, string(r.Cookie(cookies[0].Name)))
		}
	})
}
