package http2

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	// replyWindow bounds what is held for a client that reads more slowly than its upstream sends.
	replyWindow = 256 << 10
	// maxCalls spreads an endpoint's streams over connections, whatever it would allow.
	maxCalls = 1000
	// maxDoubt is how long a connection that answers no call is given new ones.
	maxDoubt = 5 * time.Second
	// maxInterimSize bounds a call's 1xx heads together, as they wait for a client that may be slow.
	maxInterimSize = 2 * exchange.MaxHeadSize
)

// errUnprocessed ends a stream that the upstream says it has not taken, or that never left (RFC 9113 §8.7).
var errUnprocessed = errors.New("the upstream has not taken the stream")

// clientConn is a connection to an upstream.
type clientConn struct {
	link

	client *Client
	spare  []*call
	// refusing says that the upstream has sent GOAWAY.
	refusing bool
	// doubted is when a call first went without a reply, or zero if any has had one since.
	doubted time.Duration
}

func newClientConn(client *Client, conn *wire.Conn, log *slog.Logger) *clientConn {
	c := &clientConn{client: client}
	_, _ = c.out.Write([]byte(http2.ClientPreface))
	c.init(c, conn, log, http2.Setting{ID: http2.SettingEnablePush}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: replyWindow})
	return c
}

func (c *clientConn) run() {
	defer c.conn.Close()
	defer wire.Recover(c.log)
	err := errPanicked
	defer func() { c.finish(err) }()
	err = c.readFrames()
}

func (c *clientConn) finish(err error) {
	c.mu.Lock()
	for _, s := range c.open {
		if s.batch == c.out.batches {
			s.fail(errUnprocessed)
		} else {
			s.fail(fmt.Errorf("the connection has ended: %w", err)) // wrapped, as io.EOF would end a body cleanly
		}
	}
	// What has not left must not, as it may now be sent elsewhere.
	c.out.pending = c.out.pending[:0]
	c.out.wake()
	c.stop(err)
	c.mu.Unlock()
	c.join(false)
}

// reserve returns nil unless there is room. With last, the connection ends after the call.
func (c *clientConn) reserve(ex *exchange.Exchange, last bool) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != serving || c.working >= min(c.out.maxStreams, maxCalls) {
		return nil
	}
	if c.working++; last || c.lastID > highestStreamID-4*maxCalls {
		c.goAway(http2.ErrCodeNo)
	}
	var s *call
	if n := len(c.spare) - 1; n >= 0 {
		s, c.spare = c.spare[n], c.spare[:n]
	} else {
		s = &call{conn: c}
		s.join(&c.link)
	}
	s.ex, s.sending = ex, sending{reused: true}
	return s
}

// takesStream is asked just before one opens, as the upstream may have lowered its limit since the
// call was reserved. Once that is acknowledged, passing it is a protocol error (RFC 9113 §5.1.2).
func (c *clientConn) takesStream() bool {
	return c.stage != ended && !c.refusing && len(c.open) < c.out.maxStreams
}

// doubt is told of a call that got no reply, and retires a connection that may be dead without having
// said so. Clients that give up before the timeout would otherwise keep it in use. A ping
// would tell for sure, but gRPC servers hang up on those who send many.
func (c *clientConn) doubt(timedOut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := monotonic.Now()
	if c.doubted = cmp.Or(c.doubted, now); timedOut || now-c.doubted > maxDoubt {
		c.goAway(http2.ErrCodeNo)
	}
}

func (c *clientConn) goAway(code http2.ErrCode) {
	if code != http2.ErrCodeNo {
		_ = c.framer.WriteGoAway(0, code, nil)
	}
	c.stage = max(c.stage, finishing)
	c.endIfFinished()
}

func (c *clientConn) onGoAway(f *http2.GoAwayFrame) {
	c.refusing = true
	for id, s := range c.open {
		if id > f.LastStreamID {
			c.reset(id, http2.ErrCodeCancel)
			s.fail(errUnprocessed)
		}
	}
	c.goAway(http2.ErrCodeNo)
}

// timeouts is patient with a head, as each stream has its own limit.
func (*clientConn) timeouts() (head, idle time.Duration) { return stalledWrite, wire.UpstreamIdle }

func (*clientConn) onBroken(s *stream, err error) {
	if reset, ok := errors.AsType[resetError](err); ok && http2.ErrCode(reset) == http2.ErrCodeRefusedStream && !s.in.begun {
		err = errUnprocessed
	}
	s.fail(err)
}

func (*clientConn) onWaste()          {}
func (*clientConn) onPingAck([8]byte) {}

func (c *clientConn) onRest() {
	for _, s := range c.spare {
		s.stopTimer()
	}
	c.spare = nil
}

// replyState is what a client's reader needs to know of a call, and has learnt of its reply.
type replyState struct {
	method string
	// batch is the write that the request's head is in.
	batch    uint64
	interims interims
	length   int64
	headOnly bool
}

// interims are the 1xx replies that have not been passed on yet, of so many and so large in all.
type interims struct {
	waiting     []interim
	count, size int
}

// admit counts one more, and reports whether it is within the limits.
func (i *interims) admit(head *fieldReader) bool {
	i.count, i.size = i.count+1, i.size+head.size+fieldOverhead*len(head.header.Fields)
	return i.count <= wire.MaxInterim && i.size <= maxInterimSize
}

type interim struct {
	status int
	header exchange.Header
}

func (c *clientConn) onHead(b headerBlock) error {
	c.doubted = 0
	s := c.open[b.id]
	if s == nil {
		if c.isIdle(b.id) {
			return errProtocol
		}
		return c.decode(b.fragments, nil, true) // no flood: an upstream that stalled may answer thousands too late
	}
	if err := c.decode(b.fragments, &s.head, true); err != nil {
		return err
	}
	status, length, ok := c.in.fields.reply()
	declared := length
	if !exchange.HasContent(s.method, status) {
		declared = 0
	}
	switch {
	case !ok, b.endsStream && (status < http.StatusOK || declared > 0), status < http.StatusOK && !s.interims.admit(&c.in.fields):
		return c.refuse(b.id, http2.ErrCodeProtocol)
	case status < http.StatusOK:
		s.interims.waiting, s.head = append(s.interims.waiting, interim{status, s.head}), exchange.Header{}
	default:
		s.status, s.length, s.in = status, length, newInbound(declared, replyWindow, b.endsStream)
		s.headOnly = b.endsStream
		s.closeIfEnded()
	}
	s.changed.Broadcast()
	return nil
}

// reply returns the status and the declared length of a reply's head, and leaves its end-to-end fields.
func (r *fieldReader) reply() (status int, length int64, ok bool) {
	text := r.pseudo[pseudoStatus].value
	status, _ = strconv.Atoi(text)
	length, ok = declaredLength(r.header)
	valid := len(text) == 3 && status >= http.StatusContinue && status != http.StatusSwitchingProtocols
	return status, length, ok && valid && !r.malformed && !r.tooBig && r.header.DropHopByHop() == nil
}
