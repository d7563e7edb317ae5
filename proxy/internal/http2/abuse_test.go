package http2

import (
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// flood sends from a goroutine of its own, until it has sent n or cannot. The test may only read meanwhile.
func (p *peer) flood(n uint32, send func(i uint32) error) (wait func()) {
	var sender sync.WaitGroup
	sender.Go(func() {
		for i := uint32(0); i < n && send(i) == nil; i++ { //nolint:revive // the condition sends
		}
	})
	return sender.Wait
}

func TestAFloodEndsTheConnection(t *testing.T) {
	for name, send := range map[string]func(p *peer, i uint32) error{
		"PING":     func(p *peer, _ uint32) error { return p.WritePing(false, [8]byte{}) },
		"SETTINGS": func(p *peer, _ uint32) error { return p.WriteSettings() },
		"many settings": func(p *peer, _ uint32) error {
			return p.WriteSettings(slices.Repeat([]http2.Setting{windowOf(1)}, 100)...)
		},
		"empty DATA":         func(p *peer, _ uint32) error { return p.WriteData(1, false, nil) },
		"PRIORITY":           func(p *peer, i uint32) error { return p.WritePriority(3+2*i, http2.PriorityParam{}) },
		"WINDOW_UPDATE":      func(p *peer, _ uint32) error { return p.WriteWindowUpdate(0, 1) },
		"unknown":            func(p *peer, _ uint32) error { return p.WriteRawFrame(0xf0, 0, 0, nil) },
		"RST_STREAM":         func(p *peer, _ uint32) error { return p.WriteRSTStream(1, http2.ErrCodeCancel) },
		"empty CONTINUATION": func(p *peer, i uint32) error { return p.continuation(i, nil) },
		"full CONTINUATION":  func(p *peer, i uint32) error { return p.continuation(i, largeBody[:1000]) },
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, serverOf(byPath))
			require.NoError(t, p.headers(1, false, head("/hang")...))
			defer p.flood(10_000, func(i uint32) error { return send(p, i) })()
			assert.Equal(t, http2.ErrCodeEnhanceYourCalm, next[*http2.GoAwayFrame](p).ErrCode)
			p.expectClosed()
		})
	}
}

func (p *peer) continuation(i uint32, fragment []byte) error {
	if i == 0 {
		return p.WriteHeaders(http2.HeadersFrameParam{StreamID: 3})
	}
	return p.WriteContinuation(3, false, fragment)
}

func TestAClientThatPingsAfterEachMessageIsNoFlood(t *testing.T) {
	p := connect(t, serverOf(byPath))
	require.NoError(t, p.headers(1, false, head("/echo")...))
	for range 2 * p.conn.in.chatter.burst {
		require.NoError(t, p.WriteData(1, false, []byte("x")))
		p.expectData(1, "x")
		p.sync()
	}
}

func TestRapidResetsStartLittleWorkAndSpareOtherStreams(t *testing.T) {
	for name, reset := range map[string]func(p *peer, id uint32) error{
		"by the client":       func(p *peer, id uint32) error { return p.WriteRSTStream(id, http2.ErrCodeCancel) },
		"for a zero update":   func(p *peer, id uint32) error { return p.WriteWindowUpdate(id, 0) },
		"for a huge window":   func(p *peer, id uint32) error { return p.WriteWindowUpdate(id, maxWindow) },
		"for data at the end": func(p *peer, id uint32) error { return p.WriteData(id, false, []byte("x")) },
		"for a second head":   func(p *peer, id uint32) error { return p.headers(id, true) },
	} {
		t.Run(name, func(t *testing.T) {
			// This upstream does not notice that its client has gone.
			release := make(chan struct{})
			server := serverOf(func(ex *exchange.Exchange) error {
				if string(ex.Request.Path) == "/deaf" {
					<-release
				}
				return byPath(ex)
			})
			p := connect(t, server)
			defer close(release)
			require.NoError(t, p.headers(1, false, head("/echo")...))
			wait := p.flood(1200, func(i uint32) error {
				if err := p.headers(3+2*i, true, head("/deaf")...); err != nil {
					return err
				}
				time.Sleep(50 * time.Microsecond) // so that many have begun
				return reset(p, 3+2*i)
			})
			assert.Equal(t, http2.ErrCodeEnhanceYourCalm, next[*http2.GoAwayFrame](p).ErrCode)
			wait()
			assert.LessOrEqual(t, server.begun.Load(), int64(maxWorkers))
			require.NoError(t, p.WriteData(1, true, []byte("spared")))
			p.expectData(1, "spared")
		})
	}
}

