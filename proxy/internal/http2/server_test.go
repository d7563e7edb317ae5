package http2

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
)

func TestNetHTTPGetsItsBodiesBackOverOneConnection(t *testing.T) {
	p := accept(t, serverOf(byPath))
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(context.Context, string, string) (net.Conn, error) { return p.socket, nil }}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client, err := transport.NewClientConn(t.Context(), "http", "app.test:80")
	require.NoError(t, err)
	defer client.Close()

	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			sent := make([]byte, 1+i*i*i*30)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent)
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://app.test/echo", bytes.NewReader(sent))
			response, err := client.RoundTrip(request)
			if assert.NoError(t, err) {
				defer response.Body.Close()
				got, err := io.ReadAll(response.Body)
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(sent, got), "body %d differs", i)
			}
		})
	}
	callers.Wait()
}

func TestFieldsKeepTheirOrderAndCookiesAreJoined(t *testing.T) {
	long := strings.Repeat("~", 3*maxFrameSize)
	p := connect(t, serverOf(func(ex *exchange.Exchange) error {
		ex.Response.Status = 200
		for _, f := range ex.Request.Header.Fields {
			ex.Response.Header.Append(bytes.ToUpper(f.Name), f.Value)
		}
		ex.Response.Header.Add("Long", long)
		return nil
	}))
	for id := uint32(1); id < 5; id += 2 {
		require.NoError(t, p.headers(id, true, head("/", "z", "1", "cookie", "a=1", "b", " 2 ", "te", "trailers", "cookie", "c=3", "z", fmt.Sprint(id))...))
		var got []string
		for _, f := range next[*http2.MetaHeadersFrame](p).RegularFields()[:5] {
			got = append(got, f.Name, f.Value)
		}
		assert.Equal(t, []string{"z", "1", "cookie", "a=1; c=3", "b", "2", "z", fmt.Sprint(id), "long", long}, got)
	}
}

func TestStreamsTakeTurnsAtTheConnectionsWindow(t *testing.T) {
	p := connect(t, serverOf(byPath), windowOf(maxWindow))
	p.get(1, "/large")
	for received := 0; received < defaultWindow; {
		received += len(next[*http2.DataFrame](p).Data())
	}
	p.await("it waits", func(c *ServerConn) bool { return len(c.out.turns) == 1 })
	p.get(3, "/large")
	p.await("both wait", func(c *ServerConn) bool { return len(c.out.turns) == 2 })
	p.get(5, "/small")
	p.await("all wait", func(c *ServerConn) bool { return len(c.out.turns) == 3 })

	require.NoError(t, p.WriteWindowUpdate(0, 6*maxFrameSize))
	var order []uint32
	for range 7 {
		order = append(order, next[*http2.DataFrame](p).StreamID)
	}
	assert.Equal(t, []uint32{1, 3, 5, 1, 3, 1, 3}, order)
}

func TestAStreamDoesNotTimeOutInAQueueThatMoves(t *testing.T) {
	const streams, idle = 24, time.Second
	p := connect(t, serverOf(func(ex *exchange.Exchange) error {
		ex.Timeouts.Idle = idle
		return byPath(ex)
	}), windowOf(maxWindow))
	for i := range uint32(streams) {
		p.get(1+2*i, "/large")
	}
	for range streams {
		time.Sleep(idle / 20)
		require.NoError(t, p.WriteWindowUpdate(0, smallIncrement))
	}
	p.await("all still wait", func(c *ServerConn) bool { return len(c.out.turns) == streams })
}

func TestAnUnreadUploadHoldsOneWindowAndStallsNoOther(t *testing.T) {
	p := connect(t, serverOf(byPath))
	const last = 2*maxStreams - 1
	for id := uint32(1); id < last; id += 2 {
		require.NoError(t, p.headers(id, false, head("/hang")...))
		for range 5 {
			require.NoError(t, p.WriteData(id, false, largeBody[:defaultWindow/5]))
		}
	}
	require.NoError(t, p.headers(last, false, head("/echo")...))
	require.NoError(t, p.WriteData(last, false, []byte("moving")))
	p.expectData(last, "moving")

	p.get(last+2, "/")
	p.expectReset(last+2, http2.ErrCodeRefusedStream)
	require.NoError(t, p.WriteData(1, false, []byte("!")))
	p.expectReset(1, http2.ErrCodeFlowControl)
}

