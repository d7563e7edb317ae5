package blackbox

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// accessEntry is a line of the access log.
type accessEntry struct {
	Time                                           time.Time
	Client, Method, Host, Target, Protocol, Scheme string
	Status, Attempts                               int
	Route, Location, Upstream, User, Referer       string
	Block, Error, Reason, Cause, Broken            string

	Duration     float64 `json:"duration_ms"`
	UpstreamTime float64 `json:"upstream_ms"`
	Received     int     `json:"received_bytes"`
	Sent         int     `json:"sent_bytes"`
	RequestID    string  `json:"request_id"`
	UserAgent    string  `json:"user_agent"`
}

func accessLogOn() string { return harness.Block("logging", `format = "json"`, "access_log = true") }

func awaitAccessLine(t *testing.T, s *harness.Sluice, part string) (line string) {
	t.Helper()
	harness.Await(t, "the access log has "+part, func() bool {
		return slices.ContainsFunc(s.AccessLog(), func(l string) bool {
			line = l
			return strings.Contains(l, part)
		})
	})
	return line
}

// awaitAccess returns the first entry whose line holds part.
func awaitAccess(t *testing.T, s *harness.Sluice, part string) (entry accessEntry) {
	t.Helper()
	line := awaitAccessLine(t, s, part)
	require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
	return entry
}

func TestAccessLogDescribesARequest(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	s := harness.Start(t, accessLogOn(), harness.Server(`trusted_proxies = ["127.0.0.1/32"]`), harness.Site("other.test", app.HCL()), harness.Host("*.app.test",
		"request_id {}", harness.Block("basic_auth", `user = "ann"`, `pass = "secret"`),
		harness.Location("/api", harness.Block("rewrite", `strip_prefix = "/api"`, `host = "inside"`), app.HCL()),
	))
	// The body outgrows the buffer that the head arrived in.
	body := noise(200_000)
	for i, protocol := range harness.ClientProtocols() {
		target := fmt.Sprint("/api/a%20b?n=", i)
		reply := s.Dial(t, protocol, "www.app.test").Send(wire.Message{Method: "POST", Target: target, Body: body, Fields: wire.Fields{
			"Authorization: Basic YW5uOnNlY3JldA==", "X-Forwarded-For: 192.0.2.9", "User-Agent: agent/1", "Referer: https://b.test/",
		}}).Reply()
		require.Equal(t, 200, reply.Status)

		got, version := awaitAccess(t, s, target), "HTTP/1.1"
		if protocol.HTTP2() {
			version = "HTTP/2.0"
		}
		assert.WithinDuration(t, time.Now(), got.Time, time.Minute)
		assert.Positive(t, got.UpstreamTime)
		assert.GreaterOrEqual(t, got.Duration, got.UpstreamTime)
		assert.NotEmpty(t, got.RequestID)
		assert.Equal(t, accessEntry{
			Time: got.Time, Duration: got.Duration, UpstreamTime: got.UpstreamTime,
			Client: "192.0.2.9", Method: "POST", Host: "www.app.test", Target: target, Protocol: version, Scheme: scheme(protocol),
			Status: 200, Received: len(body), Sent: len(reply.Body), Route: "*.app.test", Location: "/api", Upstream: app.Address, Attempts: 1,
			RequestID: reply.Fields.Get("X-Request-Id"), User: "ann", UserAgent: "agent/1", Referer: "https://b.test/",
		}, got)
	}
	assert.Len(t, s.AccessLog(), len(harness.ClientProtocols()), "nothing else is on standard output")
	assert.NotContains(t, s.Stderr(), "agent/1")
}

