package exchange

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func normalized(host, target string) (*Request, error) {
	r := &Request{Method: "GET", Host: []byte(host), Target: []byte(target)}
	return r, r.Normalize()
}

func TestPathsAreMatchedCleanAndForwardedAsSent(t *testing.T) {
	for _, c := range []struct{ sent, matched, forwarded string }{
		{"/", "/", "/"},
		{"/a/?q=/../x", "/a/", "/a/?q=/../x"},
		{"//a///b", "/a/b", "//a///b"},
		{"/%61%2Fb", "/a/b", "/%61%2Fb"},
		{"/a/../b?x", "/b", "/b?x"},
		{"/a/%2e%2E/b%20", "/b ", "/b%20"},
		{"/a/b/..", "/a/", "/a/"},
		{"/a/.", "/a/", "/a/"},
		{"/../../a", "/a", "/a"},
		{"/a//../b", "/a/b", "/a/b"},
		{"/.well-known/...", "/.well-known/...", "/.well-known/..."},
		{"/%252e%252e/a", "/%2e%2e/a", "/%252e%252e/a"},
	} {
		r, err := normalized("a", c.sent)
		require.NoError(t, err, c.sent)
		assert.Equal(t, c.matched, string(r.Path), c.sent)
		assert.Equal(t, c.forwarded, string(r.Target), c.sent)
	}
}

func TestAmbiguousTargetsAreRefused(t *testing.T) {
	for _, target := range []string{"", "a", "*", "/a b", "/a#b", "/%", "/%4", "/%zz", "/%00", "/a/..%2Fb", "/a%2F../b", "/a/..;x/b", `/a\..\b`, "/a%5C..%5Cb"} {
		_, err := normalized("a", target)
		assert.Error(t, err, target)
	}
}

func TestEverySpellingOfAHostHasOneName(t *testing.T) {
	for sent, name := range map[string]string{
		"Example.COM.:8080": "example.com", "example.com:": "example.com", "%65xample.com": "example.com", "": "",
		"[2001:DB8:0::1]:443": "2001:db8::1", "[::ffff:192.0.2.1]": "192.0.2.1", "a_b": "a_b",
	} {
		r, err := normalized(sent, "/")
		require.NoError(t, err, sent)
		assert.Equal(t, name, string(r.Hostname))
		assert.Equal(t, sent, string(r.Host))
	}
	for _, sent := range []string{"a b", "a/b", "u@a", "a:b", "a:1:2", "::1", "[::1", "[::1]x", "[1.2.3.4]", "a,b", "a%2Fb", "é"} {
		_, err := normalized(sent, "/")
		assert.Error(t, err, sent)
	}
}

func TestCookiesAndQueryParameters(t *testing.T) {
	r, err := normalized("a", "/?a=1&na%6De=x+y%26&flag&a=2")
	require.NoError(t, err)
	r.Header.Add("Cookie", "xid=0; id=1")
	r.Header.Add("cookie", "other=2")
	assert.Equal(t, "1", string(r.Query("a")))
	assert.Equal(t, "x y&", string(r.Query("name")))
	assert.NotNil(t, r.Query("flag"))
	assert.Nil(t, r.Query("absent"))
	assert.Equal(t, "1", string(r.Cookie("id")))
	assert.Equal(t, "2", string(r.Cookie("other")))
	assert.Nil(t, r.Cookie("ID"))
}
