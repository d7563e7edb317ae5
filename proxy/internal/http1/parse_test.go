package http1

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// memorySource delivers bytes a few at a time, as a connection might.
type memorySource struct {
	data           []byte
	taken, arrived int
	step           int
	fills          int
}

func (s *memorySource) Buffered() []byte { return s.data[s.taken:s.arrived] }

func (s *memorySource) Take(n int) []byte {
	s.taken += n
	return s.data[s.taken-n : s.taken]
}

func (s *memorySource) Fill() error {
	s.fills++
	switch {
	case s.arrived-s.taken == wire.LargeBuffer:
		return wire.ErrBufferFull
	case s.arrived == len(s.data):
		return io.EOF
	}
	s.arrived = min(len(s.data), s.arrived+s.step, s.taken+wire.LargeBuffer)
	return nil
}

// framed is what two parsers must agree on.
type framed struct {
	Start, Body, Rest string
}

func readBody(t require.TestingT, src *memorySource, f framing, m *exchange.Message) (string, error) {
	var content []byte
	for b := newBody(src, f, m); ; {
		ready, fills := b.Ready(), src.fills
		piece, err := b.Next()
		require.False(t, ready && src.fills > fills, "Next waited although the body was ready")
		if content = append(content, piece...); errors.Is(err, io.EOF) {
			return string(content), nil
		} else if err != nil {
			return "", err
		}
	}
}

// ourRequest also returns the head that Sluice would send on.
func ourRequest(t require.TestingT, data []byte, step int) (framed, []byte, error) {
	src := &memorySource{data: data, step: step}
	r := &exchange.Request{Message: exchange.Message{Length: exchange.NoLength}}
	head, err := readHead(src)
	if err != nil {
		return framed{}, nil, err
	}
	h, err := parseRequest(r, head)
	if err != nil {
		return framed{}, nil, err
	}
	if err := r.Normalize(); err != nil {
		return framed{}, nil, err
	}
	body, err := readBody(t, src, h.framing, &r.Message)
	return framed{r.Method, body, string(data[src.taken:])}, appendRequest(nil, r, h.framing, "default"), err
}

func ourResponse(t require.TestingT, data []byte, method string, step int) (framed, error) {
	src := &memorySource{data: data, step: step}
	r := &exchange.Response{Message: exchange.Message{Length: exchange.NoLength}}
	head, err := readHead(src)
	if err != nil {
		return framed{}, err
	}
	h, err := parseResponse(r, head, method)
	if err != nil {
		return framed{}, err
	}
	body, err := readBody(t, src, h.framing, &r.Message)
	return framed{fmt.Sprint(r.Status), body, string(data[src.taken:])}, err
}

func reference(data []byte) *bufio.Reader {
	return bufio.NewReaderSize(bytes.NewReader(data), 2*wire.LargeBuffer)
}

// refusesMeaning reports an objection of net/http that is not about where a message ends.
func refusesMeaning(err error) bool {
	return err != nil && (strings.HasPrefix(err.Error(), "parse \"") || // the authority of an absolute target
		strings.HasPrefix(err.Error(), "bad trailer key") ||
		strings.Contains(err.Error(), "too much non-data"))
}

func requireSameFraming(t require.TestingT, ours framed, start string, body io.Reader, rest io.Reader) {
	content, err := io.ReadAll(body)
	if refusesMeaning(err) {
		return
	}
	require.NoError(t, err)
	unread, err := io.ReadAll(rest)
	require.NoError(t, err)
	require.Equal(t, framed{start, string(content), string(unread)}, ours)
}

// checkRequest reports whether Sluice accepts data. If it does, net/http must frame it the same way.
func checkRequest(t require.TestingT, data []byte, step int) bool {
	ours, forwarded, err := ourRequest(t, data, step)
	whole, _, wholeErr := ourRequest(t, data, len(data))
	require.Equal(t, wholeErr == nil, err == nil, "the verdict depends on how the bytes arrive")
	if err != nil {
		return false
	}
	require.Equal(t, whole, ours)

	rest := reference(data)
	if theirs, err := http.ReadRequest(rest); !refusesMeaning(err) {
		require.NoError(t, err)
		requireSameFraming(t, ours, theirs.Method, theirs.Body, rest)
	}
	rest = reference(forwarded)
	if sent, err := http.ReadRequest(rest); !refusesMeaning(err) {
		require.NoError(t, err)
		require.Zero(t, rest.Buffered(), "the forwarded head ends early")
		require.Contains(t, []int64{-1, int64(len(ours.Body))}, sent.ContentLength)
	}
	return true
}

