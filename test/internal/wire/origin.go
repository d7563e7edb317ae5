package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// Origin is a server that hands each request to the test. It speaks HTTP/1.1
// and HTTP/2 on every listener, so that a test sees which one the proxy chose.
type Origin struct {
	t        testing.TB
	requests chan *Stream
}

// NewOrigin serves the listeners until the test ends.
func NewOrigin(t testing.TB, listeners ...net.Listener) *Origin {
	o := &Origin{t: t, requests: make(chan *Stream, 256)}
	// Unlike the test's context, this one lasts until later cleanups have run.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	closeAtEnd := func(c io.Closer) {
		running.Go(func() {
			<-ctx.Done()
			_ = c.Close()
		})
	}
	for _, listener := range listeners {
		closeAtEnd(listener)
		running.Go(func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				closeAtEnd(conn)
				running.Go(func() { o.serve(ctx, newConn(t, conn)) })
			}
		})
	}
	return o
}

// Next waits for the head of the next request.
func (o *Origin) Next() *Stream {
	o.t.Helper()
	select {
	case s := <-o.requests:
		return s
	case <-time.After(Patience):
		require.FailNow(o.t, "no request reached the origin")
		return nil
	}
}

// Answer receives the whole of the next request, sends reply, and returns the request.
func (o *Origin) Answer(reply Message) Message {
	o.t.Helper()
	s := o.Next()
	request := s.Rest()
	s.Send(reply)
	return request
}

func (o *Origin) serve(ctx context.Context, conn *Conn) {
	const method = "PRI " // of the HTTP/2 preface
	if start, _ := conn.reader.Peek(len(method)); string(start) == method {
		_, _ = conn.reader.Discard(len(http2.ClientPreface)) // fails only where the next read does
		if c, err := newHTTP2Conn(conn, func(s *http2Stream) { o.deliver(ctx, conn, s) }); err == nil {
			c.run()
		}
		return
	}
	for {
		exchange := newHTTP1(conn, "")
		if !o.deliver(ctx, conn, exchange) {
			return
		}
		for _, e := range []*event{exchange.received, exchange.sent} {
			select {
			case <-e.done:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (o *Origin) deliver(ctx context.Context, conn *Conn, exchange codec) bool {
	head, err := exchange.readHead()
	if errors.Is(err, errMalformed) {
		o.t.Errorf("the origin received a %v", err)
	}
	if err != nil {
		return false
	}
	select {
	case o.requests <- &Stream{Got: head, Conn: conn, t: o.t, codec: exchange}:
		return true
	case <-ctx.Done():
		return false
	}
}
