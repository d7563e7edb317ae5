package blackbox

import (
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// tcpEnd is one end of a forwarded connection. It lasts [wire.Patience] at most.
type tcpEnd struct {
	net.Conn

	t *testing.T
}

func newTCPEnd(t *testing.T, conn net.Conn) tcpEnd {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(wire.Patience)))
	return tcpEnd{conn, t}
}

func dialTCP(t *testing.T, address string) tcpEnd {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	return newTCPEnd(t, conn)
}

func (c tcpEnd) put(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

func (c tcpEnd) expect(text string) {
	c.t.Helper()
	got := make([]byte, len(text))
	n, err := io.ReadFull(c, got)
	require.Equal(c.t, text, string(got[:n]), "then: %v", err)
}

// rest reads up to a clean end.
func (c tcpEnd) rest() string {
	c.t.Helper()
	got, err := io.ReadAll(c)
	require.NoError(c.t, err)
	return string(got)
}

func (c tcpEnd) closeWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (c tcpEnd) expectReset() {
	c.t.Helper()
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(c.t, err, syscall.ECONNRESET)
}

// expectRefusedTCP allows for a reset that overtakes the end of connecting.
func expectRefusedTCP(t *testing.T, address string) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		require.ErrorIs(t, err, syscall.ECONNRESET)
		return
	}
	newTCPEnd(t, conn).expectReset()
}

// tcpOrigin is an upstream that hands each connection to the test.
type tcpOrigin struct {
	*harness.Endpoint

	conns chan net.Conn
}

func newTCPOrigin(t *testing.T, protocol wire.Protocol) tcpOrigin {
	t.Helper()
	o := tcpOrigin{harness.NewEndpoint(t, protocol), make(chan net.Conn, 100)}
	acceptEach(t, o.Listen(t), func(conn net.Conn) {
		if secured, ok := conn.(*tls.Conn); ok {
			_ = secured.HandshakeContext(t.Context()) // a failure comes again with the first read
		}
		o.conns <- conn
	})
	return o
}

func acceptEach(t *testing.T, listener net.Listener, handle func(net.Conn)) (stop func()) {
	t.Helper()
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handle(conn)
		}
	})
	stop = func() {
		_ = listener.Close()
		accepting.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func (o tcpOrigin) next(t *testing.T) tcpEnd {
	t.Helper()
	select {
	case conn := <-o.conns:
		return newTCPEnd(t, conn)
	case <-time.After(wire.Patience):
		require.FailNow(t, "no connection reached the upstream")
		return tcpEnd{}
	}
}

// tcpUpstream is [harness.Endpoint.HCL] without a scheme.
func tcpUpstream(e *harness.Endpoint, lines ...string) string {
	return strings.NewReplacer("http://", "", "https://", "").Replace(e.HCL(lines...))
}

// greet answers each connection with name, and closes it.
func greet(t *testing.T, e *harness.Endpoint, name string) (stop func()) {
	t.Helper()
	return acceptEach(t, e.Listen(t), func(conn net.Conn) {
		_, _ = io.WriteString(conn, name)
		_ = conn.Close()
	})
}

func greetings(t *testing.T, address string, n int) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for range n {
		counts[dialTCP(t, address).rest()]++
	}
	return counts
}

// startTCP returns the address of a Sluice with one top-level tcp block.
func startTCP(t *testing.T, lines ...string) (*harness.Sluice, string) {
	t.Helper()
	address := harness.ReserveAddress(t)
	return harness.Start(t, tcpForward("db", address, lines...)), address
}

func converse(near, far tcpEnd) {
	near.t.Helper()
	far.put("hello")
	near.expect("hello")
	near.put("hi")
	far.expect("hi")
}

// exchangeBulk sends size bytes in both directions at once, each ending with a half-close.
func exchangeBulk(near, far tcpEnd, size int) {
	t := near.t
	t.Helper()
	data := noise(1<<20 + 1)
	var sent, got [2]uint32
	var moving sync.WaitGroup
	for i, end := range []tcpEnd{near, far} {
		moving.Go(func() {
			// Small and large pieces alternate, so that copying and splicing do.
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for left := size; left > 0; {
				n := min(left, 1+random.IntN(1<<random.IntN(21)))
				piece := []byte(data[len(data)-n:])
				sent[i], left = crc32.Update(sent[i], crc32.IEEETable, piece), left-n
				if _, err := end.Write(piece); !assert.NoError(t, err) {
					return
				}
			}
			assert.NoError(t, end.closeWrite())
		})
		moving.Go(func() {
			sum := crc32.NewIEEE()
			n, err := io.Copy(sum, end)
			assert.NoError(t, err)
			assert.EqualValues(t, size, n)
			got[1-i] = sum.Sum32()
		})
	}
	moving.Wait()
	assert.Equal(t, sent, got)
}

