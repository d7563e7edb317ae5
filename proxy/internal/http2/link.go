// Package http2 is Sluice's HTTP/2 server and client (RFC 9113), on the framer and the
// header compression of golang.org/x/net. Both are a [link] whose streams carry exchanges.
package http2

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	// restAfter is how long a connection without new streams keeps its goroutines.
	restAfter = time.Second
	// farewellWait is how long a peer has to take the last frames, unless they hold replies, and the reader to take the peer's.
	farewellWait     = time.Second
	connectionWindow = 16 << 20
	maxDropped       = 512

	// The protocol's defaults and limits, which Sluice keeps (RFC 9113 §6.5.2).
	defaultWindow   = 65535
	maxFrameSize    = 16384
	headerTableSize = 4096
	frameHeaderSize = 9
	fieldOverhead   = 32
	maxWindow       = math.MaxInt32
	highestStreamID = math.MaxInt32
)

// link is what the two ends of a connection do alike.
//
// One goroutine reads, and never waits for anything else. Streams add
// their frames to a shared buffer, which one more goroutine writes out.
type link struct {
	side side
	conn *wire.Conn
	log  *slog.Logger
	// used is touched when the last stream ends, which starts the idle timeout.
	used       exchange.Progress
	goroutines sync.WaitGroup

	// mu guards all that follows, and the streams. A server's is taken before an exchange's, and that before a client's.
	mu     sync.Mutex
	framer *http2.Framer
	in     input
	out    output

	open   map[uint32]*stream
	lastID uint32
	// dropped holds the latest streams that Sluice has reset, whose frames may still be on their way (RFC 9113 §5.1).
	dropped []uint32
	// working counts the exchanges that use the connection, also after their streams have closed.
	working int
	// restTimer is nil unless there are goroutines to end.
	restTimer *time.Timer
	restID    uint32 // lastID when the timer last rang

	stage stage
	// finalID is the last stream that a server takes.
	finalID uint32
}

// side is what a server and a client do differently. But for timeouts, the link's lock is held.
type side interface {
	timeouts() (head, idle time.Duration)
	// onHead takes a header block that is not an open stream's trailer.
	onHead(headerBlock) error
	// onBroken ends a stream that the peer has reset, or that Sluice has for the peer's fault.
	onBroken(*stream, error)
	// onWaste is told of each of those, and of streams that were refused.
	onWaste()
	onGoAway(*http2.GoAwayFrame)
	onPingAck([8]byte)
	// goAway takes no more streams.
	goAway(http2.ErrCode)
	// onRest lets go of what is kept for the next stream.
	onRest()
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

// init queues the first frames. Writes to the buffer cannot fail, here or anywhere.
func (c *link) init(s side, conn *wire.Conn, log *slog.Logger, settings ...http2.Setting) {
	c.side, c.conn, c.log, c.open, c.finalID = s, conn, log, map[uint32]*stream{}, highestStreamID
	c.framer = http2.NewFramer(&c.out, bufferedReader{conn})
	c.in.init()
	c.out.init(&c.mu)
	conn.LimitWrites(wire.Limit{Wait: stalledWrite})
	_ = c.framer.WriteSettings(append(settings, http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: exchange.MaxHeadSize + fieldOverhead*exchange.MaxFields})...)
	_ = c.framer.WriteWindowUpdate(0, connectionWindow-defaultWindow)
}

var errPanicked error = http2.ConnectionError(http2.ErrCodeInternal)

func isViolation(err error) bool {
	_, violated := errors.AsType[http2.ConnectionError](err)
	return violated
}

// stop is called once reading has ended with err, and the streams have been told.
func (c *link) stop(err error) {
	if violation, ok := errors.AsType[http2.ConnectionError](err); ok {
		c.side.goAway(http2.ErrCode(violation))
	}
	c.stage = ended
	c.flush()
	c.out.stopped = true
	c.dismiss()
}

// join waits for every goroutine, without the lock. Unless it is patient, the writer has only a moment.
func (c *link) join(patient bool) {
	if !patient {
		defer time.AfterFunc(farewellWait, c.conn.Abort).Stop()
	}
	c.goroutines.Wait()
}

// leave is called when an exchange no longer uses the connection.
func (c *link) leave() {
	if c.working--; c.working == 0 {
		c.used.Touch()
		c.endIfFinished()
	}
}

func (c *link) endIfFinished() {
	if c.stage == finishing && c.working == 0 {
		c.stage = ended
		c.conn.Interrupt()
	}
}

func (c *link) reset(id uint32, code http2.ErrCode) {
	if len(c.dropped) == maxDropped {
		c.dropped = slices.Delete(c.dropped, 0, maxDropped/4)
	}
	c.dropped = append(c.dropped, id)
	_ = c.framer.WriteRSTStream(id, code)
}

func (c *link) spawn(work func()) {
	c.goroutines.Go(work)
	if c.restTimer == nil {
		c.restTimer = time.AfterFunc(restAfter, c.rest)
	}
}

// rest ends the goroutines that have nothing to do, if no stream has opened for a while.
func (c *link) rest() {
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
func (c *link) dismiss() {
	if c.restTimer != nil {
		c.restTimer.Stop()
		c.restTimer = nil
	}
	c.side.onRest()
	c.out.due.Signal()
}
