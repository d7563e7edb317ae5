package http1

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

func fieldsOf(h *exchange.Header) http.Header {
	fields := http.Header{}
	for _, f := range h.Fields {
		fields.Add(string(f.Name), string(f.Value))
	}
	return fields
}

// requireSameFields holds the fields that net/http reads in a head to those that were written into it.
func requireSameFields(t *testing.T, written *exchange.Header, read http.Header) {
	want := fieldsOf(written)
	for _, own := range []string{"Connection", "Content-Length", "Te", "Upgrade"} {
		require.NotContains(t, want, own, "a field of one hop is passed on")
		read.Del(own)
	}
	// net/http takes the first for itself, and derives the second from Pragma.
	want.Del("Trailer")
	read.Del("Trailer")
	if want["Cache-Control"] == nil {
		read.Del("Cache-Control")
	}
	require.Equal(t, want, read)
}

// FuzzRequest holds that net/http ends an accepted request where Sluice does, and reads the forwarded head as it was meant.
func FuzzRequest(f *testing.F) {
	f.Add([]byte("GET /a/../b?c HTTP/1.1\r\nHost: [::1]:80\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"), uint8(3))
	f.Add([]byte("POST http://a/ HTTP/1.0\r\nContent-Length: 2\r\n\r\nabGET"), uint8(1))
	f.Add([]byte("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n0\r\nA: b\r\n\r\nrest"), uint8(7))
	f.Add([]byte("OPTIONS * HTTP/1.1\r\nHost: a\r\nTE: trailers\r\nConnection: te, b\r\nB: 1\r\nC:\t2 \r\nc:\r\nExpect: 100-continue\r\n\r\n"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		if !checkRequest(t, data, int(step)+1) {
			return
		}
		head, err := readHead(&memorySource{data: data, step: len(data)})
		require.NoError(t, err)
		r := &exchange.Request{Message: exchange.Message{Length: exchange.NoLength}}
		h, err := parseRequest(r, head)
		require.NoError(t, errors.Join(err, r.Normalize()))
		if sent, err := http.ReadRequest(reference(appendRequest(nil, r, h.framing, "default"))); !refusesMeaning(err) {
			require.NoError(t, err)
			require.Equal(t, r.Method+" "+string(r.Target), sent.Method+" "+sent.RequestURI)
			require.Equal(t, h.framing == byChunks, sent.ContentLength < 0)
			requireSameFields(t, &r.Header, sent.Header)
		}
	})
}

// FuzzResponse is [FuzzRequest] for replies.
func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nabHTTP"), false, uint8(1))
	f.Add([]byte("HTTP/1.0 200\r\nConnection: keep-alive\r\n\r\nuntil the end"), true, uint8(4))
	f.Add([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n0123456789\r\n0\r\nA: b\r\n\r\n"), false, uint8(9))
	f.Add([]byte("HTTP/1.1 304 \r\nContent-Length: 9\r\nConnection: a\r\nA: 1\r\nSet-Cookie: b\r\nset-cookie: c\r\n\r\nrest"), false, uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, toHead bool, step uint8) {
		method := http.MethodGet
		if toHead {
			method = http.MethodHead
		}
		if !checkResponse(t, data, method, int(step)+1) {
			return
		}
		head, err := readHead(&memorySource{data: data, step: len(data)})
		require.NoError(t, err)
		r := &exchange.Response{Message: exchange.Message{Length: exchange.NoLength}}
		h, err := parseResponse(r, head, method)
		require.NoError(t, err)
		rest := reference(appendResponse(nil, r, method, h))
		sent, err := http.ReadResponse(rest, &http.Request{Method: method})
		require.NoError(t, err)
		require.Zero(t, rest.Buffered(), "the forwarded head ends early")
		defer sent.Body.Close()
		require.Equal(t, r.Status, sent.StatusCode)
		require.Equal(t, h.framing == noBody, sent.Body == http.NoBody)
		requireSameFields(t, &r.Header, sent.Header)
	})
}