func checkResponse(t require.TestingT, data []byte, method string, step int) bool {
	ours, err := ourResponse(t, data, method, step)
	whole, wholeErr := ourResponse(t, data, method, len(data))
	require.Equal(t, wholeErr == nil, err == nil, "the verdict depends on how the bytes arrive")
	if err != nil {
		return false
	}
	require.Equal(t, whole, ours)

	rest := reference(data)
	if theirs, err := http.ReadResponse(rest, &http.Request{Method: method}); !refusesMeaning(err) {
		require.NoError(t, err)
		defer theirs.Body.Close()
		requireSameFraming(t, ours, fmt.Sprint(theirs.StatusCode), theirs.Body, rest)
	}
	return true
}

// message draws one that is mostly well formed, with the flaws that make parsers disagree.
func message(t *rapid.T, startLines ...string) []byte {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "text") }
	rarely := func(usual string, odd ...string) string {
		if rapid.IntRange(0, 24).Draw(t, "flaw") == 13 {
			return pick(odd...)
		}
		return usual
	}
	var b strings.Builder
	line := func(text string) {
		b.WriteString(text + rarely("\r\n", "\n", "\r", "\r\r\n", "\r\n ", " \r\n", "\x00\r\n"))
	}
	field := func(name, value string) { line(name + rarely(": ", ":", " : ", ":\t", ":\v", ":\r\n ") + value) }
	content := rapid.StringOfN(rapid.RuneFrom([]rune("ab0\r\n")), 0, 40, -1)

	line(pick(startLines...))
	field("Host", "example.com")
	body := content.Draw(t, "body")
	size := fmt.Sprint(len(body))
	kind := rarely(pick("length", "chunked", "none"), "length chunked", "chunked length", "length length", "chunked chunked")
	for framing := range strings.FieldsSeq(kind) {
		switch framing {
		case "length":
			field(pick("Content-Length", "content-length"), rarely(size, "+"+size, "0"+size, "-1", size+", "+size, "0x1", "", "1 1"))
		case "chunked":
			field("Transfer-Encoding", rarely(pick("chunked", "Chunked"), "gzip, chunked", "chunked, identity", "identity", "chun\u212aed", ",chunked"))
		}
	}
	field(pick("Connection", "X-Other"), pick("close", "keep-alive", "Content-Length", "Transfer-Encoding, x-other"))
	line("")
	if strings.Contains(kind, "chunked") {
		for _, chunk := range rapid.SliceOfN(content, 0, 3).Draw(t, "chunks") {
			n := fmt.Sprintf("%x", len(chunk)+1)
			line(rarely(n, "0x"+n, " "+n, "+"+n, "000"+n, "1000000000000000"+n, "") + rarely(pick("", ";a=b"), " ;a", ";\"\n\"", "g"))
			line(chunk + ".")
		}
		line("0")
		if rapid.Bool().Draw(t, "trailer") {
			field(pick("Checksum", "Content-Length"), "1")
		}
		line("")
	} else {
		b.WriteString(body)
	}
	return []byte(b.String() + "GET /next HTTP/1.1\r\nHost: a\r\n\r\n")
}

// checkProperty also fails if nearly all messages, or nearly none, are accepted.
func checkProperty(t *testing.T, accepts func(t *rapid.T, step int) bool) {
	t.Helper()
	const checks = 3000
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", fmt.Sprint(checks)))
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		if accepts(t, rapid.IntRange(1, 50).Draw(t, "step")) {
			accepted++
		}
	})
	require.InDelta(t, checks/2, accepted, checks*0.42)
}

func TestAcceptedRequestsAreFramedAsByNetHTTP(t *testing.T) {
	checkProperty(t, func(t *rapid.T, step int) bool {
		return checkRequest(t, message(t, "POST / HTTP/1.1", "GET /a?b HTTP/1.1", "PUT http://x/y HTTP/1.1", "POST / HTTP/1.0", "HEAD / HTTP/1.1"), step)
	})
}

func TestAcceptedRepliesAreFramedAsByNetHTTP(t *testing.T) {
	checkProperty(t, func(t *rapid.T, step int) bool {
		data := message(t, "HTTP/1.1 200 OK", "HTTP/1.0 200 OK", "HTTP/1.1 204", "HTTP/1.1 304 Not Modified", "HTTP/1.1 103 ", "HTTP/1.1 500 x y")
		return checkResponse(t, data, rapid.SampledFrom([]string{"GET", "HEAD"}).Draw(t, "method"), step)
	})
}
