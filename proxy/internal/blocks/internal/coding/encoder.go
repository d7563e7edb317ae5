package coding

import (
	"bytes"
	"cmp"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const (
	// windowBits keeps an encoder small, and is far below the 8 MiB that browsers allow zstd (RFC 9659).
	windowBits = 16
	// maxStep bounds the input of one step, and with it the output that is held.
	maxStep = 64 << 10
)

// Footprint is about how much memory an encoder of any kind holds.
const Footprint = 1 << 20

type compressor interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

var zstdEncoders, brotliEncoders, gzipEncoders sync.Pool

func poolOf(encoding route.Encoding) *sync.Pool {
	switch encoding {
	case route.Zstd:
		return &zstdEncoders
	case route.Brotli:
		return &brotliEncoders
	default:
		return &gzipEncoders
	}
}

func newCompressor(encoding route.Encoding) (compressor, error) {
	switch encoding {
	case route.Zstd:
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<windowBits),
			zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	case route.Brotli:
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 3, LGWin: windowBits}), nil
	default:
		return gzip.NewWriterLevel(nil, 5)
	}
}

// Encoder is a body, compressed.
type Encoder struct {
	pool       *sync.Pool
	compressor compressor
	out        bytes.Buffer

	src exchange.Body
	// piece and srcErr have been read from src, and not yet encoded.
	piece  []byte
	srcErr error
	// unflushed is set while the compressor may be holding input back.
	unflushed bool
	err       error
}

// NewEncoder returns an encoder of src, which must be released.
func NewEncoder(encoding route.Encoding, src exchange.Body) (*Encoder, error) {
	pool := poolOf(encoding)
	e, ok := pool.Get().(*Encoder)
	if !ok {
		c, err := newCompressor(encoding)
		if err != nil {
			return nil, err
		}
		e = &Encoder{pool: pool, compressor: c}
	}
	e.src = src
	e.compressor.Reset(&e.out)
	return e, nil
}

// Ready implements [exchange.Body].
func (e *Encoder) Ready() bool { return len(e.piece) > 0 || e.srcErr != nil || e.src.Ready() }

// Next implements [exchange.Body]. Only a clean end of the source closes the compressed stream.
func (e *Encoder) Next() ([]byte, error) {
	e.out.Reset()
	if e.err == nil {
		e.err = e.step()
	}
	return e.out.Bytes(), e.err
}

func (e *Encoder) step() error {
	if len(e.piece) == 0 && e.srcErr == nil {
		e.piece, e.srcErr = e.src.Next()
	}
	if e.srcErr != nil && e.srcErr != io.EOF { //nolint:errorlint // the contract of a body
		return e.srcErr
	}
	if n := min(len(e.piece), maxStep); n > 0 {
		if _, err := e.compressor.Write(e.piece[:n]); err != nil {
			return err
		}
		e.piece, e.unflushed = e.piece[n:], true
	}
	switch {
	case len(e.piece) == 0 && e.srcErr != nil:
		return cmp.Or(e.compressor.Close(), io.EOF)
	case e.unflushed && !e.Ready():
		e.unflushed = false
		return e.compressor.Flush()
	}
	return nil
}

// Release implements [exchange.Resource].
func (e *Encoder) Release() {
	e.out.Reset()
	e.src, e.piece, e.srcErr, e.unflushed, e.err = nil, nil, nil, false, nil
	e.pool.Put(e)
}
