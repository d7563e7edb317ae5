package blackbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// room is the max_connections of these tests.
const room = 8

func crowded(limit int, headTimeout time.Duration) string {
	return harness.Server(fmt.Sprint("max_connections = ", limit), harness.Set("head_timeout", headTimeout.String()))
}

// holdings is what a process has that abuse could make it keep.
type holdings struct{ goroutines, descriptors int }

func holdingsOf(t *testing.T, s *harness.Sluice) holdings {
	t.Helper()
	descriptors := descriptorsOf(t, s)
	match := regexp.MustCompile(`\ngo_goroutines (\d+)`).FindStringSubmatch(adminGet(t, s, "/metrics").Body)
	require.NotNil(t, match)
	goroutines, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return holdings{goroutines, descriptors}
}

// awaitHoldings waits until s holds no more than it did before, and so much for each of that many connections.
func awaitHoldings(t *testing.T, s *harness.Sluice, before holdings, connections int) {
	t.Helper()
	const slack = 3 // the scrape itself, and a connection that waits for room
	most := holdings{before.goroutines + 3*connections + slack, before.descriptors + 2*connections + slack}
	harness.Await(t, fmt.Sprintf("at most %+v are held", most), func() bool {
		now := holdingsOf(t, s)
		return now.goroutines <= most.goroutines && now.descriptors <= most.descriptors
	})
}

// drip sends opening, and then piece after piece until that fails or the test ends.
func drip(t *testing.T, conn io.Writer, opening, piece string) {
	for text := opening; t.Context().Err() == nil; text = piece {
		if _, err := io.WriteString(conn, text); err != nil {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// openWith connects without TLS, whatever the address speaks, and sends text.
func openWith(t *testing.T, address, text string) *wire.Conn {
	t.Helper()
	conn := wire.Dial(t, wire.HTTP1, address, "app.test").Conn
	conn.Put(text)
	return conn
}

func TestClientIsServedAmongTooManyThatMisbehave(t *testing.T) {
	t.Parallel()
	const get, post = "GET / HTTP/1.1\r\nHost: a\r\n", "POST / HTTP/1.1\r\nHost: a\r\n"
	for name, c := range map[string]struct {
		tls, inRequest bool
		opening, piece string
	}{
		"silent":             {},
		"idle":               {opening: get + "\r\n"},
		"idle in HTTP2":      {opening: http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"},
		"dripping head":      {opening: get + "X-Slow: ", piece: "x"},
		"stalled handshake":  {tls: true, opening: "\x16\x03\x01"},
		"dripping handshake": {tls: true, opening: "\x16\x03\x01\x3f\x00", piece: "x"},
		"stalled body":       {inRequest: true, opening: post + "Content-Length: 9999\r\n\r\n"},
		"dripping body":      {inRequest: true, opening: post + "Content-Length: 9999\r\n\r\n", piece: "x"},
		"dripping chunks":    {inRequest: true, opening: post + "Transfer-Encoding: chunked\r\n\r\n", piece: "1\r\nx\r\n"},
		"not reading":        {inRequest: true, opening: "GET /large HTTP/1.1\r\nHost: a\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Connection", "close") // so that no pooled connection is counted
				if r.URL.Path == "/large" {
					_ = flood(w, new(atomic.Int64)) // until Sluice hangs up
				} else if _, err := io.Copy(io.Discard, r.Body); err == nil {
					_, _ = io.WriteString(w, "served")
				}
			}))
			headTimeout := time.Hour // so that no timeout makes the room
			if c.inRequest {
				headTimeout = time.Second
			}
			s := harness.Start(t, adminBlock(), crowded(room, headTimeout), harness.Site("*", app.HCL()))
			before, address := holdingsOf(t, s), s.HTTP
			if c.tls {
				address = s.HTTPS
			}
			var dripping sync.WaitGroup
			t.Cleanup(dripping.Wait)
			var crowd []*wire.Conn
			for range 3 * room {
				conn := openWith(t, address, c.opening)
				if crowd = append(crowd, conn); c.piece != "" {
					dripping.Go(func() { drip(t, conn, "", c.piece) })
				}
			}
			awaitMetric(t, s, 2*room, "sluice_connections_evicted_total")
			awaitMetric(t, s, room, "sluice_connections_open")
			awaitHoldings(t, s, before, room)
			assert.Equal(t, "served", s.Get("app.test/").Body)
			s.AwaitLog("max_connections is reached")
			assert.Less(t, len(s.Logs("max_connections is reached")), room)

			for _, conn := range crowd {
				conn.Hangup()
			}
			awaitMetric(t, s, 0, "sluice_connections_open")
			awaitHoldings(t, s, before, 0)
		})
	}
}

