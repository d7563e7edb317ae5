package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// maxFrame and firstWindow are the defaults of RFC 9113 §6.5.2.
	maxFrame    = 16 << 10
	firstWindow = 1<<16 - 1
	// ownWindow is what a stream buffers before the test reads it.
	ownWindow = 256 << 10
)

// http2Conn is either end of an HTTP/2 connection.
type http2Conn struct {
	// accept is called for each stream that the peer opens; a client has none.
	accept func(*http2Stream)

	writing sync.Mutex
	framer  *http2.Framer
	encoder *hpack.Encoder
	encoded bytes.Buffer

	mu           sync.Mutex
	changed      chan struct{}
	streams      map[uint32]*http2Stream
	window       int
	streamWindow int
	err          error
}

// newHTTP2Conn takes over a connection after the client's preface.
func newHTTP2Conn(conn *Conn, accept func(*http2Stream)) (*http2Conn, error) {
	c := &http2Conn{
		accept:  accept,
		framer:  http2.NewFramer(conn, conn.reader),
		changed: make(chan struct{}),
		streams: map[uint32]*http2Stream{},
		window:  firstWindow, streamWindow: firstWindow,
	}
	c.encoder = hpack.NewEncoder(&c.encoded)
	c.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	return c, errors.Join(
		conn.SetReadDeadline(time.Time{}), // each stream keeps its own time
		c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: ownWindow}),
		c.framer.WriteWindowUpdate(0, 1<<30),
	)
}

// open returns the stream of that id, which it makes if it is new.
func (c *http2Conn) open(id uint32) (s *http2Stream, isNew bool) {
	c.update(func() {
		if s = c.streams[id]; s == nil {
			s, isNew = &http2Stream{conn: c, id: id}, true
			c.streams[id] = s
		}
	})
	return s, isNew
}

// run reads frames until the connection ends.
func (c *http2Conn) run() {
	for {
		frame, err := c.framer.ReadFrame()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			c.update(func() { c.err = err })
			return
		}
		if id := frame.Header().StreamID; id == 0 {
			c.control(frame)
		} else {
			s, isNew := c.open(id)
			c.update(func() { s.receive(frame) })
			if isNew && c.accept != nil {
				c.accept(s)
			}
		}
	}
}

// control ignores write errors, since the next read reports the broken connection.
func (c *http2Conn) control(frame http2.Frame) {
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
			c.update(func() { c.streamWindow = int(size) })
		}
		if !f.IsAck() {
			_ = c.write(c.framer.WriteSettingsAck)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.write(func() error { return c.framer.WritePing(true, f.Data) })
		}
	case *http2.WindowUpdateFrame:
		c.update(func() { c.window += int(f.Increment) })
	case *http2.GoAwayFrame:
		c.update(func() {
			for id, s := range c.streams {
				if id > f.LastStreamID && c.accept == nil {
					s.reset = cmp.Or(s.reset, fmt.Errorf("stream refused by GOAWAY: %v", f.ErrCode))
				}
			}
		})
	}
}

func (c *http2Conn) write(frames func() error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return frames()
}

func (c *http2Conn) writeFields(id uint32, fields []hpack.HeaderField, last bool) error {
	return c.write(func() error {
		c.encoded.Reset()
		for _, field := range fields {
			_ = c.encoder.WriteField(field) // a buffer takes everything
		}
		block := c.encoded.Next(maxFrame)
		err := c.framer.WriteHeaders(http2.HeadersFrameParam{
			StreamID: id, BlockFragment: block, EndStream: last, EndHeaders: c.encoded.Len() == 0,
		})
		for err == nil && c.encoded.Len() > 0 {
			block = c.encoded.Next(maxFrame)
			err = c.framer.WriteContinuation(id, c.encoded.Len() == 0, block)
		}
		return err
	})
}

// update changes the state and wakes those who await it.
func (c *http2Conn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

// await calls try, with the state locked, until it succeeds.
func (c *http2Conn) await(try func() bool) error {
	timeout := time.After(Patience)
	for {
		c.mu.Lock()
		done, changed := try(), c.changed
		c.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			return os.ErrDeadlineExceeded
		}
	}
}
