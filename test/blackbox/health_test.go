package blackbox

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// moody is an upstream whose statuses a test changes: one for /healthz, one for all else.
type moody struct {
	*harness.Endpoint

	status, health atomic.Int32
	stop           func()
}

func newMoody(t *testing.T, protocol wire.Protocol, name string) *moody {
	t.Helper()
	m := &moody{Endpoint: harness.NewEndpoint(t, protocol)}
	m.status.Store(200)
	m.health.Store(200)
	m.stop = m.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := &m.status
		if r.URL.Path == "/healthz" {
			status = &m.health
		}
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, name)
	}))
	return m
}

const (
	roundRobin = `balance = "round_robin"`
	// firstBackOff is a little under its 2 s, since Sluice's clock is coarse.
	firstBackOff = 1800 * time.Millisecond
)

func healthCheck(lines ...string) string {
	return harness.Block("health_check", append(lines, `interval = "50ms"`, `timeout = "10s"`)...)
}

func TestUpstreamThatRefusesIsEjectedAndReturns(t *testing.T) {
	t.Parallel()
	down := harness.NewEndpoint(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", roundRobin, down.HCL(), named(t, "up")))
	client := s.Dial(t, wire.HTTP1, "app.test")
	start := time.Now()
	assert.Equal(t, map[string]int{"up": 2}, tally(client, 2))
	entry := s.AwaitLog("upstream ejected")
	assert.Contains(t, entry.Upstream, down.Address)
	assert.Contains(t, entry.Backend, "app.test")

	down.Serve(t, harness.Named("back"))
	harness.Await(t, "the upstream is used again", func() bool { return client.Get("/").Body == "back" })
	assert.Greater(t, time.Since(start), firstBackOff)
}

func TestBadRepliesEjectForLongerEachTime(t *testing.T) {
	t.Parallel()
	bad := newMoody(t, wire.HTTP1, "bad")
	bad.status.Store(503)
	s := harness.Start(t, harness.Site("app.test", roundRobin, bad.HCL(), named(t, "good")))
	client := s.Dial(t, wire.HTTP1, "app.test")

	// An absence runs from before the last bad reply until after the next.
	var absences []time.Duration
	var lastBad time.Time
	badReplies, goodInARow := 0, 0
	hasReturned := func() bool {
		sent := time.Now()
		if client.Get("/").Body == "good" {
			goodInARow++
			return false
		}
		returned := goodInARow > 2
		if returned {
			absences = append(absences, time.Since(lastBad))
		}
		if len(absences) == 0 {
			badReplies++
		}
		lastBad, goodInARow = sent, 0
		return returned
	}
	harness.Await(t, "the upstream has returned", hasReturned)
	harness.Await(t, "the upstream has returned again", hasReturned)
	assert.Equal(t, 5, badReplies)
	assert.Greater(t, absences[0], firstBackOff)
	assert.Greater(t, absences[1], 2*firstBackOff)
}

func TestOnlyARunOfServerErrorsEjects(t *testing.T) {
	t.Parallel()
	m := newMoody(t, wire.HTTP1, "moody")
	s := harness.Start(t, harness.Site("app.test", roundRobin, m.HCL(), named(t, "steady")))
	client := s.Dial(t, wire.HTTP1, "app.test")
	for _, run := range []struct{ status, length int }{{500, 4}, {200, 1}, {502, 4}, {404, 6}, {429, 6}, {501, 6}, {200, 1}} {
		m.status.Store(int32(run.status))
		require.Equal(t, run.length, tally(client, 2*run.length)["moody"], "during the run of %d", run.status)
	}
}

func TestBadRepliesEjectAtMostHalfOfABackend(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2, 5} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			t.Parallel()
			location := []string{roundRobin}
			for i := range size {
				m := newMoody(t, wire.HTTP1, fmt.Sprint("upstream ", i))
				m.status.Store(500)
				location = append(location, m.HCL())
			}
			s := harness.Start(t, harness.Site("app.test", location...))
			client := s.Dial(t, wire.HTTP1, "app.test")

			start := time.Now()
			for range 10 * size {
				require.Equal(t, 500, client.Get("/").Status, "each reply is an upstream's")
			}
			// On a busy machine the first may be back by now, and others take their place.
			rounds := 1 + int(time.Since(start)/firstBackOff)
			client.Conn.Hangup()
			s.Signal(syscall.SIGTERM)
			s.AwaitExit()
			assert.GreaterOrEqual(t, len(s.Logs("upstream ejected")), size/2)
			assert.LessOrEqual(t, len(s.Logs("upstream ejected")), rounds*(size/2))
		})
	}
}

