package route_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestHostNamesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.":       "example.com",
		"*":                  "*",
		"*.Bücher.example":   "*.xn--bcher-kva.example",
		"xn--bcher-kva.test": "xn--bcher-kva.test",
		"my_app.r3---sn":     "my_app.r3---sn",
		"[2001:DB8:0::1]":    "2001:db8::1",
		"::ffff:192.0.2.1":   "192.0.2.1",
	} {
		got, err := route.ParseHostName(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
		again, err := route.ParseHostName(got)
		require.NoError(t, err, got)
		assert.Equal(t, want, again)
	}
}

func TestBadHostNamesGetTheRemedy(t *testing.T) {
	for want, texts := range map[string][]string{
		"leave out the scheme": {"https://example.com", "example.com/api"},
		"leave out the port":   {"example.com:8080", "[::1]:80"},
		"whole first label":    {"a.*.com", "*example.com", "*.*.com"},
		"labels of 1 to 63":    {"", ".", "a..b", ".a", "a..", "a b", "a\nb", "a,b", strings.Repeat("a", 64)},
	} {
		for _, text := range texts {
			_, err := route.ParseHostName(text)
			assert.ErrorContains(t, err, want, "%q", text)
		}
	}
}

func TestPathsAreTakenApart(t *testing.T) {
	pattern, err := route.Path{Text: "/a%20b//:id/*"}.Parse()
	require.NoError(t, err)
	assert.Equal(t, []route.Segment{{Text: "a b"}, {Kind: route.ParameterSegment, Text: "id"}, {Kind: route.WildcardSegment, Text: "*"}}, pattern.Segments)

	pattern, err = route.Path{Text: "^/a/.*/b$"}.Parse()
	require.NoError(t, err)
	matched, err := pattern.Regexp.Match([]byte("/a/x\ny/b"))
	require.NoError(t, err)
	assert.True(t, matched)
}

func TestPatternKeysAreEqualOnlyForTheSameRequests(t *testing.T) {
	groups := [][]route.Path{
		{{Text: "/"}, {Text: "//"}, {Text: "/*"}},
		{{Text: "/", Exact: true}},
		{{Text: "/a"}, {Text: "/a/"}, {Text: "/%61"}, {Text: "/a", Literal: true}},
		{{Text: "/a", Exact: true}},
		{{Text: "/a/", Exact: true}},
		{{Text: "/a/:id"}, {Text: "/a/:name/"}},
		{{Text: "/a/:id", Literal: true}, {Text: "/a/%3Aid"}},
		{{Text: "/a/*"}},
		{{Text: "/a/*", Literal: true}},
		{{Text: "^/a"}},
	}
	keys := map[string]bool{}
	for _, group := range groups {
		own := map[string]bool{}
		for _, path := range group {
			pattern, err := path.Parse()
			require.NoError(t, err)
			own[pattern.Key()], keys[pattern.Key()] = true, true
		}
		assert.Len(t, own, 1, "%v", group)
	}
	assert.Len(t, keys, len(groups))
}

func TestBadPathsGetTheRemedy(t *testing.T) {
	for path, want := range map[route.Path]string{
		{Text: "api"}:                "must start with",
		{Text: "^/a", Literal: true}: "must start with",
		{Text: "/a?b"}:               "query or a fragment",
		{Text: "/*/a"}:               "whole last segment",
		{Text: "/a/*", Exact: true}:  "whole last segment",
		{Text: "/:a-b"}:              "name the parameter",
		{Text: "/:a/:a"}:             "twice",
		{Text: "/100%"}:              "broken escape",
		{Text: "/a/../b"}:            "can never match",
		{Text: "/a%2Fb"}:             "can never match",
		{Text: "^api"}:               "can never match",
		{Text: "^/(a"}:               "RE2",
		{Text: "^/a", Exact: true}:   "cannot be exact",
	} {
		_, err := path.Parse()
		assert.ErrorContains(t, err, want, "%v", path)
	}
}

func TestUpstreamsInEveryForm(t *testing.T) {
	for text, want := range map[string]route.Upstream{
		"App:8080":           {Address: "app:8080"},
		":8080":              {Address: "localhost:8080"},
		"[::1]:080":          {Address: "[::1]:80"},
		"app.internal.:81":   {Address: "app.internal.:81"},
		"http://app/":        {Address: "app:80"},
		"HTTPS://app":        {Address: "app:443", TLS: &route.UpstreamTLS{}},
		"h2c://app:50051":    {Address: "app:50051", Protocol: route.HTTP2},
		"unix:/run/a@1.sock": {Address: "/run/a@1.sock", Unix: true},
		"unix:///run/a.sock": {Address: "/run/a.sock", Unix: true},
	} {
		want.Weight = 1
		got, err := route.ParseUpstream(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestBadUpstreamsGetTheRemedyWithoutTheirPassword(t *testing.T) {
	for want, texts := range map[string][]string{
		"needs a host and a port": {"", "app", "http://", "https:///", "::1:80", "app:http"},
		"from 1 to 65535":         {"app:0", "app:65536"},
		"is not supported":        {"ftp://app:21"},
		"no path or query":        {"http://app/api", "app:80?a"},
		"no user or password":     {"http://u:hunter2@app", "redis://:hunter2@app", "u:hunter2/%@app:80"},
		"not a valid IP address":  {"10.0.0.256:80"},
		"names no socket":         {"unix:"},
		"neither a host name":     {"*:80"},
	} {
		for _, text := range texts {
			_, err := route.ParseUpstream(text)
			require.ErrorContains(t, err, want, "%q", text)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestListenAddresses(t *testing.T) {
	for _, address := range []string{":80", ":0", "localhost:80", "[::]:80", "[fe80::1%eth0]:80"} {
		assert.NoError(t, route.CheckListenAddress("listen", address))
	}
	for _, address := range []string{"", "80", "localhost", ":http", ":65536", "*:80", " :80", "http://localhost:80"} {
		assert.ErrorContains(t, route.CheckListenAddress("listen", address), "listen must be an address", "%q", address)
	}
}

func TestNetworksMatchUnmappedAddresses(t *testing.T) {
	var networks route.Networks
	for _, text := range []string{"10.1.2.3/8", " 192.0.2.1", "::ffff:198.51.100.0/120", "2001:db8::/32"} {
		var network route.Network
		require.NoError(t, network.UnmarshalText([]byte(text)))
		networks = append(networks, network)
	}
	for address, want := range map[string]bool{
		"10.9.9.9": true, "192.0.2.1": true, "198.51.100.7": true, "2001:db8::1": true, "192.0.2.2": false, "::1": false,
	} {
		assert.Equal(t, want, networks.Contains(netip.MustParseAddr(address)), address)
	}
	assert.Error(t, new(route.Network).UnmarshalText([]byte("10.0.0.0/33")))
}

func TestHashKeys(t *testing.T) {
	for text, want := range map[string]route.Key{
		"client_ip":   {},
		"path":        {Kind: route.PathKey},
		"header:X-Id": {Kind: route.HeaderKey, Name: "X-Id"},
		"cookie:sid":  {Kind: route.CookieKey, Name: "sid"},
		"query:a:b":   {Kind: route.QueryKey, Name: "a:b"},
	} {
		var got route.Key
		require.NoError(t, got.UnmarshalText([]byte(text)))
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "header:", "header:a b", "query:", "path:x"} {
		assert.Error(t, new(route.Key).UnmarshalText([]byte(text)), text)
	}
}