func TestTCPRelaysBulkAndHalfCloses(t *testing.T) {
	t.Parallel()
	for protocol, size := range map[wire.Protocol]int{wire.HTTP1: 32 << 20, wire.Unix: 8 << 20, wire.HTTP1TLS: 2 << 20} {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			origin := newTCPOrigin(t, protocol)
			_, address := startTCP(t, tcpUpstream(origin.Endpoint))
			exchangeBulk(dialTCP(t, address), origin.next(t), size)
			for first := range 2 {
				ends := []tcpEnd{dialTCP(t, address), origin.next(t)}
				converse(ends[0], ends[1])
				done, other := ends[first], ends[1-first]
				done.put("question")
				require.NoError(t, done.closeWrite())
				assert.Equal(t, "question", other.rest())
				other.put("answer")
				require.NoError(t, other.Close())
				assert.Equal(t, "answer", done.rest())
			}
		})
	}
}

func descriptorsOf(t *testing.T, s *harness.Sluice) int {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID()))
	require.NoError(t, err)
	return len(entries)
}

func TestTCPPassesResetsOnAndKeepsNoDescriptors(t *testing.T) {
	t.Parallel()
	origin := newTCPOrigin(t, wire.HTTP1)
	s, address := startTCP(t, tcpUpstream(origin.Endpoint))
	before, piece := descriptorsOf(t, s), noise(20<<10)
	for i := range 90 {
		ends := []tcpEnd{dialTCP(t, address), origin.next(t)}
		one, other := ends[i%2], ends[1-i%2]
		one.put(piece)
		other.expect(piece)
		if i%3 == 0 {
			require.NoError(t, one.Conn.(*net.TCPConn).SetLinger(0))
			require.NoError(t, one.Close())
			other.expectReset()
		} else {
			require.NoError(t, errors.Join(one.Close(), other.Close()))
		}
	}
	const pooledPipes = 2 * 16
	harness.Await(t, "the descriptors are closed", func() bool { return descriptorsOf(t, s) <= before+pooledPipes })
}

func TestTCPIdleTimeoutCountsBothDirections(t *testing.T) {
	t.Parallel()
	origin := newTCPOrigin(t, wire.HTTP1)
	const idle = time.Second
	_, address := startTCP(t, tcpUpstream(origin.Endpoint), timeouts("idle", idle))
	near, far := dialTCP(t, address), origin.next(t)
	for start := time.Now(); time.Since(start) < idle+brief; time.Sleep(idle / 20) {
		far.put("tick")
		near.expect("tick")
	}
	near.expectReset()
	far.expectReset()
}

func TestTCPConnectionsOutliveReloadsAndAreDrained(t *testing.T) {
	t.Parallel()
	old, replacement := newTCPOrigin(t, wire.HTTP1), newTCPOrigin(t, wire.HTTP1)
	s, address := startTCP(t, tcpUpstream(old.Endpoint))
	near, far := dialTCP(t, address), old.next(t)

	s.Reconfigure(tcpForward("renamed", address, tcpUpstream(replacement.Endpoint)))
	converse(near, far)
	nearNew, farNew := dialTCP(t, address), replacement.next(t)

	s.Reconfigure(harness.Site("app.test", "respond {}"))
	assert.False(t, listens(t, address))
	terminate(s)
	time.Sleep(2 * brief) // longer than an idle HTTP connection is given
	exchangeBulk(near, far, 1<<20)
	exchangeBulk(nearNew, farNew, 1<<10)
	s.AwaitExit()
}

func TestTCPDrainTimeoutResetsWhatIsLeft(t *testing.T) {
	t.Parallel()
	origin, mute := newTCPOrigin(t, wire.HTTP1), newTCPOrigin(t, wire.HTTP1)
	open, stuck := harness.ReserveAddress(t), harness.ReserveAddress(t)
	s := harness.Start(t, harness.Server(`drain_timeout = "100ms"`), tcpForward("open", open, tcpUpstream(origin.Endpoint)),
		tcpForward("stuck", stuck, timeouts("connect", time.Hour), tcpUpstream(mute.Endpoint, "tls { insecure_skip_verify = true }")))
	near, far, connecting := dialTCP(t, open), origin.next(t), dialTCP(t, stuck)
	converse(near, far)
	mute.next(t).expect("\x16")
	terminate(s)
	near.expectReset()
	connecting.expectReset()
	s.AwaitExit()
}