func TestAccessLogHasTheReasonThatOwnErrorsKeepFromClients(t *testing.T) {
	t.Parallel()
	down, socket := harness.NewEndpoint(t, wire.HTTP1), harness.NewEndpoint(t, wire.Unix)
	silent := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	untrusted := harness.Serve(t, wire.HTTP1TLS, harness.Named(""))
	s := harness.Start(t, accessLogOn(), harness.Host("app.test",
		harness.Location("/down", down.HCL()),
		harness.Location("/socket", socket.HCL()),
		harness.Location("/silent", timeouts("response", brief), silent.HCL()),
		harness.Location("/untrusted", fmt.Sprintf("upstream %q {}", untrusted.URL())),
		harness.Location("/closed", harness.Block("ip_filter", `deny = ["127.0.0.0/8"]`), down.HCL()),
	))
	for _, c := range []struct {
		host, path            string
		status                int
		kind, block, upstream string
	}{
		{"other.test", "/", 404, "destination_not_found", "", ""},
		{"app.test", "/nowhere", 404, "destination_not_found", "", ""},
		{"app.test", "/%00", 400, "http_request_error", "", ""},
		{"app.test", "/closed", 403, "http_request_denied", "ip_filter", ""},
		{"app.test", "/down", 502, "connection_refused", "", down.Address},
		{"app.test", "/socket", 502, "connection_refused", "", socket.Address},
		{"app.test", "/silent", 504, "http_response_timeout", "", silent.Address},
		{"app.test", "/untrusted", 502, "tls_protocol_error", "", untrusted.Address},
	} {
		for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
			target := fmt.Sprintf("%s?%v", c.path, protocol.HTTP2())
			t.Run(c.host+target, func(t *testing.T) {
				t.Parallel()
				reply := s.Dial(t, protocol, c.host).Get(target)
				assertOwnReply(t, c.status, reply)
				assert.Equal(t, "sluice; error="+c.kind, reply.Fields.Get("Proxy-Status"))

				got := awaitAccess(t, s, target)
				assert.Equal(t, c.status, got.Status)
				assert.Equal(t, []string{c.kind, c.block}, []string{got.Error, got.Block})
				assert.NotEmpty(t, got.Reason)
				assert.Contains(t, reply.Body, got.Reason)
				if c.upstream != "" {
					assert.Contains(t, got.Upstream, c.upstream)
					assert.NotEmpty(t, got.Cause)
				}
			})
		}
	}
}

func TestAccessLogExplainsOtherRepliesOfItsOwn(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, accessLogOn(), harness.Site("app.test", "request_id {}", harness.Respond("hello")),
		harness.Host("secure.test", "self_signed = true", harness.Location("/", harness.Respond(""))))

	s.Get("app.test/static")
	got := awaitAccess(t, s, "/static")
	assert.Equal(t, []string{"respond", "a block answered", ""}, []string{got.Block, got.Reason, got.Error})

	require.Equal(t, 308, s.Get("secure.test/insecure").Status)
	got = awaitAccess(t, s, "/insecure")
	assert.Equal(t, []string{"secure.test", "redirected to HTTPS"}, []string{got.Route, got.Reason})

	conn := s.Dial(t, wire.HTTP1, "").Conn
	conn.Put("GET / HTTP/1.1\r\nHost: app.test\r\nno field\r\n\r\n")
	reply := conn.Await("GET").Reply()
	assertOwnReply(t, 400, reply)
	assert.Equal(t, "sluice; error=http_request_error", reply.Fields.Get("Proxy-Status"))
	got = awaitAccess(t, s, `"status":400`)
	assert.Equal(t, []string{"127.0.0.1", "http_request_error"}, []string{got.Client, got.Error})
}

func TestAccessLogTellsOfRepliesThatDidNotEnd(t *testing.T) {
	t.Parallel()
	app, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, accessLogOn(), harness.Site("app.test", app.HCL()))
	for i, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		broken, left := fmt.Sprint("/broken", i), fmt.Sprint("/left", i)
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{Target: broken})
		up := origin.Next()
		up.Begin(wire.Message{Status: 200})
		up.Put("start")
		call.Head()
		call.Expect("start")
		up.Abort()
		got := awaitAccess(t, s, broken)
		assert.Equal(t, []int{200, len("start")}, []int{got.Status, got.Sent})
		assert.NotEmpty(t, got.Broken)

		call = s.Dial(t, protocol, "app.test").Send(wire.Message{Target: left})
		origin.Next()
		call.Abort()
		got = awaitAccess(t, s, left)
		assert.Equal(t, 499, got.Status)
		assert.Contains(t, got.Reason, "client")
	}
}