func TestRoomIsMadeByTheLongestIdleAndNeverByWork(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, crowded(5, time.Second), harness.Site("app.test", endpoint.HCL()), harness.Site("*", harness.Respond("served")))
	poll := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	pollAtOrigin := origin.Next()

	tunnel := openWith(t, s.HTTP, "GET / HTTP/1.1\r\nHost: app.test\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
	tunnelAtOrigin := origin.Next().Conn
	tunnelAtOrigin.Put("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
	require.Equal(t, 101, tunnel.Await("GET").Head().Status)

	dawdler := s.Dial(t, wire.HTTP1, "app.test").Begin(wire.Message{Method: "POST"})
	dawdlerAtOrigin := origin.Next()

	older, newer := s.Dial(t, wire.HTTP1, "other.test"), s.Dial(t, wire.HTTP1, "other.test")
	older.Get("/")
	newer.Get("/")
	older.Get("/")
	time.Sleep(time.Second) // all have now been quiet for long enough to be judged

	assert.Equal(t, "served", s.Get("other.test/").Body)
	newer.ExpectClosed()
	assert.Equal(t, "served", older.Get("/").Body)
	pollAtOrigin.Send(ok("news"))
	assert.Equal(t, "news", poll.Reply().Body)
	tunnel.Put("ping")
	tunnelAtOrigin.Expect("ping")
	tunnelAtOrigin.Hangup()
	dawdler.Put("at last")
	dawdlerAtOrigin.Expect("at last")
}

func TestClientWaitsForRoomWhileAllOthersAreAtWork(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	site := harness.Site("app.test", endpoint.HCL())
	s := harness.Start(t, adminBlock(), crowded(1, time.Hour), site)
	first := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	firstAtOrigin := origin.Next()
	second := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{Target: "/second"})
	m := awaitMetric(t, s, 1, "sluice_connections_delayed_total")
	assert.Equal(t, 1, m.of("sluice_connections_open").sum())

	firstAtOrigin.Send(ok("first"))
	assert.Equal(t, "close", first.Reply().Fields.Get("Connection"), "it must take turns")
	first.Conn.Hangup()
	secondAtOrigin := origin.Next()
	assert.Equal(t, "/second", secondAtOrigin.Got.Target)

	third := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	s.Reconfigure(adminBlock(), crowded(2, time.Hour), site)
	origin.Answer(ok("third"))
	assert.Equal(t, "third", third.Reply().Body)
	secondAtOrigin.Send(ok("second"))
	assert.Equal(t, "second", second.Reply().Body)
	assert.Zero(t, scrapeMetrics(t, s).of("sluice_connections_evicted_total").sum())
}

// limitDescriptors sets the soft limit of the running process.
func limitDescriptors(t *testing.T, s *harness.Sluice, n int) {
	t.Helper()
	var limit unix.Rlimit
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = uint64(n)
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, &limit, nil))
}

func TestDefaultMaxConnectionsLeavesDescriptorsForTheRest(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Env = append(s.Env, "GOMEMLIMIT=40MiB")
	s.Start(adminBlock())
	awaitMetric(t, s, 320, "sluice_connections_limit")

	limitDescriptors(t, s, 128)
	s.Reconfigure(adminBlock(), harness.Site("*", harness.Respond("")))
	awaitMetric(t, s, 48, "sluice_connections_limit")
	for range 130 {
		openWith(t, s.HTTP, "")
	}
	s.AwaitLog("max_connections is reached")
	s.Reconfigure(adminBlock(), harness.Site("*", named(t, "served")))
	assert.Equal(t, "served", s.Get("app.test/").Body)
	assert.Equal(t, 200, adminGet(t, s, "/metrics").Status)
	assert.Empty(t, s.Logs("cannot accept connections"))
}

