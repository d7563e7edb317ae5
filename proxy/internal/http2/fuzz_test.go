package http2

import (
	"bufio"
	"bytes"
	"errors"
	"io"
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

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// step is three bytes of a script: a frame, one of eight streams, and an argument.
type step struct{ kind, stream, argument byte }

const fuzzWindow = 100

// grants is the most window that a script has given, whenever the server learns of it.
type grants struct {
	connection, initial int64
	streams             map[uint32]int64
}

func (s step) send(p *peer, g *grants) error {
	id, n := uint32(s.stream%8)*2+1, int(s.argument)
	last := s.stream&0x80 != 0
	switch s.kind % 12 {
	case 0:
		return p.headers(id, last, head([]string{"/echo", "/hang", "/large", "/a"}[n%4])...)
	case 1:
		return p.headers(id, last, head("/echo", "content-length", "3")...)
	case 2:
		return p.headers(id, last, "checksum", "1")
	case 3:
		return p.WriteData(id, last, bytes.Repeat([]byte{byte(id)}, n*n/4))
	case 4:
		return p.WriteDataPadded(id, last, bytes.Repeat([]byte{byte(id)}, n%4), make([]byte, n))
	case 5:
		return p.WriteRSTStream(id, http2.ErrCodeCancel)
	case 6:
		g.streams[id] += int64(n * n)
		return p.WriteWindowUpdate(id, uint32(n*n))
	case 7:
		g.connection += int64(n * n)
		return p.WriteWindowUpdate(0, uint32(n*n))
	case 8:
		g.initial = max(g.initial, int64(n*n))
		return p.WriteSettings(windowOf(uint32(n*n)), http2.Setting{ID: http2.SettingHeaderTableSize, Val: uint32(n)})
	case 9:
		return p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.encode(head("/a")...), EndStream: last})
	case 10:
		return p.WriteContinuation(id, last, nil)
	}
	if n%2 == 0 {
		p.conn.CloseIfIdle()
	}
	time.Sleep(time.Duration(n) * time.Microsecond) // lets the workers get ahead
	return nil
}

// FuzzStates sends any sequence of frames, and then any bytes. Whatever the server
// makes of them, its own frames must be legal, and it must end and let go of everything.
func FuzzStates(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x03\x00\x20\x0b\x00\xff\x02\x80\x00\x06\x00\x40"), []byte{})
	f.Add([]byte("\x00\x80\x02\x00\x81\x02\x08\x00\xff\x0b\x00\xff\x07\x00\xff\x05\x00\x00"), []byte{})
	f.Add([]byte("\x01\x00\x00\x04\x80\x03\x09\x81\x00\x0a\x81\x00\x0b\x00\x00"), []byte("\x00\x00\x01\x01\x05\x00\x00\x00\x21\x82"))
	f.Fuzz(func(t *testing.T, script, tail []byte) {
		server := serverOf(byPath)
		p := connect(t, server, windowOf(fuzzWindow))
		var sent map[uint32]int64
		var reader sync.WaitGroup
		reader.Go(func() { sent = checkFrames(t, p, len(tail) == 0) })
		g := grants{connection: defaultWindow, initial: fuzzWindow, streams: map[uint32]int64{}}
		for b := range slices.Chunk(script[:min(len(script), 600)], 3) {
			if len(b) == 3 && (step{b[0], b[1], b[2]}).send(p, &g) != nil {
				break
			}
		}
		_, _ = p.socket.Write(tail)
		_ = p.socket.(*net.UnixConn).CloseWrite()
		reader.Wait()
		<-p.served
		assert.GreaterOrEqual(t, server.finished.Load(), server.begun.Load())
		for id, n := range sent {
			g.connection -= n
			assert.False(t, len(tail) == 0 && (n > g.initial+g.streams[id] || g.connection < 0), "stream %d has passed a window", id)
		}
	})
}

