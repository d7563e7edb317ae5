package http2

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var (
	errBadStatus      = errors.New("the reply's status is not one that HTTP/2 allows")
	errTooManyInterim = errors.New("it sent more than 128 interim replies")
)

// clientStream is one request to an upstream, and the body of its reply.
type clientStream struct {
	client *Client
	conn   *http.ClientConn
	reused bool
	ex     *exchange.Exchange

	cancel   context.CancelFunc
	upload   *upload
	response *http.Response
	body     bodyReader

	// net/http calls the trace from goroutines that may outlive the round trip.
	mu       sync.Mutex
	returned bool
	waiting  watchdog
	started  atomic.Bool
	// interim queues 1xx replies for a goroutine of their own, because the trace
	// runs on the loop that reads for every stream of the connection.
	interim   chan *interimReply
	interims  int
	informing sync.WaitGroup
}

type interimReply struct {
	status int
	exchange.Message
}

func (s *clientStream) roundTrip() error {
	ex, timeouts := s.ex, s.ex.Timeouts // a copy, as the trace may be called after the exchange has ended
	ctx, cancel := context.WithCancel(ex.Context())
	s.cancel = cancel
	s.waiting.progress, s.waiting.abort = &ex.Progress, cancel
	request := s.request().WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(string, []string) { s.started.Store(true) },
		WroteRequest:     func(httptrace.WroteRequestInfo) { s.await(timeouts.Response) },
		Got1xxResponse:   s.inform,
	}))
	s.await(timeouts.Idle)
	response, err := s.conn.RoundTrip(request) //nolint:bodyclose // closed by Release

	s.mu.Lock()
	s.returned = true
	s.mu.Unlock()
	if s.interim != nil {
		close(s.interim)
		s.informing.Wait()
	}
	s.response = response
	if s.waiting.disarm() {
		err = os.ErrDeadlineExceeded
	}
	if err == nil {
		err = s.readResponse()
	}
	if err != nil {
		return s.fail(err)
	}
	ex.Hold(s)
	return nil
}

func (s *clientStream) await(timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.returned {
		s.waiting.arm(timeout)
	}
}

func (s *clientStream) inform(status int, fields textproto.MIMEHeader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.returned {
		return context.Canceled
	}
	if status == http.StatusSwitchingProtocols || status < 100 {
		return errBadStatus
	}
	if s.interims++; s.interims > wire.MaxInterim {
		return errTooManyInterim
	}
	reply := &interimReply{status: status}
	if err := importHead(&reply.Message, http.Header(fields), nil); err != nil {
		return err
	}
	if s.interim == nil {
		s.interim = make(chan *interimReply, wire.MaxInterim)
		s.informing.Go(func() {
			defer wire.Contain(s.ex.Peer.Log, func() { s.ex.Cancel(wire.ErrPanic) })
			for reply := range s.interim {
				if err := s.ex.Client.Inform(reply.status, &reply.Header); err != nil {
					s.ex.Cancel(err)
				}
			}
		})
	}
	s.interim <- reply
	return nil
}

func (s *clientStream) request() *http.Request {
	r := &s.ex.Request
	host := cmp.Or(string(r.Host), s.client.host)
	request := &http.Request{
		Method: r.Method,
		Host:   host,
		// Opaque is sent as it is, where Path would be escaped anew.
		URL:    &url.URL{Scheme: s.client.scheme, Host: host, Opaque: "//" + host + string(r.Target)},
		Header: make(http.Header, len(r.Header.Fields)),
	}
	if string(r.Target) == "*" {
		request.URL.Opaque = "*"
	}
	exportFields(request.Header, &r.Header, "")
	suppress(request.Header, "User-Agent")
	if r.AcceptsTrailers {
		request.Header.Set("Te", "trailers")
	}
	if r.Body != nil {
		s.upload = &upload{ex: s.ex, trailer: http.Header{}}
		request.Body, request.ContentLength, request.Trailer = s.upload, r.Length, s.upload.trailer
	}
	return request
}

