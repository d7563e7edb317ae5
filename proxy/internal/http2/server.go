package http2

import (
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	maxStreams = 128
	// maxWorkers leaves room for streams that have been reset, and whose work is still ending.
	maxWorkers = 2 * maxStreams
)

// ServerConn serves the streams of one client connection, each on a worker's goroutine.
type ServerConn struct {
	link

	server wire.Server
	peer   *exchange.Peer

	// The link's lock guards these.
	spare []*worker
	// resets is for streams that end without a reply.
	resets   allowance
	lastUsed time.Time
	evicted  bool
}

// NewServerConn prepares to serve conn, on which TLS, if any, has been set up.
func NewServerConn(server wire.Server, conn *wire.Conn, peer *exchange.Peer) *ServerConn {
	c := &ServerConn{server: server, peer: peer, resets: allowance{burst: 500, perSecond: 50}}
	c.init(c, conn, peer.Log, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams})
	return c
}

// Serve answers streams until the connection ends. The caller closes it.
func (c *ServerConn) Serve() {
	err := errPanicked
	defer func() { c.finish(err) }()
	err = c.read()
}

func (c *ServerConn) read() error {
	if err := c.fill(len(http2.ClientPreface), true); err != nil {
		return err
	}
	if string(c.conn.Take(len(http2.ClientPreface))) != http2.ClientPreface {
		return errProtocol
	}
	return c.readFrames()
}

// deliveryPatience is how long a slow client may take for the end of its last reply.
const deliveryPatience = time.Minute

func (c *ServerConn) finish(err error) {
	violated := isViolation(err)
	if violated {
		c.log.Debug("ending an HTTP/2 connection", "client", c.peer.IP, "error", err)
	}
	c.mu.Lock()
	orderly := c.stage == ended && !violated && !c.evicted
	c.cancelStreams()
	c.stop(err)
	c.mu.Unlock()
	if c.join(orderly); orderly || violated {
		c.conn.Resume()
		if orderly {
			c.conn.AwaitDelivery(deliveryPatience)
		}
		c.conn.Linger()
	}
}

// CloseIfIdle takes a step toward the end, which comes with that of the last stream. Any goroutine may call it.
func (c *ServerConn) CloseIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage == serving {
		c.warn()
	} else { // the client has had its time to answer
		c.goAway(http2.ErrCodeNo)
	}
}

// leavingPing is answered once the client has seen the warning, and so after its last stream.
func leavingPing() [8]byte { return [8]byte{'l', 'e', 'a', 'v', 'i', 'n', 'g'} }

func (c *ServerConn) warn() {
	c.stage = warned
	_ = c.framer.WriteGoAway(highestStreamID, http2.ErrCodeNo, nil)
	_ = c.framer.WritePing(false, leavingPing())
	c.flush()
}

func (c *ServerConn) goAway(code http2.ErrCode) {
	if c.stage < finishing {
		c.stage, c.finalID = finishing, c.lastID
	} else if code == http2.ErrCodeNo {
		return
	}
	_ = c.framer.WriteGoAway(c.finalID, code, nil)
	c.flush()
	c.endIfFinished()
}

func (c *ServerConn) timeouts() (head, idle time.Duration) { return c.server.Timeouts() }

func (c *ServerConn) onGoAway(*http2.GoAwayFrame) { c.goAway(http2.ErrCodeNo) }

func (c *ServerConn) onPingAck(data [8]byte) {
	if c.stage == warned && data == leavingPing() {
		c.goAway(http2.ErrCodeNo)
	}
}

// onWaste lets the open streams finish once the allowance is spent. The client has to pay for a new connection.
func (c *ServerConn) onWaste() {
	if !c.resets.spend(1) && c.stage < finishing {
		c.log.Debug("ending an HTTP/2 connection that resets too many streams", "client", c.peer.IP)
		c.goAway(http2.ErrCodeEnhanceYourCalm)
	}
}

func (c *ServerConn) onBroken(s *stream, err error) {
	cause := exchange.ErrClientGone
	if err == errMalformed { //nolint:errorlint // it is never wrapped
		cause = errBadRequest
	}
	s.fail(cause)
	s.in.discard()
	s.ex.Cancel(cause)
}

// InFlight returns the number of streams being served. Any goroutine may call it.
func (c *ServerConn) InFlight() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int64(c.working)
}

// Cancel gives up the streams of a connection that has been cut. Any goroutine may call it.
func (c *ServerConn) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelStreams()
}

func (c *ServerConn) cancelStreams() {
	for _, s := range c.open {
		c.onBroken(s, exchange.ErrClientGone)
	}
}

// worker returns one whose goroutine waits for a request. Reusing it saves growing a stack.
func (c *ServerConn) worker() *worker {
	c.working++
	if last := len(c.spare) - 1; last >= 0 {
		w := c.spare[last]
		c.spare[last], c.spare = nil, c.spare[:last]
		return w
	}
	w := &worker{conn: c}
	w.join(&c.link)
	c.spawn(w.work)
	return w
}

func (c *ServerConn) onRest() {
	for _, w := range c.spare {
		w.dismissed = true
		w.changed.Signal()
	}
	c.spare = nil
}