// splitSource delivers pieces whose sizes go round in cuts. Like a connection,
// it overwrites what was taken when it reads again.
type splitSource struct {
	memorySource
	cuts  []byte
	wiped int
}

func (s *splitSource) Fill() error {
	clear(s.data[s.wiped:s.taken])
	s.wiped, s.step = s.taken, wire.LargeBuffer
	if len(s.cuts) > 0 {
		s.step = 1 + int(s.cuts[s.fills%len(s.cuts)])
	}
	return s.memorySource.Fill()
}

type dechunked struct {
	Content, Rest string
	Trailer       http.Header
	Err           error
}

func dechunk(t *testing.T, data, cuts []byte) (d dechunked) {
	src, m := &splitSource{memorySource: memorySource{data: bytes.Clone(data)}, cuts: cuts}, &exchange.Message{Length: exchange.NoLength}
	var content []byte
	for b := newBody(src, byChunks, m); d.Err == nil; {
		ready, fills := b.Ready(), src.fills
		var piece []byte
		piece, d.Err = b.Next()
		require.False(t, ready && src.fills > fills, "Next waited although the body was ready")
		content = append(content, piece...)
	}
	if d.Content = string(content); errors.Is(d.Err, io.EOF) {
		d.Rest, d.Trailer, d.Err = string(data[src.taken:]), fieldsOf(&m.Trailer), nil
	}
	return d
}

// FuzzChunks holds that no split of the bytes changes the content, the end or the fault, and that net/http agrees on what is accepted.
func FuzzChunks(f *testing.F) {
	f.Add([]byte("3\r\nabc\r\n00A;x=\"y\"\r\n0\r\n\r\n56789\r\n0\r\nSum: 1\r\nHost: b\r\n\r\nrest"), []byte{0, 4, 1})
	f.Add([]byte("1 \r\na\r\r\n0\r\n\r\n"), []byte{0})
	f.Add([]byte("1;"+strings.Repeat("x", maxChunkLine-5)+"\r\na\r\n7fffffffffffffff\r\nb"), []byte{255, 2})
	f.Fuzz(func(t *testing.T, data, cuts []byte) {
		ours := dechunk(t, data, cuts)
		require.Equal(t, dechunk(t, data, nil), ours)
		if ours.Err != nil {
			return
		}
		rest := reference(append([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), data...))
		theirs, err := http.ReadResponse(rest, nil)
		require.NoError(t, err)
		defer theirs.Body.Close()
		requireSameFraming(t, framed{Body: ours.Content, Rest: ours.Rest}, "", theirs.Body, rest)
	})
}

// FuzzChunkedContent holds that any content survives any chunking and any split, and that no part passes for the whole.
func FuzzChunkedContent(f *testing.F) {
	f.Add([]byte("0\r\n\r\nGET / HTTP/1.1\r\n\r\n"), []byte{4, 0}, []byte{2}, uint16(30))
	f.Fuzz(func(t *testing.T, content, sizes, cuts []byte, lost uint16) {
		var encoded bytes.Buffer
		chunks, left := httputil.NewChunkedWriter(&encoded), bytes.NewBuffer(content)
		for _, size := range sizes {
			_, _ = chunks.Write(left.Next(int(size))) // a buffer takes everything
		}
		_, _ = chunks.Write(left.Bytes())
		fmt.Fprint(&encoded, "0\r\nSum: 1\r\n\r\n")
		whole := encoded.String()
		require.Equal(t, dechunked{Content: string(content), Rest: "next", Trailer: http.Header{"Sum": {"1"}}}, dechunk(t, []byte(whole+"next"), cuts))

		part := dechunk(t, []byte(whole[:int(lost)%len(whole)]), cuts)
		require.ErrorIs(t, part.Err, io.ErrUnexpectedEOF)
		require.True(t, strings.HasPrefix(string(content), part.Content))
	})
}
