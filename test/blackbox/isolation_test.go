package blackbox

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/marked"
	"github.com/sluice/sluice/test/internal/wire"
)

// twist is what happens to an exchange. Most leave bytes behind in a buffer or a connection.
type twist int

const (
	noTwist twist = iota
	headRequest
	overlongReply // in HTTP/1.1, a second reply follows unasked
	overlongHead  // in HTTP/1.1, the reply to HEAD has a body
	earlyReply
	shortReply
	abortedUpload
	abortedDownload
	retriedAfterBreak
	retriedAfterStatus
	twists
)

// markedExchange follows from its number, so both ends know every byte that is due.
type markedExchange struct {
	number, up, down      int
	twist                 twist
	method, accept        string
	chunkedUp, chunkedOut bool
}

func newMarkedExchange(number int) markedExchange {
	random := rand.New(rand.NewPCG(uint64(number), 7))
	size := func() int { return 2 + random.IntN(1<<random.IntN(18)) }
	x := markedExchange{
		number: number, up: size(), down: size(), twist: twist(max(0, random.IntN(int(twists)+4)-4)), method: http.MethodPost,
		accept: []string{"identity", "identity", "identity", "gzip", "br", "zstd"}[random.IntN(6)], chunkedUp: random.IntN(2) == 0, chunkedOut: random.IntN(2) == 0,
	}
	switch x.twist {
	case headRequest, overlongHead:
		x.method, x.up, x.chunkedUp, x.chunkedOut = http.MethodHead, 0, false, false
	case overlongReply:
		// No proxy can tell a surplus from the next reply unless it arrives with the last, so it must fit one TLS record.
		x.down, x.chunkedOut = x.down%200, false
	case retriedAfterBreak, retriedAfterStatus:
		x.method, x.up = http.MethodPut, min(x.up, 64<<10)
	default:
	}
	return x
}

func (x markedExchange) marker(part string) string { return fmt.Sprintf("%s-of-%d", part, x.number) }

func (x markedExchange) target() string {
	return fmt.Sprintf("/%d/%s?%s", x.number, x.marker("path"), x.marker("query"))
}

// fields vary in number and length, so that a leftover is not simply overwritten.
func (x markedExchange) fields(part string) http.Header {
	fields := http.Header{}
	for i := range 1 + x.number%3 {
		fields.Set(fmt.Sprint("X-", x.marker(part), "-", i), strings.Repeat(x.marker(part), 1+x.number%5))
	}
	return fields
}

// trailers exist only where the body is chunked.
func (x markedExchange) trailers(part string, chunked bool) http.Header {
	if !chunked {
		return http.Header{}
	}
	return x.fields(part)
}

// markedFields leaves out those that hold nothing of an exchange, once it has made sure of that.
func markedFields(header http.Header) http.Header {
	rest := http.Header{}
	maps.Copy(rest, header)
	for name := range strings.FieldsSeq(`Accept-Encoding Connection Content-Encoding Content-Length Content-Type Date Proxy-Status Server Te
		User-Agent Vary X-Content-Type-Options X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Real-Ip`) {
		if !strings.Contains(strings.Join(rest[name], ""), "-of-") {
			delete(rest, name)
		}
	}
	return rest
}

// markedOrigin checks each request, and answers it with its twist.
type markedOrigin struct {
	t     *testing.T
	tried sync.Map // of numbers
}

