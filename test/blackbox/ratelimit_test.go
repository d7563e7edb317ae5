package blackbox

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func hourlyLimit(requests int, lines ...string) string {
	return harness.Block("rate_limit", append(lines, fmt.Sprint("requests = ", requests), `per = "1h"`)...)
}

func TestRateLimitRefusesWithRetryAfter(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Server: believeLoopback, Location: hourlyLimit(6, "burst = 2")}).Run(t, func(t *testing.T, p *harness.Pair) {
		for range 2 {
			p.Exchange(wire.Message{Fields: wire.Fields{fromClient("192.0.2.1")}}, ok(""))
		}
		for range 2 { // a refusal costs nothing, so the wait does not grow
			reply := p.Client.Get("/", fromClient("192.0.2.1"))
			assertOwnReply(t, 429, reply)
			seconds, err := strconv.Atoi(reply.Fields.Get("Retry-After"))
			require.NoError(t, err)
			assert.InDelta(t, 570, seconds, 30)
		}
		p.Probe()
	})
}

func TestRateLimitAdmitsAgainInTime(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", harness.Block("rate_limit", "requests = 10", "burst = 1"), harness.Respond("")))
	client := s.Dial(t, wire.HTTP1, "app.test")
	harness.Await(t, "a refusal", func() bool { return client.Get("/").Fields.Get("Retry-After") == "1" })
	harness.Await(t, "an admission", func() bool { return client.Get("/").Status == 200 })
}

func TestRateLimitCountsByItsKey(t *testing.T) {
	t.Parallel()
	location := func(path, key string) string {
		return harness.Location(path, hourlyLimit(1, harness.Set("key", key)), harness.Respond(""))
	}
	s := harness.Start(t, harness.Server(believeLoopback), harness.Host("app.test",
		location("/ip", "client_ip"), location("/header", "header:X-Key"), location("/query", "query:k"), location("/all", "location"),
		location("/cookie", "cookie:k"),
	))
	client := s.Dial(t, wire.H2C, "app.test")
	for i, step := range []struct {
		target, from string
		fields       []string
		want         int
	}{
		{"/ip", "192.0.2.1", nil, 200},
		{"/ip", "192.0.2.2", nil, 200},
		{"/ip", "::ffff:192.0.2.1", nil, 429},
		{"/ip", "2001:db8:0:1::1", nil, 200},
		{"/ip", "2001:db8:0:1:ffff::2", nil, 429},
		{"/ip", "2001:db8:0:2::1", nil, 200},

		{"/header", "192.0.2.1", []string{"X-Key: a"}, 200},
		{"/header", "192.0.2.2", []string{"X-Key: a"}, 429},
		{"/header", "192.0.2.1", []string{"X-Key: b"}, 200},
		{"/header", "192.0.2.1", nil, 200},
		{"/header", "192.0.2.1", nil, 429},
		{"/header", "192.0.2.1", []string{"X-Key: "}, 429},
		{"/header", "192.0.2.1", []string{"X-Key: c", "X-Key: a"}, 429},
		{"/header", "192.0.2.1", []string{"X-Key: d", "X_Key: a"}, 429},
		{"/header", "192.0.2.2", nil, 200},

		{"/query?k=a", "192.0.2.1", nil, 200},
		{"/query?k=%61", "192.0.2.2", nil, 429},
		{"/query?k=b&k=a", "192.0.2.1", nil, 200},
		{"/query?k=c&k=a", "192.0.2.1", nil, 429},
		{"/query?k=d&%6B=a", "192.0.2.1", nil, 429},
		{"/query?k=e&kk=a", "192.0.2.1", nil, 200},

		{"/cookie", "192.0.2.1", []string{"Cookie: k=a; other=1"}, 200},
		{"/cookie", "192.0.2.2", []string{"Cookie: k=a"}, 429},
		{"/cookie", "192.0.2.1", []string{"Cookie: k=b; k=a"}, 200},
		{"/cookie", "192.0.2.1", []string{"Cookie: k=c", "Cookie: k=a"}, 429},

		{"/all", "192.0.2.1", nil, 200},
		{"/all/other", "192.0.2.2", nil, 429},
	} {
		assert.Equal(t, step.want, client.Get(step.target, append(step.fields, fromClient(step.from))...).Status, "step %d: %v", i, step)
	}
}