func TestIdleClientsGiveUpTheLastDescriptors(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, adminBlock())
	limitDescriptors(t, s, 64)
	s.Reconfigure(adminBlock(), crowded(1000, time.Hour), harness.Site("*", harness.Respond("served")))
	s.AwaitLog("descriptors may run out before max_connections is reached: raise the limit on open files")
	for range 100 {
		openWith(t, s.HTTP, "")
	}
	assert.Equal(t, "served", s.Get("app.test/").Body)
	s.AwaitLog("cannot accept connections", "too many open files")
}

func TestUpstreamsAreNotBlamedWhenDescriptorsRunOut(t *testing.T) {
	t.Parallel()
	check := harness.Block("health_check", `interval = "50ms"`, `timeout = "10s"`, "unhealthy_after = 1")
	s := harness.Start(t, adminBlock(), harness.Site("*", named(t, "served"), named(t, "served"), check))
	before, client := holdingsOf(t, s), s.Dial(t, wire.HTTP1, "app.test")
	awaitMetric(t, s, 1, "sluice_connections_open")

	limitDescriptors(t, s, 0)
	for range 20 { // which outlasts several checks
		assertOwnReply(t, 502, client.Get("/"))
		time.Sleep(20 * time.Millisecond)
	}
	queued := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	s.AwaitLog("cannot accept connections")

	limitDescriptors(t, s, 256)
	assert.Equal(t, "served", queued.Reply().Body)
	assert.Empty(t, s.Logs("upstream ejected"))
	assert.Empty(t, s.Logs("upstream unhealthy"))
	awaitHoldings(t, s, before, 1)
}

func TestUpstreamThatMisbehavesHoldsNothingForLong(t *testing.T) {
	t.Parallel()
	const settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	for name, c := range map[string]struct {
		protocol       wire.Protocol
		opening, piece string
		status         int
	}{
		"HTTP1 hangs":               {wire.HTTP1, "", "", 504},
		"HTTP1 drips its head":      {wire.HTTP1, "HTTP/1.1 200 OK\r\nX-Slow: ", "x", 504},
		"HTTP1 has an endless head": {wire.HTTP1, "HTTP/1.1 200 OK\r\n" + strings.Repeat("X: y\r\n", 12000), "", 502},
		"HTTP1 talks nonsense":      {wire.HTTP1, noise(4096), "", 502},
		"TLS hangs":                 {wire.HTTP1TLS, "", "", 504},
		"TLS drips":                 {wire.HTTP1TLS, "\x16\x03\x03\x3f\x00", "x", 504},
		"TLS talks nonsense":        {wire.HTTP1TLS, noise(4096), "", 502},
		"HTTP2 hangs":               {wire.H2C, "", "", 504},
		"HTTP2 only pings":          {wire.H2C, settings, "\x00\x00\x08\x06\x00\x00\x00\x00\x0012345678", 504},
		"HTTP2 drips its head":      {wire.H2C, settings + "\x00\x3f\x00\x01\x04\x00\x00\x00\x01", "x", 504},
		"HTTP2 talks nonsense":      {wire.H2C, settings + "\x00\x00\x03\x01\x04\x00\x00\x00\x00bad", "", 502},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad := harness.NewEndpoint(t, c.protocol)
			serveBytes(t, bad, c.opening, c.piece)
			limits := harness.Block("timeouts", `connect = "1s"`, `response = "1s"`)
			if c.status == http.StatusBadGateway {
				limits = ""
			}
			s := harness.Start(t, adminBlock(), harness.Site("bad.test", bad.HCL(), limits), harness.Site("*", harness.Respond("served")))
			before := holdingsOf(t, s)
			var calls []*wire.Stream
			for range 2 * room {
				calls = append(calls, s.Dial(t, wire.HTTP1, "bad.test").Send(wire.Message{Method: "POST"}))
			}
			assert.Equal(t, "served", s.Get("app.test/").Body)
			for _, call := range calls {
				assertOwnReply(t, c.status, call.Reply())
				call.Conn.Hangup()
			}
			awaitMetric(t, s, 0, "sluice_upstream_in_flight_requests")
			awaitMetric(t, s, 0, "sluice_connections_open")
			awaitHoldings(t, s, before, 0)
		})
	}
}

// serveBytes answers each connection with opening, then drips piece, and never closes first.
func serveBytes(t *testing.T, endpoint *harness.Endpoint, opening, piece string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", endpoint.Address)
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				drip(t, conn, opening, piece)
			})
		}
	})
}
