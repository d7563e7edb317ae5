package http2

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const patience = 15 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testServer is a listener's side of a connection.
type testServer struct {
	handle     exchange.HandlerFunc
	head, idle time.Duration
	// mayPanic lets a panic pass that would otherwise fail the test.
	mayPanic bool

	leaving         atomic.Bool
	begun, finished atomic.Int64
}

func serverOf(handle exchange.HandlerFunc) *testServer {
	return &testServer{handle: handle, head: 2 * patience, idle: 2 * patience}
}

func (s *testServer) Handle(ex *exchange.Exchange) error {
	s.begun.Add(1)
	return s.handle(ex)
}

func (s *testServer) Finished(*exchange.Exchange)          { s.finished.Add(1) }
func (s *testServer) Timeouts() (head, idle time.Duration) { return s.head, s.idle }
func (s *testServer) Draining() bool                       { return false }
func (s *testServer) Leaving() bool                        { return s.leaving.Load() }

// byPath hangs for /hang, echoes for /echo, sends 1 MiB for /large, and otherwise answers with the path.
func byPath(ex *exchange.Exchange) error {
	switch string(ex.Request.Path) {
	case "/hang":
		<-ex.Context().Done()
		return ex.Err()
	case "/echo":
		ex.Response.Status, ex.Response.Body = 200, ex.Request.Body
	case "/large":
		ex.Response.SetStatic(200, largeBody[:])
	default:
		ex.Response.SetStatic(200, ex.Request.Path)
	}
	return nil
}

var largeBody [1 << 20]byte

// socketPair uses up no port, however often a fuzzer calls it.
func socketPair(t testing.TB) (net.Conn, *wire.Conn) {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "pair")
		ends[i], err = net.FileConn(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	require.NoError(t, ends[0].SetDeadline(time.Now().Add(patience)))
	conn, err := wire.New(ends[1])
	require.NoError(t, err)
	return ends[0], conn
}

// peer is a client that sends whatever frames a test wants.
type peer struct {
	*http2.Framer

	t       testing.TB
	socket  net.Conn
	conn    *ServerConn
	served  chan struct{}
	block   bytes.Buffer
	encoder *hpack.Encoder
}

// accept starts a server, to which nothing has been sent.
func accept(t testing.TB, server *testServer) *peer {
	t.Helper()
	socket, conn := socketPair(t)
	var log strings.Builder
	p := &peer{Framer: http2.NewFramer(socket, socket), t: t, socket: socket, served: make(chan struct{})}
	p.AllowIllegalWrites, p.ReadMetaHeaders, p.encoder = true, hpack.NewDecoder(headerTableSize, nil), hpack.NewEncoder(&p.block)
	p.conn = NewServerConn(server, conn, &exchange.Peer{Log: slog.New(slog.NewTextHandler(&log, nil))})
	go func() {
		defer close(p.served)
		p.conn.Serve()
		conn.Close()
	}()
	t.Cleanup(func() {
		_ = socket.Close()
		select {
		case <-p.served:
		case <-time.After(patience):
			require.Fail(t, "the server outlives its client")
		}
		assert.Zero(t, p.conn.working+len(p.conn.open)+len(p.conn.out.turns)+p.conn.in.bulkStreams, "something is still held")
		assert.Equal(t, server.mayPanic, strings.Contains(log.String(), "panic"), log.String())
	})
	return p
}

func connect(t testing.TB, server *testServer, settings ...http2.Setting) *peer {
	t.Helper()
	p := accept(t, server)
	_, err := io.WriteString(p.socket, http2.ClientPreface)
	require.NoError(t, err)
	require.NoError(t, p.WriteSettings(settings...))
	return p
}

// encode takes pairs of name and value.
func (p *peer) encode(fields ...string) []byte {
	p.block.Reset()
	for i := 0; i+1 < len(fields); i += 2 {
		_ = p.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	return p.block.Bytes()
}

func (p *peer) headers(id uint32, last bool, fields ...string) error {
	return p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.encode(fields...), EndStream: last, EndHeaders: true})
}

func head(path string, fields ...string) []string {
	return append([]string{":method", "POST", ":scheme", "http", ":authority", "app.test", ":path", path}, fields...)
}

// get sends a request without a body.
func (p *peer) get(id uint32, path string) { require.NoError(p.t, p.headers(id, true, head(path)...)) }

// next returns the next frame of a type, and passes over others.
func next[F http2.Frame](p *peer) F {
	p.t.Helper()
	for {
		frame, err := p.ReadFrame()
		require.NoError(p.t, err)
		if wanted, ok := frame.(F); ok {
			return wanted
		}
	}
}

// sync returns once the server has taken all that was sent. It passes over other frames.
func (p *peer) sync() {
	p.t.Helper()
	require.NoError(p.t, p.WritePing(false, [8]byte{}))
	require.True(p.t, next[*http2.PingFrame](p).IsAck())
}

func (p *peer) expectData(id uint32, want string) {
	p.t.Helper()
	data := next[*http2.DataFrame](p)
	assert.Equal(p.t, id, data.StreamID)
	assert.Equal(p.t, want, string(data.Data()))
}

func (p *peer) expectReset(id uint32, code http2.ErrCode) {
	p.t.Helper()
	reset := next[*http2.RSTStreamFrame](p)
	assert.Equal(p.t, id, reset.StreamID)
	assert.Equal(p.t, code, reset.ErrCode)
}

func (p *peer) expectClosed() {
	p.t.Helper()
	if _, err := io.Copy(io.Discard, p.socket); err != nil {
		require.ErrorIs(p.t, err, syscall.ECONNRESET)
	}
}

func (p *peer) await(what string, condition func(*ServerConn) bool) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		p.conn.mu.Lock()
		defer p.conn.mu.Unlock()
		return condition(p.conn)
	}, patience, time.Millisecond, what)
}

func windowOf(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}
