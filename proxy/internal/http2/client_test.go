package http2

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

func post(body []byte) *exchange.Exchange {
	ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
	ex.Timeouts = exchange.Timeouts{Connect: patience, Response: patience, Idle: patience}
	var source exchange.Response
	source.SetStatic(0, body)
	ex.Request.Method, ex.Request.Target, ex.Request.Body, ex.Request.Length = http.MethodPost, []byte("/"), source.Body, source.Length
	return ex
}

// fetch sends a POST, and returns the whole body of the reply.
func fetch(client *Client, body []byte) (got []byte, _ error) {
	ex := post(body)
	defer ex.Recycle()
	err := client.Handle(ex)
	for err == nil && ex.Response.Body != nil {
		var piece []byte
		piece, err = ex.Response.Body.Next()
		got = append(got, piece...)
	}
	if err == io.EOF { //nolint:errorlint // the contract of a body
		err = nil
	}
	return got, err
}

func TestNetHTTPEchoesBodiesOverAsManyConnectionsAsItNeeds(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &http.Server{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 7}, ReadHeaderTimeout: patience}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client := NewClient(func(time.Duration) (*wire.Conn, error) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			return nil, err
		}
		return wire.New(conn)
	}, "http", "app.test")
	defer client.Close()

	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			sent := make([]byte, i*i*i*30)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent)
			got, err := fetch(client, sent)
			// Streams that pass the limit before it is known are refused, and a balancer sends those again.
			for tries := 0; tries < 10 && errors.Is(err, errUnprocessed); tries++ {
				got, err = fetch(client, sent)
			}
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(sent, got), "body %d differs", i)
		})
	}
	callers.Wait()
}

// origin returns a client, and the other end of its first connection once that has a request on stream 1.
func origin(t testing.TB, body []byte) (_ *peer, result func() ([]byte, error)) {
	t.Helper()
	socket, conn := socketPair(t)
	dials := 0
	client := NewClient(func(time.Duration) (*wire.Conn, error) {
		if dials++; dials > 1 {
			return nil, net.ErrClosed
		}
		return conn, nil
	}, "http", "app.test")
	var got []byte
	var err error
	var caller sync.WaitGroup
	caller.Go(func() { got, err = fetch(client, body) })
	t.Cleanup(func() {
		_ = socket.Close()
		caller.Wait()
		client.Close()
	})

	p := &peer{Framer: http2.NewFramer(socket, socket), t: t, socket: socket}
	p.AllowIllegalWrites, p.encoder = true, hpack.NewEncoder(&p.block)
	_, readErr := io.ReadFull(socket, make([]byte, len(http2.ClientPreface)))
	require.NoError(t, readErr)
	next[*http2.HeadersFrame](p)
	require.NoError(t, p.WriteSettings())
	return p, func() ([]byte, error) {
		caller.Wait()
		return got, err
	}
}

func TestAFailureSaysHowFarTheRequestGot(t *testing.T) {
	reply := func(last bool, fields ...string) func(*peer) error {
		return func(p *peer) error { return p.headers(1, last, fields...) }
	}
	for name, c := range map[string]struct {
		send func(*peer) error
		want wire.Stage
	}{
		"refused":             {func(p *peer) error { return p.WriteRSTStream(1, http2.ErrCodeRefusedStream) }, wire.NotTaken},
		"beyond a GOAWAY":     {func(p *peer) error { return p.WriteGoAway(0, http2.ErrCodeNo, nil) }, wire.NotTaken},
		"within a GOAWAY":     {func(p *peer) error { return errors.Join(p.WriteGoAway(1, http2.ErrCodeNo, nil), p.socket.Close()) }, wire.Unanswered},
		"reset":               {func(p *peer) error { return p.WriteRSTStream(1, http2.ErrCodeInternal) }, wire.Unanswered},
		"no status":           {reply(true, "a", "b"), wire.Garbled},
		"101":                 {reply(false, ":status", "101"), wire.Garbled},
		"a final 103":         {reply(true, ":status", "103"), wire.Garbled},
		"a request's field":   {reply(true, ":status", "200", ":path", "/"), wire.Garbled},
		"a line break":        {reply(true, ":status", "200", "a", "b\r\nc: d"), wire.Garbled},
		"a length and no end": {reply(true, ":status", "200", "content-length", "1"), wire.Garbled},
		"data before a head":  {func(p *peer) error { return p.WriteData(1, true, []byte("x")) }, wire.Garbled},
		"large interim replies": {func(p *peer) error {
			for range 40 {
				_ = p.headers(1, false, ":status", "103", "link", strings.Repeat("a", 4000))
			}
			return p.headers(1, true, ":status", "200")
		}, wire.Garbled},
		"a push": {func(p *peer) error {
			return p.WritePushPromise(http2.PushPromiseParam{StreamID: 1, PromiseID: 2, EndHeaders: true})
		}, wire.Garbled},
	} {
		t.Run(name, func(t *testing.T) {
			p, result := origin(t, nil)
			require.NoError(t, c.send(p))
			_, err := result()
			var failure *wire.UpstreamError
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, c.want, failure.Stage, err)
		})
	}
}

func TestAWholeReplyOutlivesAResetAndItsConnection(t *testing.T) {
	p, result := origin(t, largeBody[:])
	require.NoError(t, errors.Join(p.headers(1, false, ":status", "413"), p.WriteData(1, true, []byte("whole")), p.WriteRSTStream(1, http2.ErrCodeNo)))
	require.NoError(t, p.socket.(*net.UnixConn).CloseWrite())
	got, err := result()
	require.NoError(t, err)
	assert.Equal(t, "whole", string(got))
}

// FuzzReplies answers with any sequence of frames, and then any bytes. A body may end
// cleanly only if the script has ended it, and must then be all of its data.
func FuzzReplies(f *testing.F) {
	f.Add([]byte("\x00\x00\x01\x00\x00\x00\x03\x00\x20\x02\x80\x00"), []byte{})
	f.Add([]byte("\x01\x00\x00\x04\x80\x03\x05\x00\x00"), []byte{})
	f.Add([]byte("\x00\x00\x00\x08\x00\xff\x07\x00\xff\x03\x00\x09"), []byte("\x00\x00\x00\x00\x01\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, script, tail []byte) {
		p, result := origin(t, largeBody[:100_000])
		var drain sync.WaitGroup
		drain.Go(func() { _, _ = io.Copy(io.Discard, p.socket) })
		g, sent, ended := grants{streams: map[uint32]int64{}}, 0, false
		for b := range slices.Chunk(script[:min(len(script), 600)/3*3], 3) {
			s, n := step{b[0] % 9, b[1] & 0x81, b[2]}, int(b[2])
			id, last := uint32(s.stream&1)*2+1, s.stream&0x80 != 0
			switch s.kind {
			case 0:
				_ = p.headers(id, last, ":status", []string{"200", "103", "204", "99"}[n%4])
			case 1:
				_ = p.headers(id, last, ":status", "200", "content-length", "3")
			default:
				_ = s.send(p, &g)
			}
			if id == 1 && !ended && s.kind <= 4 {
				sent, ended = sent+[]int{0, 0, 0, n * n / 4, n % 4}[s.kind], last
			}
		}
		_, _ = p.socket.Write(tail)
		_ = p.socket.(*net.UnixConn).CloseWrite()
		got, err := result()
		drain.Wait()
		assert.False(t, wire.IsTimeout(err), "it hung")
		if err == nil && len(tail) == 0 && len(got) > 0 {
			assert.True(t, ended)
			assert.Len(t, got, sent)
		}
	})
}
