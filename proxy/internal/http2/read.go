package http2

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	errProtocol     = http2.ConnectionError(http2.ErrCodeProtocol)
	errFlood        = http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
	errWindow       = http2.ConnectionError(http2.ErrCodeFlowControl)
	errFrameSize    = http2.ConnectionError(http2.ErrCodeFrameSize)
	errCompression  = http2.ConnectionError(http2.ErrCodeCompression)
	errStreamClosed = http2.ConnectionError(http2.ErrCodeStreamClosed)

	// smallIncrement is a window update that is not worth its frame.
	smallIncrement = 1024
)

// errMalformed ends a stream on which the peer has broken the protocol.
var errMalformed = errors.New("the message breaks the rules of HTTP/2, or a limit")

// resetError ends a stream that the peer has reset.
type resetError http2.ErrCode

func (e resetError) Error() string { return "the stream was reset with " + http2.ErrCode(e).String() }

// input is the state of reading.
type input struct {
	greeted bool // the peer's first SETTINGS have come
	// awaitingHead says which of the two timeouts is in force.
	awaitingHead bool
	block        headerBlock
	decoder      *hpack.Decoder
	fields       fieldReader

	// unrefunded counts against the connection's window. That is refunded on arrival, so
	// that one stream cannot stall another: the streams' own windows bound the memory.
	unrefunded  int
	bulkStreams int
	// chatter is for frames that carry no part of a message.
	chatter allowance
}

func (in *input) init() {
	in.decoder = hpack.NewDecoder(headerTableSize, in.fields.add)
	in.chatter = allowance{burst: 2000, perSecond: 100}
}

// bufferedReader gives the framer a frame that has arrived whole.
type bufferedReader struct{ conn *wire.Conn }

func (r bufferedReader) Read(p []byte) (int, error) { return copy(p, r.conn.Take(len(p))), nil }

func (c *link) readFrames() error {
	for {
		need, inHead, err := c.takeFrames()
		if err == nil {
			err = c.fill(need, inHead)
		}
		if err != nil {
			return err
		}
	}
}

// fill waits until n bytes are buffered. The head timeout covers the preface, and each header block.
func (c *link) fill(n int, inHead bool) error {
	if head, idle := c.side.timeouts(); inHead && !c.in.awaitingHead {
		c.conn.LimitReads(wire.Limit{Total: head})
	} else if !inHead {
		c.conn.LimitReads(wire.Limit{Progress: &c.used, SinceProgress: idle})
	}
	c.in.awaitingHead = inHead
	for len(c.conn.Buffered()) < n {
		switch err := c.conn.Fill(); {
		case err == nil:
		case !wire.IsTimeout(err):
			return err
		case inHead:
			return errFlood
		default:
			c.expire()
			return nil
		}
	}
	return nil
}

func (c *link) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used.Touch(); c.working == 0 {
		c.side.goAway(http2.ErrCodeNo)
	}
}

// takeFrames handles those that are buffered, and says how many bytes the next needs.
func (c *link) takeFrames() (need int, inHead bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.stage != ended {
		b := c.conn.Buffered()
		need, inHead = frameHeaderSize, !c.in.greeted || c.in.block.id != 0
		if len(b) >= frameHeaderSize {
			length := int(b[0])<<16 | int(b[1])<<8 | int(b[2])
			if length > maxFrameSize {
				return 0, false, errFrameSize
			}
			need, inHead = need+length, inHead || http2.FrameType(b[3]) == http2.FrameHeaders
		}
		if len(b) < need {
			c.flush()
			return need, inHead, nil
		}
		if err := c.takeFrame(); err != nil {
			return 0, false, err
		}
		if len(c.out.pending) > maxUnread {
			return 0, false, errFlood
		}
	}
	return 0, false, wire.ErrInterrupted
}

func (c *link) takeFrame() error {
	header, err := c.framer.ReadFrameHeader()
	if err != nil || !c.in.greeted && header.Type != http2.FrameSettings {
		return errProtocol
	}
	if header.Type == http2.FrameData { // the framer would copy it once more
		return c.onData(header, c.conn.Take(int(header.Length)))
	}
	frame, err := c.framer.ReadFrameForHeader(header)
	if err != nil {
		if violation, ok := errors.AsType[http2.ConnectionError](err); ok {
			return violation
		} else if header.Type == http2.FrameWindowUpdate && !c.isIdle(header.StreamID) {
			return c.refuse(header.StreamID, http2.ErrCodeProtocol)
		}
		return errProtocol
	}
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		return c.onHeaders(f)
	case *http2.ContinuationFrame:
		return cmp.Or(c.chat(1), c.onFragment(f.HeaderBlockFragment(), f.HeadersEnded()))
	case *http2.WindowUpdateFrame:
		return c.onWindowUpdate(f)
	case *http2.RSTStreamFrame:
		return c.onReset(f)
	case *http2.SettingsFrame:
		return cmp.Or(c.chat(1+f.NumSettings()), c.onSettings(f))
	case *http2.PingFrame:
		c.onPing(f)
	case *http2.GoAwayFrame:
		c.side.onGoAway(f)
	case *http2.PushPromiseFrame:
		return errProtocol
	case *http2.PriorityFrame:
		if f.StreamDep == f.StreamID { // RFC 7540 §5.3.1
			return errProtocol
		}
	}
	return c.chat(1)
}

