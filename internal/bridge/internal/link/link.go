// Package link is a tunnel between two routers: streams over one connection, a
// pulse that tells whether the other end is there, and the relay of a connection.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"

	"github.com/sluice/sluice/internal/monotonic"
)

const (
	pulseEvery = time.Second
	// A link that is quiet gets no new streams, but keeps those it has, as the network may come back.
	quietAfter = 2500 * time.Millisecond
	deadAfter  = time.Minute
	watchEvery = 250 * time.Millisecond

	maxStreams = 16_384
	maxWindow  = 8 << 20
	// maxUnjudged bounds the streams whose request has not arrived. The other end waits to open more.
	maxUnjudged = 256
)

// errQuiet ends a request on a link from which nothing has been heard for too long.
var errQuiet = errors.New("the tunnel has fallen silent")

var errClosing = errors.New("the tunnel is being closed")

// Link is one tunnel. It works while Serve runs.
type Link struct {
	socket  net.Conn
	session *yamux.Session
	heard   atomic.Int64
	pulsed  atomic.Bool
	// alive ends with the session.
	alive context.Context //nolint:containedctx // spans the link, not a call
	end   context.CancelFunc

	mu sync.Mutex
	// lively ends when the link falls quiet, and is replaced when it is heard again.
	lively   context.Context //nolint:containedctx // as above
	hush     context.CancelFunc
	busy     int
	lastUsed time.Duration
	closing  bool
}

// listening notes when bytes arrive.
type listening struct {
	net.Conn

	heard *atomic.Int64
}

func (c listening) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(int64(monotonic.Now()))
	}
	return n, err
}

// New takes over a connection that has been greeted. Dialled tells its two ends apart.
func New(conn *tls.Conn, dialled bool, budget *Budget) *Link {
	l := &Link{socket: conn.NetConn(), lastUsed: monotonic.Now()}
	l.heard.Store(int64(monotonic.Now()))
	l.alive, l.end = context.WithCancel(context.Background())
	l.lively, l.hush = context.WithCancel(l.alive)

	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.ConnectionWriteTimeout = false, deadAfter
	config.MaxIncomingStreams, config.MaxStreamWindowSize = maxStreams, maxWindow
	config.LogOutput = io.Discard // its errors are returned too
	start := yamux.Server
	if dialled {
		start = yamux.Client
	}
	l.session, _ = start(listening{conn, &l.heard}, config, budget.span) // only a wrong config fails
	return l
}

// Serve hands each of the other end's streams to handle, on a goroutine of its own, until the link
// or ctx ends. It returns once they have, which may be later: a stream may hold what has arrived.
func (l *Link) Serve(ctx context.Context, handle func(*Stream, Request)) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer l.Close()
	tasks.Go(func() { l.watch(ctx) })
	tasks.Go(l.pulse)
	unjudged := make(chan struct{}, maxUnjudged)
	for {
		unjudged <- struct{}{} // the end of the session frees them all
		stream, err := l.session.AcceptStream()
		if err != nil {
			return
		}
		tasks.Go(func() {
			defer stream.Reset() //nolint:errcheck // it does nothing once both sides have finished
			_ = stream.SetReadDeadline(time.Now().Add(deadAfter))
			request, err := Read[Request](stream, SmallMessage)
			if <-unjudged; err == nil {
				_ = stream.SetReadDeadline(time.Time{})
				l.accept(stream, request, handle)
			}
		})
	}
}

func (l *Link) accept(stream *yamux.Stream, request Request, handle func(*Stream, Request)) {
	switch request.Kind {
	case pulseKind:
		if !l.pulsed.Swap(true) {
			_, _ = io.Copy(io.Discard, stream)
		}
	case barrierKind:
		(&Stream{Stream: stream}).Refuse(&Refusal{})
	default:
		s, err := l.adopt(stream, request.Kind)
		if err != nil {
			(&Stream{Stream: stream}).Refuse(Later("%v", err))
			return
		}
		defer s.Close()
		handle(s, request)
	}
}