func TestAccessLogEscapesAndCutsWhatClientsSend(t *testing.T) {
	t.Parallel()
	for format, want := range map[string]string{
		"json": `"user_agent":"a\" \\\u0009\u009b2J\u202e\ufffdé","referer":"rrr`,
		"text": ` user_agent="a\" \\\u0009\u009b2J\u202e\ufffdé" referer="rrr`,
	} {
		s, address := harness.New(t), harness.ReserveAddress(t)
		s.WriteConfig(harness.Block("logging", harness.Set("format", format), "access_log = true"),
			harness.Host("app.test", fmt.Sprintf("listen = [%q]", address), harness.Location("/", harness.Respond(""))))
		s.Launch("run")
		harness.Await(t, "Sluice is ready", func() bool { return strings.Contains(s.Stderr(), "ready") })
		for i, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
			target := fmt.Sprint("/%0A%1B", i)
			wire.Dial(t, protocol, address, "app.test").Get(target, "User-Agent: a\" \\\t\u009b2J\u202e\xffé", "Referer: "+strings.Repeat("r", 8000))
			line := awaitAccessLine(t, s, target)
			assert.Contains(t, line, want)
			assert.Contains(t, line, `"`+strings.Repeat("r", 1024)+`…"`)
			assert.Equal(t, format == "json", json.Valid([]byte(line)), line)
		}
	}
}

func TestAccessLogIsSwitchedLiveAndFlushedAtExit(t *testing.T) {
	t.Parallel()
	site := harness.Site("app.test", harness.Respond(""))
	s := harness.Start(t, adminBlock(), site)
	s.Get("app.test/unlogged")
	awaitMetric(t, s, 1, "sluice_requests_total")

	s.Reconfigure(adminBlock(), site, accessLogOn())
	for range 20 {
		s.Get("app.test/logged")
	}
	s.Signal(syscall.SIGTERM)
	s.AwaitExit()
	assert.Equal(t, 20, strings.Count(fmt.Sprint(s.AccessLog()), `"target":"/logged"`))
	assert.NotContains(t, fmt.Sprint(s.AccessLog()), "unlogged")
}

// startWithPipedAccessLog returns the end of the pipe from which the log would be read.
func startWithPipedAccessLog(t *testing.T) (*harness.Sluice, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	t.Cleanup(func() { _ = reader.Close() })
	s := harness.New(t)
	s.Stdout = writer
	return s.Start(adminBlock(), accessLogOn(), harness.Site("app.test", harness.Respond(""))), reader
}

func TestAccessLogThatIsNotReadDropsLinesAndDelaysNobody(t *testing.T) {
	t.Parallel()
	s, reader := startWithPipedAccessLog(t)
	// Escapes make each line about 12 KiB long.
	client, long, sent := s.Dial(t, wire.HTTP1, "app.test"), strings.Repeat("\xff", 1024), 0
	for scrapeMetrics(t, s).of("sluice_access_log_dropped_lines_total").sum() == 0 {
		require.Less(t, sent, 2000, "no line is dropped, though far more were written than the log may hold")
		for range 100 {
			require.Equal(t, 200, client.Get("/", "User-Agent: "+long, "Referer: "+long).Status)
			sent++
		}
	}
	// The connection's next request begins only once the last has been logged. This one's short line may fit.
	client.Get("/")
	awaitMetric(t, s, sent+1, "sluice_requests_total")
	dropped := scrapeMetrics(t, s).of("sluice_access_log_dropped_lines_total").sum()

	require.NoError(t, reader.SetReadDeadline(time.Now().Add(wire.Patience)))
	lines := bufio.NewScanner(reader)
	for range sent - dropped {
		require.True(t, lines.Scan(), "a line was lost and not counted: %v", lines.Err())
		require.Equal(t, 1, strings.Count(lines.Text(), `{"time"`))
		require.True(t, strings.HasSuffix(lines.Text(), `"}`))
	}

	// Nor does a full pipe hold up the exit.
	for range 100 {
		client.Get("/", "User-Agent: "+long)
	}
	s.Signal(syscall.SIGTERM)
	s.AwaitExit()
}

func TestAccessLogWhoseReaderHasGoneDoesNotEndTheProxy(t *testing.T) {
	t.Parallel()
	s, reader := startWithPipedAccessLog(t)
	require.NoError(t, reader.Close())
	for i := range 2 {
		require.Equal(t, 200, s.Get("app.test").Status)
		awaitMetric(t, s, i+1, "sluice_access_log_dropped_lines_total")
	}
}
