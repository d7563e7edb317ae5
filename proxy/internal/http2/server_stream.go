package http2

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

var (
	errHostDiffers = exchange.BadRequest("Host differs from :authority")
	errBadMethod   = exchange.BadRequest("the method is not a token")
	errBadBody     = exchange.BadRequest("the request's body was cut short or does not have its declared length")
)

// serverStream is one request of a client. It is the exchange's client, and its request's body.
type serverStream struct {
	w  http.ResponseWriter
	r  *http.Request
	ex *exchange.Exchange

	body    bodyReader
	stopped atomic.Bool
	writing watchdog
}

// ServeHTTP implements [http.Handler].
func (c *ServerConn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.streams.Add(1)
	defer c.streams.Add(-1)
	s := &serverStream{w: w, r: r}
	s.ex = exchange.New(s, c.peer)
	if !s.serve(c) {
		panic(http.ErrAbortHandler) // the way to make net/http reset the stream
	}
}

// serve reports whether the reply ended cleanly.
func (s *serverStream) serve(c *ServerConn) bool {
	ex := s.ex
	defer wire.Recover(c.log)
	cancelled := make(chan struct{})
	stop := context.AfterFunc(s.r.Context(), func() {
		ex.Cancel(exchange.ErrClientGone)
		close(cancelled)
	})
	defer func() {
		if !stop() {
			<-cancelled
		}
		s.StopUpload()
		ex.Release()
		c.server.Finished(ex)
		ex.Recycle()
		s.body.recycle()
	}()
	s.writing = watchdog{progress: &ex.Progress, abort: func() {
		_ = http.NewResponseController(s.w).SetWriteDeadline(time.Unix(1, 0)) // HTTP/2 supports it
	}}
	if err := s.readRequest(); err != nil {
		ex.Fail(err)
	} else {
		ex.Run(c.server)
	}
	if ex.Failure == exchange.ErrClientGone {
		return false
	}
	if err := s.reply(); err != nil {
		ex.Record.Broken = cmp.Or(ex.Err(), err)
		return false
	}
	ex.Release()
	// net/http writes the end of the stream once the handler has returned.
	return http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(ex.Timeouts.Idle)) == nil
}

func (s *serverStream) readRequest() error {
	r, request := s.r, &s.ex.Request
	request.Method, request.Proto = r.Method, "HTTP/2.0"
	request.Target, request.Host = request.Header.KeepString(r.RequestURI), request.Header.KeepString(r.Host)
	request.AcceptsTrailers = r.Header.Get("Te") == "trailers"
	if !httpguts.ValidHeaderFieldName(r.Method) {
		request.Method = ""
		return errBadMethod
	}
	for _, host := range r.Header["Host"] {
		if !exchange.EqualFold(request.Host, host) { // RFC 9113 §8.3.1
			return errHostDiffers
		}
	}
	delete(r.Header, "Host")
	switch err := importHead(&request.Message, r.Header, r.Trailer); {
	case errors.Is(err, errTooManyFields):
		return exchange.Refuse(http.StatusRequestHeaderFieldsTooLarge, err.Error())
	case err != nil:
		return exchange.BadRequest(err.Error())
	}
	declared := r.Header["Content-Length"]
	if len(declared) > 1 || len(declared) == 1 && !declares(declared[0], r.ContentLength) {
		return errBadBody
	}
	// HTTP/1.1 carries trailers only on a body without a length.
	if len(declared) == 1 && len(r.Trailer) == 0 {
		request.Length = r.ContentLength
	}
	if r.ContentLength != 0 {
		s.body.open(r.Body, s.ex, s.StopUpload)
		request.Body = s
	}
	return nil
}

// declares catches what net/http reads as "no body": a length that is no number, or one with END_STREAM.
func declares(value string, length int64) bool {
	n, err := strconv.ParseUint(value, 10, 63)
	return err == nil && int64(n) == length
}

// Ready implements [exchange.Body].
func (s *serverStream) Ready() bool { return s.body.Ready() }

// Next implements [exchange.Body]. Its errors say what the client did wrong.
func (s *serverStream) Next() ([]byte, error) {
	piece, err := s.body.read()
	s.ex.Record.Received += int64(len(piece))
	switch {
	case err == nil:
		return piece, nil
	case errors.Is(err, io.EOF):
		if err := s.body.end(&s.ex.Request.Message, s.r.Trailer); err != nil {
			return nil, exchange.BadRequest(err.Error())
		}
		return piece, io.EOF
	case wire.IsTimeout(err):
		return nil, exchange.ErrUploadStalled
	case s.stopped.Load():
		return nil, exchange.ErrUploadStopped
	case s.r.Context().Err() != nil:
		return nil, exchange.ErrClientGone
	}
	return nil, errBadBody
}

// StopUpload implements [exchange.Client].
func (s *serverStream) StopUpload() {
	s.stopped.Store(true)
	s.r.Body.Close()
}

// Flush implements [exchange.Client].
func (s *serverStream) Flush() {
	if s.flush() != nil {
		s.StopUpload()
	}
}

// Inform implements [exchange.Client]. net/http sends a 100 by itself, when the body is first read.
func (s *serverStream) Inform(status int, header *exchange.Header) error {
	if status != http.StatusContinue {
		exportFields(s.w.Header(), header, "")
		s.w.WriteHeader(status)
		clear(s.w.Header())
	}
	return nil
}

func (s *serverStream) reply() error {
	response, header := &s.ex.Response, s.w.Header()
	exportFields(header, &response.Header, "")
	if response.Length != exchange.NoLength && exchange.HasLength(response.Status) {
		header.Set("Content-Length", strconv.FormatInt(response.Length, 10))
	}
	suppress(header, "Content-Type", "Content-Length", "Date")
	s.w.WriteHeader(response.Status)
	if response.Body == nil || !exchange.HasContent(s.ex.Request.Method, response.Status) {
		return nil // one frame, as gRPC's trailers-only reply must be
	}
	for {
		if !response.Body.Ready() {
			if err := s.flush(); err != nil {
				return err
			}
		}
		piece, err := response.Body.Next()
		if err != nil && err != io.EOF { //nolint:errorlint // the contract of a body
			_ = s.flush() // what did arrive goes out before the reset
			return err
		}
		if err := s.write(piece); err != nil {
			return err
		}
		if err != nil {
			exportFields(header, &response.Trailer, http.TrailerPrefix)
			return nil
		}
	}
}

func (s *serverStream) write(piece []byte) error {
	s.ex.Progress.Touch()
	s.writing.arm(s.ex.Timeouts.Idle)
	defer s.writing.disarm()
	n, err := s.w.Write(piece)
	s.ex.Record.Sent += int64(n)
	return err
}

func (s *serverStream) flush() error {
	s.writing.arm(s.ex.Timeouts.Idle)
	defer s.writing.disarm()
	return http.NewResponseController(s.w).Flush()
}
