package http2

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// stalledWrite ends a connection whose peer has stopped reading altogether.
const stalledWrite = time.Minute

// How much may await the writer before a frame of data waits, before a head does, and before the peer is given up.
const (
	roomForData  = wire.LargeBuffer - maxFrameSize - 512
	roomForHeads = wire.LargeBuffer
	maxUnread    = 512 << 10
)

// output gathers the frames of all streams, so that many go in one write.
type output struct {
	pending []byte
	encoder *hpack.Encoder
	// recent holds the text of the last head's fields, by their places. The next is much like it, and so allocates little.
	recent []hpack.HeaderField

	// window is the connection's, and streamWindow that which a new stream has.
	window, streamWindow int64
	maxStreams           int
	turns, headsWait     []*stream
	// lastTurn is when a stream that had to wait last went on.
	lastTurn time.Duration
	// batches counts the writes that have begun.
	batches uint64

	// due wakes the writer, if it is running, once flushing is set.
	due               sync.Cond
	running, flushing bool
	failed, stopped   bool
}

func (o *output) init(mu *sync.Mutex) {
	o.encoder, o.due.L = hpack.NewEncoder(o), mu
	o.window, o.streamWindow = defaultWindow, defaultWindow
	o.maxStreams = 100 // until the peer says; RFC 9113 §6.5.2 advises no less
}

// Write takes what the framer and the encoder make.
func (o *output) Write(p []byte) (int, error) {
	o.pending = append(o.buffer(), p...)
	return len(p), nil
}

func (o *output) buffer() []byte {
	if o.pending == nil {
		return wire.GetBuffer(wire.LargeBuffer)
	}
	return o.pending
}

func (o *output) hasRoom() bool { return o.window > 0 && len(o.pending) <= roomForData }

func (o *output) nextTurn() {
	if len(o.turns) > 0 && o.hasRoom() {
		o.turns[0].changed.Broadcast()
	}
}

// wake tells those who wait that the buffer is empty.
func (o *output) wake() {
	o.nextTurn()
	for _, s := range o.headsWait {
		s.changed.Broadcast()
	}
}

// addFrame does without the framer, which would copy the payload twice and keep a buffer of its size.
func (o *output) addFrame(kind http2.FrameType, flags http2.Flags, id uint32, payload []byte) {
	o.pending = append(appendFrameHeader(o.buffer(), len(payload), kind, flags, id), payload...)
}

func appendFrameHeader(b []byte, length int, kind http2.FrameType, flags http2.Flags, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(b, byte(length>>16), byte(length>>8), byte(length), byte(kind), byte(flags)), id)
}

// beginHeaders returns where the block's frame starts, for endHeaders.
func (o *output) beginHeaders(id uint32) (start int) {
	o.addFrame(http2.FrameHeaders, 0, id, nil)
	return len(o.pending) - frameHeaderSize
}

func (o *output) endHeaders(start int, id uint32, last bool) {
	kind, flags, block := http2.FrameHeaders, http2.Flags(0), o.pending[start+frameHeaderSize:]
	if last {
		flags = http2.FlagHeadersEndStream
	}
	if len(block) <= maxFrameSize {
		appendFrameHeader(o.pending[:start], len(block), kind, flags|http2.FlagHeadersEndHeaders, id)
		return
	}
	block, o.pending = slices.Clone(block), o.pending[:start]
	for ; len(block) > maxFrameSize; kind, flags, block = http2.FrameContinuation, 0, block[maxFrameSize:] {
		o.addFrame(kind, flags, id, block[:maxFrameSize])
	}
	o.addFrame(kind, http2.FlagContinuationEndHeaders, id, block)
}

// The bounds of [output.recent].
const (
	trailerPlace   = 24
	maxRecent      = trailerPlace + 4
	maxRecentField = 128
)

func (o *output) addFields(place int, header *exchange.Header) {
	for i := range header.Fields {
		o.addField(place+i, header.Fields[i].Name, header.Fields[i].Value)
	}
}

func (o *output) addLength(place int, length int64) {
	if length != exchange.NoLength {
		o.addField(place, []byte("content-length"), strconv.AppendInt(make([]byte, 0, 20), length, 10))
	}
}

func (o *output) addField(place int, name, value []byte) {
	f := &hpack.HeaderField{}
	if place < maxRecent && len(name)+len(value) <= maxRecentField {
		for len(o.recent) <= place {
			o.recent = append(o.recent, hpack.HeaderField{})
		}
		f = &o.recent[place]
	}
	if !exchange.EqualFold(name, f.Name) {
		// In the table, a secret could be guessed through the size of another party's heads (RFC 7541 §7.1).
		f.Name = strings.ToLower(string(name))
		f.Sensitive = f.Name == "set-cookie" || f.Name == "cookie" || f.Name == "authorization"
	}
	if string(value) != f.Value {
		f.Value = string(value)
	}
	_ = o.encoder.WriteField(*f)
}

// flush has the pending frames written soon.
func (c *link) flush() {
	o := &c.out
	if o.flushing || o.stopped || len(o.pending) == 0 {
		return
	}
	if o.flushing = true; o.running {
		o.due.Signal()
	} else {
		o.running = true
		c.spawn(c.write)
	}
}

// write is the one goroutine that writes to the peer.
func (c *link) write() {
	o := &c.out
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		for !o.flushing && c.restTimer != nil {
			o.due.Wait()
		}
		if !o.flushing {
			o.running = false
			return
		}
		if c.working > 0 && len(o.pending) < maxFrameSize {
			// Streams that are ready to run go first, and their frames share this write.
			c.mu.Unlock()
			runtime.Gosched()
			c.mu.Lock()
		}
		c.writePending()
	}
}

func (c *link) writePending() {
	o := &c.out
	batch := o.pending
	o.pending, o.flushing = nil, false
	o.batches++
	o.wake()
	failed := o.failed
	c.mu.Unlock()
	if !failed && c.send(batch) != nil {
		// The reader ends the streams. First it takes what a peer sent before hanging up, such as replies and GOAWAY.
		failed = true
		time.AfterFunc(farewellWait, c.conn.Abort)
	}
	wire.PutBuffer(batch)
	c.mu.Lock()
	o.failed = failed
}

func (c *link) send(batch []byte) (err error) {
	defer wire.Contain(c.log, func() { err = wire.ErrPanic })
	return c.conn.Send(batch)
}