func (o *markedOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[1]) // the target is compared below
	x, controller := newMarkedExchange(number), http.NewResponseController(w)
	assert.Equal(o.t, x.method+x.target(), r.Method+r.RequestURI)
	assert.Equal(o.t, x.fields("request"), markedFields(r.Header))
	if x.twist == earlyReply {
		assert.NoError(o.t, controller.EnableFullDuplex())
		if r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close")
		}
	} else {
		if err := marked.Expect(r.Body, marked.Body(x.marker("upload"), x.up)); err != nil {
			assert.NotErrorIs(o.t, err, marked.ErrCorrupt, "%+v", x)
			panic(http.ErrAbortHandler)
		}
		assert.Equal(o.t, x.trailers("request-trailer", x.chunkedUp), markedFields(r.Trailer), "%+v", x)
	}

	header, body := w.Header(), marked.Body(x.marker("download"), x.down)
	maps.Copy(header, x.fields("reply"))
	header.Set("Content-Type", "text/plain")
	if !x.chunkedOut {
		header.Set("Content-Length", strconv.Itoa(x.down))
	}
	for name := range x.trailers("reply-trailer", x.chunkedOut) {
		header.Add("Trailer", name)
	}
	switch _, again := o.tried.LoadOrStore(number, true); {
	case x.twist == retriedAfterBreak && !again:
		panic(http.ErrAbortHandler)
	case x.twist == retriedAfterStatus && !again:
		w.WriteHeader(http.StatusConflict)
	case x.twist == shortReply:
		_, _ = w.Write(body[:x.down/2])
		_ = controller.Flush()
		panic(http.ErrAbortHandler)
	case x.twist == overlongReply && r.ProtoMajor == 1:
		o.sendSurplus(w, x, body)
		return
	case x.twist == overlongHead && r.ProtoMajor == 1:
		o.sendSurplus(w, x, nil)
		return
	}
	_, _ = w.Write(body)
	maps.Copy(header, x.trailers("reply-trailer", x.chunkedOut))
}

// sendSurplus follows the reply with one that the next user of the connection would take for its own.
func (o *markedOrigin) sendSurplus(w http.ResponseWriter, x markedExchange, body []byte) {
	text := bytes.NewBufferString("HTTP/1.1 200 OK\r\n")
	_ = w.Header().Write(text) // a buffer takes everything
	fmt.Fprintf(text, "\r\n%sHTTP/1.1 200 OK\r\nX-Surplus: %s\r\nContent-Length: 0\r\n\r\n", body, x.marker("surplus"))
	conn, _, err := http.NewResponseController(w).Hijack()
	if !assert.NoError(o.t, err) {
		return
	}
	defer conn.Close()
	_, _ = text.WriteTo(conn)
	n, _ := conn.Read(make([]byte, 1))
	assert.Zero(o.t, n, "a connection was used again after a surplus")
}

func (x markedExchange) request(ctx context.Context, url, host string) *http.Request {
	upload := marked.Body(x.marker("upload"), x.up)
	var body io.Reader = bytes.NewReader(upload)
	if x.twist == abortedUpload {
		body = io.MultiReader(bytes.NewReader(upload[:x.up/2]), iotest.ErrReader(errors.New("the client gives up")))
	}
	r, _ := http.NewRequestWithContext(ctx, x.method, url+x.target(), body) // the URL is valid
	r.Host, r.Header, r.ContentLength = host, x.fields("request"), int64(x.up)
	r.Header.Set("Accept-Encoding", x.accept)
	if x.chunkedUp {
		r.ContentLength = -1
	}
	// The origin, on net/http, ends a whole HTTP/2 connection if trailers cross its early reply.
	if x.chunkedUp && x.twist != earlyReply {
		r.Trailer = x.fields("request-trailer")
	}
	return r
}

// run checks every byte that arrives. It returns the status, and an error if the exchange broke off.
func (x markedExchange) run(t *testing.T, conn *http.ClientConn, url, host string) (int, error) {
	ctx, cancel := context.WithTimeout(t.Context(), wire.Patience)
	defer cancel()
	reply, err := conn.RoundTrip(x.request(ctx, url, host))
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	var source io.Reader = reply.Body
	if x.twist == abortedDownload {
		source = io.MultiReader(io.LimitReader(source, int64(x.down/2)), iotest.ErrReader(errors.New("the client gives up")))
	}
	raw, err := io.ReadAll(source)
	if reply.StatusCode == http.StatusBadGateway {
		assert.Empty(t, markedFields(reply.Header))
		assert.Regexp(t, `^(502 [a-zA-Z:' ]+\n)?$`, string(raw))
		return reply.StatusCode, errors.New(string(raw))
	}
	assert.Equal(t, x.fields("reply"), markedFields(reply.Header), "%+v", x)
	got, want := decodeStart(reply.Header.Get("Content-Encoding"), raw), marked.Body(x.marker("download"), x.down)
	switch {
	case x.method == http.MethodHead:
		want = nil
	case err != nil:
		want = want[:min(len(got), len(want))]
	default:
		assert.Equal(t, x.trailers("reply-trailer", x.chunkedOut), markedFields(reply.Trailer), "%+v", x)
	}
	assert.NoError(t, marked.Compare(got, want), "%+v", x)
	return reply.StatusCode, err
}