func TestRateLimitOfAHostIsSharedByItsLocations(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test", hourlyLimit(3),
		harness.Location("/a", hourlyLimit(1), harness.Respond("")), harness.Location("/b", harness.Respond("")),
	))
	var got []int
	for _, target := range []string{"/a", "/a", "/b", "/b"} {
		got = append(got, s.Get("app.test"+target).Status)
	}
	assert.Equal(t, []int{200, 429, 200, 429}, got)
}

func TestRateLimitSurvivesAnUnrelatedReload(t *testing.T) {
	t.Parallel()
	site := func(requests int, body string, more ...string) string {
		return harness.Host("app.test", append(more, harness.Location("/", hourlyLimit(requests), harness.Respond(body)))...)
	}
	s := harness.Start(t, site(1, "one"))
	require.Equal(t, 200, s.Get("app.test/").Status)

	s.Reconfigure(harness.Site("other.test", harness.Respond("")), site(1, "two", "request_id {}", harness.Location("/new", harness.Respond("new"))))
	require.Equal(t, "new", s.Get("app.test/new").Body)
	assert.Equal(t, 429, s.Get("app.test/").Status)

	s.Reconfigure(site(2, "three"))
	assert.Equal(t, "three", s.Get("app.test/").Body, "a changed limit starts anew")
}

func TestRateLimitMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "rate_limit", map[string]string{
		``:                                 "needs requests",
		`!requests = 0`:                    "must be from 1",
		"requests = 1\n!per = \"0s\"":      "longer than zero",
		"requests = 1\n!per = \"9000h\"":   "at most a year",
		"requests = 9\n!per = \"1ns\"":     "make it longer",
		"requests = 1\n!burst = 0":         "at least 1",
		"requests = 1\n!burst = 999999999": "must be from 1 to 31622400",
		"requests = 1\n!key = \"header:\"": `"location"`,
		"requests = 1\n!scope = \"node\"":  `not one of "replica"`,

		"requests = 1\n!key = \"header:Proxy-Authorization\"": "one hop only",
	})
}

func TestRateLimitSparesTheExemptAndChoosesItsStatus(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(believeLoopback), harness.Site("app.test", hourlyLimit(1, "status = 503", `exempt = ["192.0.2.0/24"]`, `key = "location"`), harness.Respond("")))
	for _, address := range []string{"192.0.2.1", "198.51.100.1", "192.0.2.1"} {
		assert.Equal(t, 200, s.Get("app.test/", fromClient(address)).Status)
	}
	assertOwnReply(t, 503, s.Get("app.test/", fromClient("198.51.100.1")))
	assertBlockMistakes(t, "rate_limit", map[string]string{"requests = 1\n!status = 200": "from 400 to 599"})
}

func TestAZoneCountsAcrossHostsWhileItHasAUser(t *testing.T) {
	t.Parallel()
	site := func(name string, requests int, zone string) string {
		return harness.Site(name, hourlyLimit(requests, harness.Set("zone", zone)), harness.Respond(""))
	}
	s := harness.Start(t, site("a.test", 2, "z"), site("b.test", 2, "z"), site("unequal.test", 1, "z"), site("other.test", 2, "y"))
	for _, host := range []string{"a.test", "b.test", "unequal.test", "other.test"} {
		assert.Equal(t, 200, s.Get(host+"/").Status, host)
	}
	assertOwnReply(t, 429, s.Get("a.test/"))

	s.Reconfigure(site("c.test", 2, "z"))
	assertOwnReply(t, 429, s.Get("c.test/"))
	s.Reconfigure(site("c.test", 2, "x"))
	s.Reconfigure(site("c.test", 2, "z"))
	assert.Equal(t, 200, s.Get("c.test/").Status)
}