// checkFrames reads to the end, and returns how much data each stream has had. In a script, a stream's bytes are its id.
func checkFrames(t *testing.T, p *peer, scripted bool) map[uint32]int64 {
	sent, begun, ended, reset := map[uint32]int64{}, map[uint32]bool{}, map[uint32]bool{}, map[uint32]bool{}
	for {
		frame, err := p.ReadFrame()
		if _, broken := errors.AsType[*net.OpError](err); broken && !wire.IsTimeout(err) || errors.Is(err, io.EOF) || !assert.NoError(t, err) {
			return sent
		}
		id := frame.Header().StreamID
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			assert.False(t, ended[id] || reset[id], "a head after the end of stream %d", id)
			begun[id], ended[id] = true, f.StreamEnded()
		case *http2.DataFrame:
			assert.True(t, begun[id] && !ended[id] && !reset[id], "data outside stream %d", id)
			sent[id], ended[id] = sent[id]+int64(f.Length), f.StreamEnded()
			assert.False(t, scripted && slices.ContainsFunc(f.Data(), func(b byte) bool { return b > 0 && b < 16 && b != '\n' && b != byte(id) }), "stream %d has another's bytes", id)
		case *http2.RSTStreamFrame:
			assert.False(t, reset[id] && scripted, "stream %d is reset twice", id)
			reset[id] = true
		}
	}
}

// FuzzTranslation passes one request to an HTTP/1.1 upstream. net/http must find there
// that request or a part of it, and nothing that the client did not send as such.
func FuzzTranslation(f *testing.F) {
	const smuggled = "GET /other HTTP/1.1\r\nHost: other\r\n\r\n"
	f.Add("GET", "app.test", "/a?b", "accept", "*/*", "cookie", "a=1", "", "")
	f.Add("POST", "app.test", "/", "content-length", "0", "x", "y", smuggled, "")
	f.Add("POST", "app.test", "/", "transfer-encoding", "chunked", "content-length", "5", "0\r\n\r\n"+smuggled, "")
	f.Add("POST", "app.test", "/", "trailer", "sum", "content-length", "2", "ab", "1\r\n\r\n"+smuggled)
	f.Add("GET / HTTP/1.1\r\n", "a\r\nx: y", "/ HTTP/1.1", "x\r\ny", "z", "host", "b", "", "1")
	f.Fuzz(func(t *testing.T, method, authority, path, name1, value1, name2, value2, body, trailer string) {
		if len(method+authority+path+name1+value1+name2+value2+body+trailer) > maxFrameSize/4 {
			return
		}
		origin, toOrigin := socketPair(t)
		defer origin.Close()
		upstream := http1.NewClient(func(time.Duration) (*wire.Conn, error) { return toOrigin, nil }, "default")
		var target string
		p := connect(t, serverOf(func(ex *exchange.Exchange) error {
			target = string(ex.Request.Target)
			return upstream.Handle(ex)
		}))
		var got []byte
		var reader sync.WaitGroup
		reader.Go(func() {
			var seen bytes.Buffer
			if request, err := http.ReadRequest(bufio.NewReader(io.TeeReader(origin, &seen))); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
			}
			_, _ = io.WriteString(origin, "HTTP/1.1 400 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
			_, _ = io.Copy(&seen, origin)
			got = seen.Bytes()
		})

		require.NoError(t, p.headers(1, false, ":method", method, ":scheme", "http", ":authority", authority, ":path", path, name1, value1, name2, value2))
		require.NoError(t, p.WriteData(1, trailer == "", []byte(body)))
		if trailer != "" {
			require.NoError(t, p.headers(1, true, "sum", trailer))
		}
		for id := uint32(0); id == 0; {
			frame, err := p.ReadFrame()
			require.NoError(t, err)
			id = frame.Header().StreamID
		}
		_ = p.socket.Close()
		<-p.served
		upstream.Close()
		toOrigin.Abort()
		if reader.Wait(); len(got) == 0 {
			return
		}

		lines, _, _ := strings.Cut(string(got), "\r\n\r\n")
		fields := strings.Split(lines, "\r\n")
		assert.Equal(t, []string{method, target, "HTTP/1.1"}, strings.Split(fields[0], " "))
		assert.Equal(t, "Host: "+authority, fields[1])
		framings := 0
		for _, field := range fields[2:] {
			name, _, _ := strings.Cut(field, ": ")
			assert.Contains(t, []string{name1, name2, "Content-Length", "Transfer-Encoding", "Connection", "TE"}, name)
			assert.NotContains(t, field, "\n")
			if strings.EqualFold(name, "Content-Length") || strings.EqualFold(name, "Transfer-Encoding") {
				framings++
			}
		}
		assert.LessOrEqual(t, framings, 1)
		in := bufio.NewReader(bytes.NewReader(got))
		if request, err := http.ReadRequest(in); err == nil { // it refuses some targets that are harmless
			received, err := io.ReadAll(request.Body)
			assert.True(t, strings.HasPrefix(body, string(received)), "the body is %q", received)
			if rest, _ := io.ReadAll(in); err == nil {
				assert.Empty(t, string(rest), "bytes follow the request")
			}
		}
	})
}