func TestACompressionBombIsRefusedWithoutBeingKept(t *testing.T) {
	server := serverOf(byPath)
	p := connect(t, server)
	// After the first, each byte stands for 4,000.
	for i, name := range []string{"x-bomb", "cookie"} {
		id := uint32(1 + 2*i)
		require.NoError(t, p.headers(id, true, head("/", slices.Repeat([]string{name, strings.Repeat("a", 4000)}, 10_000)...)...))
		assert.Equal(t, "431", next[*http2.MetaHeadersFrame](p).PseudoValue("status"))
		next[*http2.DataFrame](p)
	}
	p.get(5, "/a")
	p.expectData(5, "/a")
	assert.EqualValues(t, 1, server.begun.Load())
}

func impatient(ex *exchange.Exchange) error {
	ex.Timeouts.Idle = 20 * time.Millisecond
	return byPath(ex)
}

func TestAWindowThatStaysShutEndsItsStream(t *testing.T) {
	p := connect(t, serverOf(impatient), windowOf(0))
	p.get(1, "/large")
	p.expectReset(1, http2.ErrCodeInternal)
	require.NoError(t, p.WriteSettings(windowOf(100)))
	p.get(3, "/a")
	p.expectData(3, "/a")
}

func TestAClientThatDoesNotReadHoldsOneBuffer(t *testing.T) {
	server := serverOf(impatient)
	p := connect(t, server, windowOf(maxWindow))
	require.NoError(t, p.WriteWindowUpdate(0, maxWindow-defaultWindow))
	const streams = 100
	for i := range uint32(streams) {
		p.get(1+2*i, "/large")
	}
	p.await("all have given up", func(c *ServerConn) bool {
		assert.Less(t, len(c.out.pending), 2*wire.LargeBuffer)
		return server.finished.Load() == streams
	})
}

func TestASlowHeadEndsTheConnectionHoweverItDrips(t *testing.T) {
	for name, start := range map[string]string{
		"silence":      "",
		"preface":      http2.ClientPreface[:10],
		"no SETTINGS":  http2.ClientPreface,
		"HEADERS":      http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00" + "\x00\x3f\xff\x01\x04\x00\x00\x00\x01",
		"CONTINUATION": http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00" + "\x00\x00\x00\x01\x00\x00\x00\x00\x01" + "\x00\x3f\xff\x09\x00\x00\x00\x00\x01",
	} {
		t.Run(name, func(t *testing.T) {
			server := serverOf(byPath)
			server.head = 50 * time.Millisecond
			p := accept(t, server)
			_, err := io.WriteString(p.socket, start)
			require.NoError(t, err)
			if len(start) > len(http2.ClientPreface) {
				defer p.flood(maxFrameSize-2, func(uint32) error {
					time.Sleep(2 * time.Millisecond)
					_, err := p.socket.Write([]byte{0x82})
					return err
				})()
			}
			assert.Equal(t, http2.ErrCodeEnhanceYourCalm, next[*http2.GoAwayFrame](p).ErrCode)
			_ = p.socket.Close()
		})
	}
}

func TestOnlyAStreamKeepsAConnectionFromIdling(t *testing.T) {
	server := serverOf(byPath)
	server.idle = 100 * time.Millisecond
	p := accept(t, server)
	opening := "\x00\x00\x00\x04\x00\x00\x00\x00\x00" + "\x00\x00\x09\x01\x04\x00\x00\x00\x01" + "\x83\x86\x04\x05/echo"
	_, err := io.WriteString(p.socket, http2.ClientPreface+opening)
	require.NoError(t, err)
	time.Sleep(3 * server.idle)
	require.NoError(t, p.WriteData(1, true, []byte("late")))
	p.expectData(1, "late")

	defer p.flood(1900, func(uint32) error {
		time.Sleep(10 * time.Millisecond)
		return p.WritePing(false, [8]byte{})
	})()
	assert.Equal(t, http2.ErrCodeNo, next[*http2.GoAwayFrame](p).ErrCode)
	_ = p.socket.Close()
}

func TestOnlyAConnectionWhoseStreamsAllDawdleIsEvicted(t *testing.T) {
	server := serverOf(byPath)
	server.head = time.Second
	p := connect(t, server, windowOf(0))
	p.get(1, "/large")
	p.await("it dawdles", func(c *ServerConn) bool { return c.lull().Kind == wire.Dawdling })
	seen := p.conn.Lull()
	p.get(3, "/hang")
	p.sync()
	assert.False(t, p.conn.Evict(seen))

	require.NoError(t, p.WriteRSTStream(3, http2.ErrCodeCancel))
	p.await("it dawdles again", func(c *ServerConn) bool { return c.lull() == seen })
	assert.True(t, p.conn.Evict(seen))
	p.expectClosed()
}