func TestClientsCannotGetAnUpstreamEjected(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: []wire.Protocol{wire.HTTP1, wire.H2C}, Spare: 1, Location: roundRobin}.Run(t, func(t *testing.T, p *harness.Pair) {
		served := map[string]int{}
		for range 14 {
			call := p.Redial().Begin(wire.Message{Method: "POST"})
			up := p.Origin.Next()
			served[upstreamOf(up)]++
			call.Abort()
			up.ExpectBroken()
		}
		assert.Equal(t, []int{7, 7}, slices.Collect(maps.Values(served)))
	})
}

func TestHTTPCheckTakesAnUpstreamOutAndBackIn(t *testing.T) {
	t.Parallel()
	for _, protocol := range harness.UpstreamProtocols() {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			a, b := newMoody(t, protocol, "a"), newMoody(t, protocol, "b")
			site := harness.Site("app.test", healthCheck(`path = "/healthz"`), a.HCL(), b.HCL())
			s := harness.Start(t, site)
			client := s.Dial(t, wire.HTTP1, "app.test")
			assert.Equal(t, map[string]int{"a": 2, "b": 2}, tally(client, 4))

			a.health.Store(500)
			assert.Contains(t, s.AwaitLog("upstream unhealthy", a.Address).Backend, "app.test")
			assert.Equal(t, map[string]int{"b": 4}, tally(client, 4))

			b.health.Store(404)
			s.AwaitLog("upstream unhealthy", b.Address)
			assertOwnReply(t, 503, client.Get("/"))

			s.AwaitLogAfter(func() { a.health.Store(302) }, "upstream healthy", a.Address)
			assert.Equal(t, map[string]int{"a": 4}, tally(client, 4))
		})
	}
}

func TestTCPCheckTakesAnUpstreamOutAndBackIn(t *testing.T) {
	t.Parallel()
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.Unix} {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			m := newMoody(t, protocol, "first")
			m.health.Store(500)
			s := harness.Start(t, harness.Site("app.test", healthCheck(), m.HCL()))
			assert.Equal(t, "first", s.Get("app.test/").Body)

			s.AwaitLogAfter(m.stop, "upstream unhealthy", m.Address)
			assertOwnReply(t, 503, s.Get("app.test/"))

			s.AwaitLogAfter(func() { m.Serve(t, harness.Named("second")) }, "upstream healthy", m.Address)
			assert.Equal(t, "second", s.Get("app.test/").Body)
		})
	}
}

func TestCheckFollowsItsSettings(t *testing.T) {
	t.Parallel()
	// One listener gets the checks, which the test answers one by one, and the requests.
	endpoint, origin := harness.Script(t, wire.HTTP1)
	site := harness.Site("app.test", endpoint.HCL(), healthCheck(
		`path = "/ready?deep=1"`, `host = "probe.internal"`, "status = 204", "healthy_after = 2", "unhealthy_after = 3"))
	s := harness.Start(t, site)

	// Once the next check has arrived, the one before it has been counted.
	pending := origin.Next()
	answer := func(statuses ...int) {
		for _, status := range statuses {
			pending.Send(wire.Message{Status: status})
			pending = origin.Next()
		}
	}
	expectServed := func() {
		call := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
		require.Equal(t, "app.test", origin.Answer(ok("served")).Host)
		assert.Equal(t, "served", call.Reply().Body)
	}
	assert.Equal(t, "GET probe.internal/ready?deep=1", pending.Got.Method+" "+pending.Got.Host+pending.Got.Target)
	expectServed() // before any check has ended

	answer(204, 200, 200, 204, 200, 200)
	expectServed()
	answer(200)
	assertOwnReply(t, 503, s.Get("app.test/"))

	s.Reconfigure(harness.Site("added.test", harness.Respond("")), site)
	assertOwnReply(t, 503, s.Get("app.test/")) // health outlasts a reload

	answer(204, 200, 204)
	assertOwnReply(t, 503, s.Get("app.test/"))
	answer(204)
	expectServed()

	s.Reconfigure(harness.Site("app.test", harness.Respond("")))
	start := time.Now()
	pending.ExpectAborted()
	assert.Less(t, time.Since(start), 5*time.Second, "the check ended by its timeout, not with its backend")
}

func TestCheckThatGetsNoAnswerFails(t *testing.T) {
	t.Parallel()
	endpoint, _ := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", endpoint.HCL(), harness.Block("health_check", `path = "/"`, `timeout = "50ms"`, `interval = "200ms"`)))
	s.AwaitLog("upstream unhealthy", endpoint.Address)
	assertOwnReply(t, 503, s.Get("app.test/"))
}