func TestPaddingIsRefundedThoughNobodyReads(t *testing.T) {
	p := connect(t, serverOf(byPath))
	next[*http2.WindowUpdateFrame](p)
	require.NoError(t, p.headers(1, false, head("/hang")...))
	for range defaultWindow / 257 {
		require.NoError(t, p.WriteDataPadded(1, false, []byte("x"), make([]byte, 255)))
	}
	update := next[*http2.WindowUpdateFrame](p)
	assert.EqualValues(t, 1, update.StreamID)
	assert.Less(t, update.Increment, uint32(defaultWindow), "padding must not earn the large window")
}

func TestFramesOnTheirWayToAStreamThatWasAnsweredEarlyAreIgnored(t *testing.T) {
	p := connect(t, serverOf(byPath))
	require.NoError(t, p.headers(1, false, head("/early")...))
	p.expectReset(1, http2.ErrCodeNo)
	require.NoError(t, p.WriteData(1, false, []byte("late")))
	require.NoError(t, p.headers(1, true, "trailer-that-enters-the-table", "x"))
	require.NoError(t, p.headers(3, true, head("/next", "trailer-that-enters-the-table", "x")...))
	frame, err := p.ReadFrame()
	require.NoError(t, err)
	assert.IsType(t, &http2.MetaHeadersFrame{}, frame)
}

func TestAGracefulEndTakesTheStreamsThatCrossTheWarning(t *testing.T) {
	for name, begin := range map[string]func(*peer, *testServer){
		"drain":   func(p *peer, _ *testServer) { p.conn.CloseIfIdle() },
		"leaving": func(p *peer, s *testServer) { s.leaving.Store(true); p.get(1, "/") },
	} {
		t.Run(name, func(t *testing.T) {
			server := serverOf(byPath)
			p := connect(t, server)
			p.sync()
			begin(p, server)
			assert.EqualValues(t, highestStreamID, next[*http2.GoAwayFrame](p).LastStreamID)
			ping := next[*http2.PingFrame](p).Data
			require.NoError(t, p.headers(3, false, head("/echo")...))
			require.NoError(t, p.WritePing(true, ping))
			assert.EqualValues(t, 3, next[*http2.GoAwayFrame](p).LastStreamID)

			p.get(5, "/late")
			require.NoError(t, p.WriteData(3, true, []byte("crossed")))
			for data := next[*http2.DataFrame](p); string(data.Data()) != "crossed"; data = next[*http2.DataFrame](p) {
				assert.EqualValues(t, 1, data.StreamID)
			}
			p.expectClosed()
		})
	}
}

func TestAQuietConnectionKeepsOnlyItsReader(t *testing.T) {
	p := connect(t, serverOf(byPath))
	for id := uint32(1); id < 5; id += 2 {
		p.get(id, "/a")
		p.expectData(id, "/a")
		p.await("it rests", func(c *ServerConn) bool { return c.working+len(c.spare) == 0 && !c.out.running && c.out.pending == nil })
	}
}

func TestAPanicResetsItsStreamAlone(t *testing.T) {
	server := serverOf(func(ex *exchange.Exchange) error {
		if string(ex.Request.Path) == "/panic" {
			panic("a fault")
		}
		return byPath(ex)
	})
	server.mayPanic = true
	p := connect(t, server)
	p.get(1, "/panic")
	p.expectReset(1, http2.ErrCodeInternal)
	p.get(3, "/a")
	p.expectData(3, "/a")
}

// flusher is a resource that waits while it is released.
type flusher struct{ exchange.Client }

func (f flusher) Release() { f.Flush() }

func TestTheHeadOfADroppedResponseIsNeverSent(t *testing.T) {
	p := connect(t, serverOf(func(ex *exchange.Exchange) error {
		mark := ex.Mark()
		ex.Response.Status = 200
		ex.Hold(flusher{ex.Client})
		ex.DropResponse(mark)
		ex.Response.Status = 403
		return nil
	}))
	for id := uint32(1); id < 5; id += 2 {
		p.get(id, "/")
		assert.Equal(t, "403", next[*http2.MetaHeadersFrame](p).PseudoValue("status"))
	}
}

func TestAReplyOfTheWrongLengthIsReset(t *testing.T) {
	for _, length := range []int64{1, 3} {
		p := connect(t, serverOf(func(ex *exchange.Exchange) error {
			ex.Response.SetStatic(200, []byte("ab"))
			ex.Response.Length = length
			return nil
		}))
		p.get(1, "/")
		p.expectReset(1, http2.ErrCodeInternal)
	}
}