func (s *clientStream) readResponse() error {
	src, response := s.response, &s.ex.Response
	if response.Status = src.StatusCode; response.Status < 200 || response.Status > 999 {
		return errBadStatus
	}
	if err := importHead(&response.Message, src.Header, src.Trailer); err != nil {
		return err
	}
	_, declared := src.Header["Content-Length"]
	if declared {
		response.Length = src.ContentLength
	}
	// net/http reports a length of zero for a reply that ended with its head.
	if !exchange.HasContent(s.ex.Request.Method, response.Status) || src.ContentLength == 0 && !declared {
		return nil
	}
	if len(src.Trailer) > 0 || s.ex.Request.AcceptsTrailers {
		response.Length = exchange.NoLength // HTTP/1.1 carries trailers only on a body without one
	}
	s.body.open(src.Body, s.ex, func() {
		s.cancel()
		go src.Body.Close() // net/http ignores the context while it waits for the upload
	})
	if err := s.ex.OnCancel(s); err != nil {
		return err
	}
	// With a declared length of zero, only reading shows whether the head ended the stream.
	if src.ContentLength == 0 {
		if err := exchange.Discard(s, 1); err != nil || len(response.Trailer.Fields) == 0 {
			return err
		}
		response.Length = exchange.NoLength
	}
	response.Body = s
	return nil
}

// Abort implements [exchange.Aborter].
func (s *clientStream) Abort() { s.body.watchdog.abort() }

// Ready implements [exchange.Body].
func (s *clientStream) Ready() bool { return s.body.Ready() }

// Next implements [exchange.Body].
func (s *clientStream) Next() ([]byte, error) {
	piece, err := s.body.read()
	if err == io.EOF { //nolint:errorlint // the contract of a reader
		err = cmp.Or(s.body.end(&s.ex.Response.Message, s.response.Trailer), err)
	}
	return piece, err
}

// fail ends an attempt that brought no reply, and says who is to blame.
func (s *clientStream) fail(err error) error {
	waitedForClient := s.upload != nil && s.upload.waiting()
	s.end(wire.RetryGrace)
	s.ex.Response.Reset()
	if cause := s.ex.Err(); cause != nil {
		return cause
	}
	if s.upload != nil && s.upload.err != nil && !errors.Is(s.upload.err, exchange.ErrUploadStopped) {
		return s.upload.err
	}
	if wire.IsTimeout(err) {
		if waitedForClient {
			return exchange.ErrUploadStalled
		}
		s.client.retire(s.conn) // it may be dead without having said so
		return &wire.UpstreamError{Stage: wire.Unanswered, Err: err}
	}
	streamErr, reset := errors.AsType[http2.StreamError](err)
	switch {
	case !s.started.Load(), reset && streamErr.Code == http2.ErrCodeRefusedStream, isBeyondGoAway(err):
		// RFC 9113 §8.7
		return &wire.UpstreamError{Stage: wire.NotTaken, Stale: true, Err: err}
	case s.response != nil, reset && streamErr.Code == http2.ErrCodeProtocol:
		return &wire.UpstreamError{Stage: wire.Garbled, Err: err}
	}
	return &wire.UpstreamError{Stage: wire.Unanswered, Stale: s.reused && !reset, Err: err}
}

// isBeyondGoAway recognises an error that net/http does not export. A test holds it to the real one.
func isBeyondGoAway(err error) bool {
	return strings.HasSuffix(err.Error(), "graceful shutdown GOAWAY")
}

// Release implements [exchange.Resource].
func (s *clientStream) Release() { s.end(0) }

func (s *clientStream) end(grace time.Duration) {
	_ = s.ex.OnCancel(nil)
	if !s.body.ended {
		s.cancel()
	}
	if s.upload != nil {
		s.upload.join(grace)
	}
	if s.response != nil {
		s.response.Body.Close()
	}
	s.cancel()
	s.body.recycle()
	s.client.streamEnded()
}
