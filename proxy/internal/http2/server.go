package http2

import (
	"errors"
	"math"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	maxStreams = 128
	// maxWorkers leaves room for streams that have been reset, and whose work is still ending.
	maxWorkers = 2 * maxStreams
	// restAfter is how long a connection without new streams keeps its goroutines.
	restAfter = time.Second
	// farewellWait is how long a client that broke the protocol has to take the GOAWAY.
	farewellWait = time.Second

	// The protocol's defaults, which Sluice keeps (RFC 9113 §6.5.2).
	defaultWindow    = 65535
	maxFrameSize     = 16384
	headerTableSize  = 4096
	frameHeaderSize  = 9
	maxWindow        = math.MaxInt32
	highestStreamID  = math.MaxInt32
	connectionWindow = 16 << 20
)

// ServerConn serves the streams of one client connection.
//
// Serve's goroutine reads and never waits for anything else. Each stream has a worker,
// which adds its frames to a shared buffer, and one more goroutine writes that out.
type ServerConn struct {
	server wire.Server
	conn   *wire.Conn
	peer   *exchange.Peer
	// used is touched when the last stream ends, which starts the idle timeout.
	used       exchange.Progress
	goroutines sync.WaitGroup

	// mu guards all that follows, and the streams.
	mu     sync.Mutex
	framer *http2.Framer
	in     input
	out    output

	open   map[uint32]*stream
	lastID uint32
	// dropped holds the latest streams that Sluice has reset, whose frames may still be on their way (RFC 9113 §5.1).
	dropped []uint32
	// working counts the workers that have a request, and spare holds the others.
	working int
	spare   []*stream
	// restTimer is nil unless there are goroutines to end.
	restTimer *time.Timer
	restID    uint32 // lastID when the timer was set

	stage stage
	// finalID is the last stream that is served, from the stage finishing on.
	finalID uint32
	evicted bool
	// lastUsed is when used was touched for a stream.
	lastUsed time.Time
}

// stage is how far a connection is from its end.
type stage uint8

const (
	serving stage = iota
	// warned has sent a GOAWAY that still takes the streams which are on their way (RFC 9113 §6.8).
	warned
	finishing
	ended
)

// NewServerConn prepares to serve conn, on which TLS, if any, has been set up.
func NewServerConn(server wire.Server, conn *wire.Conn, peer *exchange.Peer) *ServerConn {
	c := &ServerConn{server: server, conn: conn, peer: peer, open: map[uint32]*stream{}}
	c.framer = http2.NewFramer(&c.out, bufferedReader{conn})
	c.framer.SetMaxReadFrameSize(maxFrameSize)
	c.in.init()
	c.out.init(&c.mu)
	// Writes to the buffer cannot fail, here or anywhere.
	_ = c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: exchange.MaxHeadSize + 32*exchange.MaxFields},
	)
	_ = c.framer.WriteWindowUpdate(0, connectionWindow-defaultWindow)
	return c
}

// Serve answers streams until the connection ends. The caller closes it.
func (c *ServerConn) Serve() {
	err := errPanicked
	defer func() { c.finish(err) }()
	c.conn.LimitWrites(wire.Limit{Wait: stalledWrite})
	err = c.readFrames()
}

var errPanicked error = http2.ConnectionError(http2.ErrCodeInternal)

// finish ends what is left of the streams, and waits for every goroutine.
func (c *ServerConn) finish(err error) {
	violation, violated := errors.AsType[http2.ConnectionError](err)
	c.mu.Lock()
	if violated {
		c.peer.Log.Debug("ending an HTTP/2 connection", "client", c.peer.IP, "error", err)
		c.goAway(http2.ErrCode(violation))
	}
	orderly := c.stage == ended && !violated && !c.evicted
	c.stage = ended
	c.cancelStreams()
	c.flush()
	c.dismiss()
	c.mu.Unlock()

	if !orderly {
		defer time.AfterFunc(farewellWait, c.conn.Abort).Stop()
	}
	c.goroutines.Wait()
	wire.PutBuffer(c.out.pending)
	if orderly || violated {
		c.conn.Resume()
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

// goAway takes no more streams.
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

func (c *ServerConn) endIfFinished() {
	if c.stage == finishing && c.working == 0 {
		c.stage = ended
		c.conn.Interrupt()
	}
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
		s.abort(exchange.ErrClientGone)
	}
}

// worker returns a stream whose goroutine waits for a request. Reusing one saves growing its stack.
func (c *ServerConn) worker() *stream {
	c.working++
	if last := len(c.spare) - 1; last >= 0 {
		s := c.spare[last]
		c.spare[last], c.spare = nil, c.spare[:last]
		return s
	}
	s := &stream{conn: c}
	s.changed.L = &c.mu
	c.spawn(s.work)
	return s
}

func (c *ServerConn) spawn(work func()) {
	c.goroutines.Go(work)
	if c.restTimer == nil {
		c.restTimer = time.AfterFunc(restAfter, c.rest)
	}
}

// rest ends the goroutines that have nothing to do, if no stream has opened for a while.
func (c *ServerConn) rest() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.restTimer == nil:
	case c.restID == c.lastID:
		c.dismiss()
	default:
		c.restID = c.lastID
		c.restTimer.Reset(restAfter)
	}
}

// dismiss leaves restTimer nil, which tells a goroutine that finds no work to end.
func (c *ServerConn) dismiss() {
	if c.restTimer != nil {
		c.restTimer.Stop()
		c.restTimer = nil
	}
	for _, s := range c.spare {
		s.dismissed = true
		s.changed.Signal()
	}
	c.spare = nil
	c.out.due.Signal()
}
