package blackbox

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// pinnedBy returns the field with which a browser would answer the reply's cookie.
func pinnedBy(t *testing.T, reply wire.Message) string {
	t.Helper()
	cookie, err := http.ParseSetCookie(reply.Fields.Get("Set-Cookie"))
	require.NoError(t, err)
	return "Cookie: other=1; " + cookie.Name + "=" + cookie.Value
}

func assertPinned(t *testing.T, client *wire.Client, first wire.Message) {
	t.Helper()
	for range 5 {
		reply := client.Get("/", pinnedBy(t, first))
		assert.Equal(t, first.Body, reply.Body)
		assert.False(t, reply.Fields.Has("Set-Cookie"))
	}
}

func TestStickyKeepsAClientOnItsUpstream(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", "sticky {}", roundRobin, named(t, "a"), named(t, "b")))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		one, other := client.Get("/"), client.Get("/")
		require.NotEqual(t, one.Body, other.Body)
		assertPinned(t, client, one)
		assertPinned(t, client, other)
		for _, bad := range []string{"", "x", strings.Repeat("A", 22), strings.Repeat("%", 22), strings.Repeat("A", 4000)} {
			assertPinned(t, client, client.Get("/", "Cookie: sluice_sticky="+bad))
		}
	})
}

func TestStickyCookieHasItsAttributes(t *testing.T) {
	t.Parallel()
	up := named(t, "a")
	locations := harness.Location("/shop/:id", "sticky {}", up) + harness.Location("/own", up,
		harness.Block("sticky", `cookie = "route"`, `path = "/"`, `max_age = "1h"`, `same_site = "none"`))
	s := harness.Start(t, harness.Host("app.test", locations), harness.Host("secure.test", "self_signed = true", locations))
	assert.Regexp(t, `^sluice_sticky=[\w-]{22}; Path=/shop; HttpOnly; SameSite=Lax$`, s.Get("app.test/shop/1").Fields.Get("Set-Cookie"))
	assert.Regexp(t, `^route=[\w-]{22}; Path=/; HttpOnly; SameSite=None; Max-Age=3600; Secure$`, s.Get("app.test/own").Fields.Get("Set-Cookie"))
	assert.Regexp(t, `; SameSite=Lax; Secure$`, s.Dial(t, wire.HTTP2TLS, "secure.test").Get("/shop/1").Fields.Get("Set-Cookie"))
}

func TestStickyCookieMeansNothingWithoutItsKey(t *testing.T) {
	t.Parallel()
	site := harness.Site("app.test", "sticky {}", named(t, "a"), named(t, "b"))
	key := func(letter string) string {
		return harness.Server(harness.Set("cookie_key", strings.Repeat(letter, 32)))
	}
	first := harness.Start(t, site, key("k")).Get("app.test/")
	replica := harness.Start(t, site, key("k"))
	assertPinned(t, replica.Dial(t, wire.HTTP1, "app.test"), first)
	replica.Reconfigure(site, key("x"))
	assert.NotEqual(t, pinnedBy(t, first), pinnedBy(t, replica.Get("app.test/", pinnedBy(t, first))))
}

func TestStickyClientMovesWithinItsGroupUntilThatIsSwitchedOff(t *testing.T) {
	t.Parallel()
	canaries := map[string]*moody{"a": newMoody(t, wire.HTTP1, "a"), "b": newMoody(t, wire.HTTP1, "b")}
	stable := named(t, "stable")
	site := func(canaryWeight, stableWeight int) string {
		return harness.Site("app.test", "sticky {}",
			splitGroup("canary", canaryWeight, canaries["a"].HCL(), canaries["b"].HCL()), splitGroup("stable", stableWeight, stable))
	}
	s := harness.Start(t, site(1, 0))
	client := s.Dial(t, wire.H2C, "app.test")
	first := client.Get("/")
	s.Reconfigure(site(1, 1000))
	assertPinned(t, client, first)

	canaries[first.Body].stop()
	moved := client.Get("/", pinnedBy(t, first))
	assert.ElementsMatch(t, []string{"a", "b"}, []string{first.Body, moved.Body})
	assertPinned(t, client, moved)

	s.Reconfigure(site(0, 1))
	assert.Equal(t, "stable", client.Get("/", pinnedBy(t, moved)).Body)
}

func TestStickyMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertMarkedMistakes(t, forwardingSite, map[string]string{
		harness.Block("sticky", `!cookie = "a b"`):       "must be a name",
		harness.Block("sticky", `!cookie = "__Host-a"`):  `path = "/"`,
		harness.Block("sticky", `!path = "/; Domain=x"`): "must start with",
		harness.Block("sticky", `!max_age = "10ms"`):     "at least",
		harness.Block("sticky", `!same_site = "loose"`):  "strict",
	})
}
