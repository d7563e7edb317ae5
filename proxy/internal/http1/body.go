package http1

import (
	"bytes"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const maxChunkLine = 4096

const (
	errChunkSize syntaxError = "a chunk's size line is malformed or longer than 4 KiB"
	errChunkEnd  syntaxError = "a chunk does not end with CR LF"
)

// errStarved means that the buffered bytes are not enough for the next step.
var errStarved = errors.New("more bytes are needed")

type bodyState uint8

const (
	inData bodyState = iota
	atChunkEnd
	atChunkSize
	inTrailer
)

// body decodes a message's content from its connection, without copying.
type body struct {
	src     source
	framing framing
	trailer *exchange.Header
	state   bodyState
	left    int64 // of the body or the chunk
	scanner headScanner
	starved bool
	err     error
}

func newBody(src source, f framing, m *exchange.Message) body {
	b := body{src: src, framing: f, trailer: &m.Trailer, left: m.Length}
	switch f {
	case noBody:
		b.err = io.EOF
	case byChunks:
		b.state = atChunkSize
	case byLength, byClose:
	}
	return b
}

// ended reports that the body was read to its clean end.
func (b *body) ended() bool { return b.err == io.EOF } //nolint:errorlint // set here, never wrapped

// Ready implements [exchange.Body].
func (b *body) Ready() bool { return b.err != nil || !b.starved && len(b.src.Buffered()) > 0 }

// Next implements [exchange.Body]. Where the buffer held only framing, it
// returns an empty piece instead of waiting, so that Ready never misleads.
func (b *body) Next() (piece []byte, _ error) {
	if !b.Ready() {
		b.err = b.fill()
	}
	for b.err == nil && piece == nil {
		piece, b.err = b.step()
	}
	if b.starved = b.err == errStarved; b.starved { //nolint:errorlint // set here, never wrapped
		b.err = nil
	}
	return piece, b.err
}

func (b *body) fill() error {
	switch err := b.src.Fill(); {
	case errors.Is(err, io.EOF) && b.framing != byClose:
		return io.ErrUnexpectedEOF
	case errors.Is(err, wire.ErrBufferFull):
		return errHeadTooLarge
	default:
		return err
	}
}

func (b *body) step() ([]byte, error) {
	buffered := b.src.Buffered()
	if len(buffered) == 0 {
		return nil, errStarved
	}
	switch b.state {
	case inData:
		return b.data(len(buffered))
	case atChunkEnd:
		return nil, b.chunkEnd(buffered)
	case atChunkSize:
		return nil, b.chunkSize(buffered)
	default:
		return nil, b.trailers(buffered)
	}
}

func (b *body) data(available int) ([]byte, error) {
	if b.framing == byClose {
		return b.src.Take(available), nil
	}
	piece := b.src.Take(int(min(int64(available), b.left)))
	if b.left -= int64(len(piece)); b.left > 0 {
		return piece, nil
	}
	if b.framing == byLength {
		return piece, io.EOF
	}
	b.state = atChunkEnd
	return piece, nil
}

func (b *body) chunkEnd(buffered []byte) error {
	switch {
	case string(buffered) == "\r":
		return errStarved
	case !bytes.HasPrefix(buffered, []byte("\r\n")):
		return errChunkEnd
	}
	b.src.Take(2)
	b.state = atChunkSize
	return nil
}

// chunkSize reads a size line. Extensions are checked and dropped (RFC 9112 §7.1.1).
func (b *body) chunkSize(buffered []byte) error {
	lf := bytes.IndexByte(buffered[:min(len(buffered), maxChunkLine-1)], '\n')
	switch {
	case lf < 0 && len(buffered) < maxChunkLine-1:
		return errStarved
	case lf < 1 || buffered[lf-1] != '\r':
		return errChunkSize
	}
	line := b.src.Take(lf + 1)[:lf-1]
	digits, extensions, _ := bytes.Cut(bytes.TrimRight(line, " \t"), []byte(";"))
	if len(digits) == 0 || len(digits) > 16 || hasControl(extensions) {
		return errChunkSize
	}
	b.left = 0
	for _, c := range digits {
		digit := exchange.HexDigit(c)
		if digit < 0 || b.left >= 1<<59 {
			return errChunkSize
		}
		b.left = b.left<<4 | int64(digit)
	}
	if b.state = inData; b.left == 0 {
		b.state = inTrailer
	}
	return nil
}

func (b *body) trailers(buffered []byte) error {
	n, err := b.scanner.scan(buffered)
	switch {
	case err != nil:
		return err
	case n == 0:
		return errStarved
	}
	if err := parseFields(b.trailer, b.trailer.Keep(b.src.Take(n))); err != nil {
		return err
	}
	b.trailer.DropHeadOnly()
	return io.EOF
}