// decodeStart returns as much as can be decoded of a body that may have broken off.
func decodeStart(encoding string, raw []byte) []byte {
	var decoder io.Reader = bytes.NewReader(raw)
	switch encoding {
	case "gzip":
		r, err := gzip.NewReader(decoder)
		if err != nil {
			return nil
		}
		decoder = r
	case "br":
		decoder = brotli.NewReader(decoder)
	case "zstd":
		r, _ := zstd.NewReader(decoder, zstd.WithDecoderConcurrency(1)) // the option is valid
		defer r.Close()
		decoder = r
	}
	decoded, _ := io.ReadAll(decoder)
	return decoded
}

func TestNoByteOfOneExchangeAppearsInAnother(t *testing.T) {
	t.Parallel()
	const connectionsPerPair, rounds, streams = 2, 12, 3
	origin := &markedOrigin{t: t}
	hostOf := func(upstream wire.Protocol) string { return fmt.Sprintf("upstream-%d.test", upstream) }
	var config []string
	for _, upstream := range harness.UpstreamProtocols() {
		config = append(config, harness.Site(hostOf(upstream), "compress {}", "retry { statuses = [409] }",
			harness.Serve(t, upstream, origin).HCL(), harness.Serve(t, upstream, origin).HCL()))
	}
	s := harness.Start(t, config...)

	var served sync.Map // of twists
	exchange := func(conn *http.ClientConn, url, host string, number int) (reusable bool) {
		x := newMarkedExchange(number)
		status, err := x.run(t, conn, url, host)
		switch {
		case err == nil && status == http.StatusOK:
			served.Store(x.twist, true)
		case x.twist < earlyReply:
			t.Errorf("%+v to %s: status %d, error %v", x, host, status, err)
		}
		return err == nil && x.twist != earlyReply
	}
	var clients sync.WaitGroup
	numbered := 0
	for _, client := range harness.ClientProtocols() {
		transport, scheme, width := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519},
		}}, "http", 1
		transport.Protocols.SetHTTP1(!client.HTTP2())
		transport.Protocols.SetHTTP2(client == wire.HTTP2TLS)
		transport.Protocols.SetUnencryptedHTTP2(client == wire.H2C)
		if client.TLS() {
			scheme = "https"
		}
		if client.HTTP2() {
			width = streams
		}
		// session runs the exchanges from next to end, until one costs it the connection.
		session := func(host string, next, end int) int {
			conn, err := transport.NewClientConn(t.Context(), scheme, s.Address(client))
			if !assert.NoError(t, err) {
				return end
			}
			defer conn.Close()
			url := scheme + "://" + s.Address(client)
			for ; next < end; next += width {
				var others sync.WaitGroup
				for i := 1; i < width; i++ {
					others.Go(func() { exchange(conn, url, host, next+i) })
				}
				reusable := exchange(conn, url, host, next)
				if others.Wait(); !reusable && !client.HTTP2() {
					return next + 1
				}
			}
			return end
		}
		for _, upstream := range harness.UpstreamProtocols() {
			for range connectionsPerPair {
				next, end := numbered, numbered+rounds*streams
				numbered = end
				clients.Go(func() {
					for next < end {
						next = session(hostOf(upstream), next, end)
					}
				})
			}
		}
	}
	clients.Wait()
	for twist := range twists {
		_, whole := served.Load(twist)
		assert.Equal(t, twist < shortReply || twist > abortedDownload, whole, "whether twist %d was ever served whole", twist)
	}
}