func TestTCPBalancesAndFailsOver(t *testing.T) {
	t.Parallel()
	a, b := harness.NewEndpoint(t, wire.HTTP1), harness.NewEndpoint(t, wire.HTTP1)
	stopA, stopB := greet(t, a, "a"), greet(t, b, "b")
	hashed, split := harness.ReserveAddress(t), harness.ReserveAddress(t)
	s := harness.Start(t, tcpForward("weighted", "127.0.0.1:0", roundRobin, tcpUpstream(a, "weight = 2"), tcpUpstream(b)))
	weighted := s.AwaitLog("listening", `"protocol":"tcp"`).Address
	harness.Start(t, tcpForward("hashed", hashed, `balance = "hash"`, tcpUpstream(a), tcpUpstream(b)),
		tcpForward("split", split, splitGroup("a", 1, tcpUpstream(a)), splitGroup("b", 3, tcpUpstream(b))))
	assert.Equal(t, map[string]int{"a": 4, "b": 2}, greetings(t, weighted, 6))
	assert.Equal(t, map[string]int{"a": 2, "b": 6}, greetings(t, split, 8))
	assert.Len(t, greetings(t, hashed, 6), 1)
	stopA()
	for _, address := range []string{weighted, hashed, split} {
		assert.Equal(t, map[string]int{"b": 6}, greetings(t, address, 6))
	}
	stopB()
	expectRefusedTCP(t, weighted)
}

func TestTCPHealthChecksFindAnUpstreamThatReturns(t *testing.T) {
	t.Parallel()
	e := harness.NewEndpoint(t, wire.HTTP1)
	s, address := startTCP(t, healthCheck(), tcpUpstream(e))
	s.AwaitLog("upstream unhealthy", e.Address)
	expectRefusedTCP(t, address)
	greet(t, e, "back")
	s.AwaitLog("upstream healthy", e.Address)
	assert.Equal(t, "back", dialTCP(t, address).rest())
}

func TestTCPLimitsCountConnections(t *testing.T) {
	t.Parallel()
	origin := newTCPOrigin(t, wire.HTTP1)
	up := tcpUpstream(origin.Endpoint)
	denied, limited, capped := harness.ReserveAddress(t), harness.ReserveAddress(t), harness.ReserveAddress(t)
	harness.Start(t, tcpForward("denied", denied, up, `ip_filter { allow = ["192.0.2.0/24"] }`),
		tcpForward("limited", limited, up, hourlyLimit(1)), tcpForward("capped", capped, up, "max_in_flight = 1"))
	expectRefusedTCP(t, denied)
	converse(dialTCP(t, limited), origin.next(t))
	expectRefusedTCP(t, limited)
	near, far := dialTCP(t, capped), origin.next(t)
	expectRefusedTCP(t, capped)
	exchangeBulk(near, far, 10)
	converse(dialTCP(t, capped), origin.next(t))
}

func TestTCPMistakesAreRefused(t *testing.T) {
	t.Parallel()
	const up = "\nupstream \"127.0.0.1:1\" {}"
	assertMarkedMistakes(t, func(name string, lines ...string) string { return tcpForward(name, "127.0.0.1:0", lines...) }, map[string]string{
		`!upstream "https://127.0.0.1:1" {}`:               "forwards bytes",
		"!passthrough = true" + up:                         "passthrough",
		"!sticky {}" + up:                                  "sticky",
		"!basic_auth {}" + up:                              "basic_auth",
		"balance = \"hash\"\n!hash_by = \"path\"" + up:     "client_ip",
		harness.Block("timeouts", `!idle = "0s"`) + up:     "idle",
		harness.Block("timeouts", `!response = "1s"`) + up: "response",
	})
	assertMarkedMistakes(t, func(_ string, lines ...string) string { return lines[0] }, map[string]string{
		"!" + harness.Block(`tcp "a"`, up):                                               "listen",
		harness.Block(`tcp "b"`, `!listen = "5432"`, up):                                 "listen",
		"!" + tcpForward(":5432", ":0", up):                                              "its address goes in listen",
		"!" + tcpForward("c", ":0"):                                                      "nowhere to forward to",
		"!" + tcpForward("d", ":0", up, hourlyLimit(1, `key = "path"`)):                  "remove its key",
		tcpForward("e", ":0", up) + "!" + tcpForward("e", ":0", up):                      "already",
		tcpForward("f", ":5432", up) + harness.Block(`tcp "g"`, `!listen = ":5432"`, up): "choose another port",
	})
}
