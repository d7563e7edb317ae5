package blackbox

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func terminate(s *harness.Sluice) {
	s.Signal(syscall.SIGTERM)
	s.AwaitLog("draining")
}

func TestShutdownTurnsUnreadyButServesDuringItsDelay(t *testing.T) {
	t.Parallel()
	const delay = 3 * time.Second
	s := harness.Start(t, adminBlock(), harness.Server(harness.Set("shutdown_delay", delay.String())),
		harness.Site("app.test", named(t, "served")))
	require.Equal(t, 200, adminGet(t, s, "/readyz").Status)
	keptAlive := s.Dial(t, wire.HTTP1, "app.test")
	require.Empty(t, keptAlive.Get("/").Fields.Get("Connection"))

	start := time.Now()
	terminate(s)
	reply := keptAlive.Get("/")
	assert.Equal(t, "served", reply.Body)
	assert.Equal(t, "close", reply.Fields.Get("Connection"))
	assert.Equal(t, 503, adminGet(t, s, "/readyz").Status)
	assert.Equal(t, 200, adminGet(t, s, "/healthz").Status)
	for _, protocol := range harness.ClientProtocols() {
		assert.Equal(t, "served", s.Dial(t, protocol, "app.test").Get("/").Body)
	}
	s.AwaitExit()
	assert.GreaterOrEqual(t, time.Since(start), delay)
}

func TestShutdownLetsRequestsInFlightFinish(t *testing.T) {
	t.Parallel()
	s, calls := startWithRequestsInFlight(t)
	var idle []*wire.Client
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "unknown.test")
		client.Get("/")
		idle = append(idle, client)
	}
	// These have never sent a byte.
	idle = append(idle, wire.Dial(t, wire.HTTP1, s.HTTP, ""), wire.Dial(t, wire.HTTP1, s.HTTPS, ""))

	terminate(s)
	harness.Await(t, "the listeners are closed", func() bool { return !listens(t, s.HTTP) && !listens(t, s.HTTPS) })
	for _, client := range idle {
		client.ExpectClosed()
	}
	for _, c := range calls {
		if reply := c.finish(t); !c.protocol.HTTP2() {
			assert.Equal(t, "close", reply.Fields.Get("Connection"))
		}
	}
	s.AwaitExit() // long before drain_timeout, although no client has hung up
}

func TestShutdownWaitsUntilTheDrainTimeoutAndNoLonger(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, adminBlock(), harness.Server(harness.Set("drain_timeout", timeout.String())), harness.Site("app.test", endpoint.HCL()))
	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)
	var endless []*wire.Stream
	for _, protocol := range harness.ClientProtocols() {
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		origin.Next().Begin(wire.Message{Status: 200})
		call.Head()
		endless = append(endless, call)
	}

	start := time.Now()
	terminate(s)
	harness.Await(t, "the listener is closed", func() bool { return !listens(t, s.HTTP) })
	expectRelay(near, far)
	assert.Equal(t, 200, adminGet(t, s, "/healthz").Status, "a liveness probe must not cut the drain short")

	near.ExpectClosed()
	assert.GreaterOrEqual(t, time.Since(start), timeout)
	for _, call := range endless {
		assert.Empty(t, call.ExpectBroken())
	}
	s.AwaitExit()
}

func TestInterruptEndsCleanly(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", harness.Respond("")))
	s.Signal(os.Interrupt)
	s.AwaitExit()
}

func TestShutdownEndsAHalfClosedTunnel(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Server(harness.Set("drain_timeout", "100ms")), harness.Site("app.test", endpoint.HCL()))
	near, far := openTunnel(t, s.Dial(t, wire.HTTP1, "app.test"), origin)
	near.CloseWrite()
	far.ExpectClosed()
	terminate(s)
	s.AwaitExit()
}
