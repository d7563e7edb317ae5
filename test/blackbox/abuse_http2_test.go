//go:build linux

package blackbox

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// h2Flood is what one connection sends, and the frame that shows that Sluice has dealt with it.
type h2Flood struct {
	write    func(f *http2.Framer)
	answered func(frame http2.Frame) bool
}

func h2Block(path string, fields ...hpack.HeaderField) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	pseudo := []hpack.HeaderField{{Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"}, {Name: ":authority", Value: "app.test"}, {Name: ":path", Value: path}}
	for _, field := range append(pseudo, fields...) {
		_ = encoder.WriteField(field) // to memory
	}
	return block.Bytes()
}

// The framers write to memory, and cannot fail.
func h2Floods() map[string]h2Flood {
	request := func(f *http2.Framer, n uint32, block []byte) {
		_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1 + 2*n, BlockFragment: block, EndStream: true, EndHeaders: true})
	}
	calmed := func(frame http2.Frame) bool {
		goAway, ok := frame.(*http2.GoAwayFrame)
		return ok && goAway.ErrCode == http2.ErrCodeEnhanceYourCalm
	}
	return map[string]h2Flood{
		"rapid resets": {func(f *http2.Framer) {
			block := h2Block("/hang")
			for n := range uint32(2000) {
				request(f, n, block)
				_ = f.WriteRSTStream(1+2*n, http2.ErrCodeCancel)
			}
		}, calmed},
		"PING": {func(f *http2.Framer) {
			for range 10_000 {
				_ = f.WritePing(false, [8]byte{})
			}
		}, calmed},
		"CONTINUATION": {func(f *http2.Framer) {
			_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: h2Block("/")})
			for range 10_000 {
				_ = f.WriteContinuation(1, false, nil)
			}
		}, calmed},
		"bombs": {func(f *http2.Framer) {
			block := h2Block("/", slices.Repeat([]hpack.HeaderField{{Name: "x-bomb", Value: strings.Repeat("a", 3000)}}, 5000)...) // 15 MB
			for n := range uint32(20) {
				request(f, n, block)
			}
		}, func(frame http2.Frame) bool {
			head, ok := frame.(*http2.MetaHeadersFrame)
			return ok && head.PseudoValue("status") == "431"
		}},
		"shut windows": {func(f *http2.Framer) {
			_ = f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize})
			for n := range uint32(8) {
				request(f, n, h2Block("/large"))
			}
		}, func(frame http2.Frame) bool { return frame.Header().Type == http2.FrameHeaders }},
	}
}

// run sends text and waits for the answer. It leaves the connection open.
func (h h2Flood) run(conn net.Conn, text []byte) error {
	if err := conn.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
		return err
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { _, _ = conn.Write(text) }) // Sluice need not take all of it
	framer := http2.NewFramer(nil, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for {
		if frame, err := framer.ReadFrame(); err != nil || h.answered(frame) {
			return err
		}
	}
}

func TestHTTP2ClientIsServedAmongFloods(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // so that no pooled connection is counted
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/large":
			_ = flood(w, new(atomic.Int64)) // until Sluice hangs up
		default:
			_, _ = io.WriteString(w, "served")
		}
	}))
	s := harness.Start(t, adminBlock(), harness.Site("app.test", app.HCL()))
	before, client := holdingsOf(t, s), s.Dial(t, wire.HTTP2TLS, "app.test")

	var (
		flooding sync.WaitGroup
		running  atomic.Int32
		crowd    []net.Conn
	)
	t.Cleanup(flooding.Wait)
	for name, h := range h2Floods() {
		text := bytes.NewBufferString(http2.ClientPreface)
		framer := http2.NewFramer(text, nil)
		require.NoError(t, framer.WriteSettings())
		h.write(framer)
		for range 3 {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.HTTP)
			require.NoError(t, err)
			t.Cleanup(func() { conn.Close() })
			crowd = append(crowd, conn)
			running.Add(1)
			flooding.Go(func() {
				defer running.Add(-1)
				assert.NoError(t, h.run(conn, text.Bytes()), name)
			})
		}
		require.Equal(t, "served", client.Get("/").Body, "during %s", name)
	}
	for running.Load() > 0 {
		require.Equal(t, "served", client.Get("/").Body)
	}
	assert.Equal(t, "served", s.Dial(t, wire.H2C, "app.test").Get("/").Body, "on a new connection")

	for _, conn := range crowd {
		require.NoError(t, conn.Close())
	}
	awaitMetric(t, s, 0, "sluice_upstream_in_flight_requests")
	awaitMetric(t, s, 2, "sluice_connections_open")
	awaitHoldings(t, s, before, 2)
}
