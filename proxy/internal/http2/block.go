package http2

import (
	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
)

// maxBlockSize leaves room to decode a head that is somewhat too large, and so to answer it.
const maxBlockSize = 2 * exchange.MaxHeadSize

// headerBlock is a HEADERS frame with its CONTINUATIONs. Its id is zero between blocks.
type headerBlock struct {
	id                     uint32
	endsStream, selfParent bool
	fragments              []byte
}

func (c *link) onHeaders(f *http2.HeadersFrame) error {
	if f.StreamID%2 == 0 {
		return errProtocol
	}
	c.in.block = headerBlock{id: f.StreamID, endsStream: f.StreamEnded(), selfParent: f.Priority.StreamDep == f.StreamID}
	return c.onFragment(f.HeaderBlockFragment(), f.HeadersEnded())
}

func (c *link) onFragment(fragment []byte, last bool) error {
	block := &c.in.block
	if !last || block.fragments != nil {
		if len(block.fragments)+len(fragment) > maxBlockSize {
			return errFlood
		}
		block.fragments = append(block.fragments, fragment...)
		fragment = block.fragments
	}
	if !last {
		return nil
	}
	b := *block
	b.fragments, *block, c.in.awaitingHead = fragment, headerBlock{}, false
	if s := c.open[b.id]; s != nil && s.in.begun {
		return c.onTrailers(s, b)
	}
	return c.side.onHead(b)
}

// decode runs every block through the decoder, whose table must follow the peer's. Into may be nil.
func (c *link) decode(block []byte, into *exchange.Header, isReply bool) error {
	c.in.fields = fieldReader{header: into, isReply: isReply, crumbs: c.in.fields.crumbs[:0]}
	c.in.decoder.SetEmitEnabled(into != nil)
	if _, err := c.in.decoder.Write(block); err != nil || c.in.decoder.Close() != nil {
		return errCompression
	}
	return nil
}

// skip refuses the stream of a block.
func (c *link) skip(b headerBlock, code http2.ErrCode) error {
	if err := c.decode(b.fragments, nil, false); err != nil {
		return err
	}
	return c.refuse(b.id, code)
}

func (c *link) onTrailers(s *stream, b headerBlock) error {
	switch {
	case s.in.ended:
		return c.skip(b, http2.ErrCodeStreamClosed)
	case !b.endsStream, b.selfParent:
		return c.skip(b, http2.ErrCodeProtocol)
	}
	if err := c.decode(b.fragments, &s.trailer, false); err != nil {
		return err
	}
	fields := &c.in.fields
	fields.joinCookies()
	s.trailer.DropHeadOnly()
	if fields.malformed || fields.tooBig || fields.pseudo != [pseudoFields]pseudoField{} || !s.receive(nil, 0, true) {
		return c.refuse(s.id, http2.ErrCodeProtocol)
	}
	return nil
}