func (c *link) chat(frames int) error {
	if !c.in.chatter.spend(frames) {
		return errFlood
	}
	return nil
}

// isIdle reports that the stream has not been opened, and perhaps never can be.
func (c *link) isIdle(id uint32) bool { return id > c.lastID || id%2 == 0 }

// isIgnored reports that the peer may not yet know that a stream is over.
func (c *link) isIgnored(id uint32) bool {
	return id > c.finalID || slices.Contains(c.dropped, id)
}

// refuse resets a stream for what the peer has done.
func (c *link) refuse(id uint32, code http2.ErrCode) error {
	s := c.open[id]
	switch {
	case s != nil:
		c.side.onBroken(s, errMalformed)
	case c.isIgnored(id):
		return c.chat(1)
	}
	c.reset(id, code)
	c.side.onWaste()
	return nil
}

func (c *link) onReset(f *http2.RSTStreamFrame) error {
	switch s := c.open[f.StreamID]; {
	case s != nil:
		c.side.onBroken(s, resetError(f.ErrCode))
		c.side.onWaste()
		return nil
	case c.isIdle(f.StreamID):
		return errProtocol
	}
	return c.chat(1)
}

func (c *link) onPing(f *http2.PingFrame) {
	if f.IsAck() {
		c.side.onPingAck(f.Data)
	} else {
		_ = c.framer.WritePing(true, f.Data)
	}
}

func (c *link) onSettings(f *http2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	before := c.out.streamWindow
	if !c.in.greeted {
		c.in.greeted, c.out.maxStreams = true, highestStreamID
		c.used.Touch()
	}
	err := f.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID { //nolint:exhaustive // the others ask for nothing that Sluice would do
		case http2.SettingInitialWindowSize:
			c.out.streamWindow = int64(setting.Val)
		case http2.SettingMaxConcurrentStreams:
			c.out.maxStreams = int(min(setting.Val, highestStreamID))
		case http2.SettingHeaderTableSize:
			c.out.encoder.SetMaxDynamicTableSize(setting.Val)
		}
		return setting.Valid()
	})
	if err != nil {
		return err
	}
	for _, s := range c.open { // RFC 9113 §6.9.2
		if s.window += c.out.streamWindow - before; s.window > maxWindow {
			return errWindow
		}
		s.changed.Broadcast()
	}
	return c.framer.WriteSettingsAck()
}

func (c *link) onWindowUpdate(f *http2.WindowUpdateFrame) error {
	s := c.open[f.StreamID]
	switch {
	case f.StreamID == 0:
		if c.out.window += int64(f.Increment); c.out.window > maxWindow {
			return errWindow
		}
		c.out.nextTurn()
	case s != nil:
		if s.window += int64(f.Increment); s.window > maxWindow {
			return c.refuse(s.id, http2.ErrCodeFlowControl)
		}
		s.changed.Broadcast()
	case c.isIdle(f.StreamID):
		return errProtocol
	}
	if f.Increment < smallIncrement {
		return c.chat(1)
	}
	return nil
}

func (c *link) onData(header http2.FrameHeader, payload []byte) error {
	data, id := payload, header.StreamID
	if header.Flags.Has(http2.FlagDataPadded) {
		if len(payload) == 0 || int(payload[0]) >= len(payload) {
			return errProtocol
		}
		data = payload[1 : len(payload)-int(payload[0])]
	}
	if c.isIdle(id) {
		return errProtocol
	}
	if c.in.unrefunded += len(payload); c.in.unrefunded >= connectionWindow/4 {
		_ = c.framer.WriteWindowUpdate(0, uint32(c.in.unrefunded))
		c.in.unrefunded = 0
	}
	s, last := c.open[id], header.Flags.Has(http2.FlagDataEndStream)
	switch {
	case s == nil && len(data) > 0 && c.isIgnored(id):
		return nil
	case s == nil || s.in.ended:
		return c.refuse(id, http2.ErrCodeStreamClosed)
	case !s.in.begun:
		return c.refuse(id, http2.ErrCodeProtocol)
	case len(payload) > s.in.window:
		return c.refuse(id, http2.ErrCodeFlowControl)
	case !s.receive(data, len(payload), last):
		return c.refuse(id, http2.ErrCodeProtocol)
	case len(data) == 0 && !last:
		return c.chat(1)
	}
	c.in.chatter.earn(chatterPerFrame)
	return nil
}

// chatterPerFrame lets a peer answer each frame of a message with two window updates, a ping and a priority.
const chatterPerFrame = 4