// pulse needs no answer, so a link that is full in one direction is still heard in both.
func (l *Link) pulse() {
	stream, err := l.session.OpenStream(l.alive)
	if err == nil {
		err = Write(stream, Request{Kind: pulseKind})
	}
	for err == nil {
		select {
		case <-time.After(pulseEvery):
			_, err = stream.Write([]byte{0})
		case <-l.alive.Done():
			return
		}
	}
}

func (l *Link) watch(ctx context.Context) {
	defer l.Close()
	ticks := time.NewTicker(watchEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		case <-l.alive.Done():
			return
		}
		silence := monotonic.Now() - time.Duration(l.heard.Load())
		if silence > deadAfter {
			return
		}
		l.mu.Lock()
		if silence > quietAfter {
			l.hush()
		} else if l.lively.Err() != nil {
			l.lively, l.hush = context.WithCancel(l.alive)
		}
		l.mu.Unlock()
	}
}

// Lively returns a context that ends when the link falls quiet or ends.
func (l *Link) Lively() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lively
}

// Usable reports whether a new stream is likely to be answered.
func (l *Link) Usable() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.closing && l.lively.Err() == nil
}

// Done is closed once the link has ended.
func (l *Link) Done() <-chan struct{} { return l.alive.Done() }

// RemoteAddr returns where the other end is.
func (l *Link) RemoteAddr() string { return l.socket.RemoteAddr().String() }

// Close ends the link, and resets its streams.
func (l *Link) Close() {
	l.end()
	l.socket.Close() // first, so that nothing waits for a peer that does not read
	l.session.Close()
}

// Retire closes the link once it has had no stream for a while, and all that was sent
// has arrived. It returns when the link or ctx has ended.
func (l *Link) Retire(ctx context.Context, while time.Duration) {
	for !l.beginClosing(while) {
		select {
		case <-time.After(watchEvery / 5):
		case <-ctx.Done():
			return
		case <-l.alive.Done():
			return
		}
	}
	defer l.Close()
	defer context.AfterFunc(ctx, l.Close)()
	// Frames leave in order, so any answer to this stream comes after the others have arrived.
	if stream, err := l.session.OpenStream(ctx); err == nil && Write(stream, Request{Kind: barrierKind}) == nil {
		_, _ = Read[Reply](stream, SmallMessage)
	}
}

func (l *Link) beginClosing(unused time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = l.closing || l.busy == 0 && monotonic.Now()-l.lastUsed >= unused
	return l.closing
}

// Open returns a stream once the other end has accepted the request. Its error is a [*Refusal].
func (l *Link) Open(ctx context.Context, request Request) (*Stream, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.Lively(), func() { cancel(errQuiet) })()
	raw, err := l.session.OpenStream(ctx)
	if err != nil {
		return nil, Later("the tunnel takes no stream: %v", err)
	}
	stream, err := l.adopt(raw, request.Kind)
	if err != nil {
		_ = raw.Reset()
		return nil, Later("%v", err)
	}
	// A deadline, unlike a reset, ends a write that waits behind a stalled connection.
	keep := context.AfterFunc(ctx, func() { _ = raw.SetDeadline(time.Unix(1, 0)) })
	var reply Reply
	if err = Write(stream, request); err == nil {
		reply, err = Read[Reply](stream, SmallMessage)
	}
	switch {
	case !keep():
		reply.Refusal = Later("no answer came through the tunnel: %v", context.Cause(ctx))
	case err != nil:
		reply.Refusal = Later("no answer came through the tunnel: %v", err)
	case reply.Refusal == nil:
		return stream, nil
	}
	go stream.Close() // ends with the link, at the latest
	return nil, reply.Refusal
}

// adopt counts a stream as a reason to stay open, unless it would last for ever.
func (l *Link) adopt(raw *yamux.Stream, kind Kind) (*Stream, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return nil, errClosing
	} else if kind == Control {
		return &Stream{Stream: raw, alive: l.alive, release: func() {}}, nil
	}
	l.busy++
	return &Stream{Stream: raw, alive: l.alive, release: sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.busy, l.lastUsed = l.busy-1, monotonic.Now()
	})}, nil
}
