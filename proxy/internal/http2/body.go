package http2

import (
	"io"
	"net/http"
	"os"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// bodyReader pulls one of net/http's bodies, under the exchange's idle timeout.
type bodyReader struct {
	src      io.Reader
	ex       *exchange.Exchange
	watchdog watchdog
	buf      []byte
	bulk     bool
	ended    bool
}

// open starts on src. Abort must make a waiting read fail.
func (b *bodyReader) open(src io.Reader, ex *exchange.Exchange, abort func()) {
	b.src, b.ex, b.watchdog.progress, b.watchdog.abort = src, ex, &ex.Progress, abort
}

// Ready is false until the end, because net/http does not say what it holds.
func (b *bodyReader) Ready() bool { return b.ended }

func (b *bodyReader) read() ([]byte, error) {
	if b.ended {
		return nil, io.EOF
	}
	// Most streams are small or quiet, and so never need a large buffer.
	if size := b.bufferSize(); cap(b.buf) != size {
		wire.PutBuffer(b.buf)
		b.buf = wire.GetBuffer(size)
	}
	b.watchdog.arm(b.ex.Timeouts.Idle)
	n, err := b.src.Read(b.buf[:cap(b.buf)])
	if b.watchdog.disarm() {
		return nil, os.ErrDeadlineExceeded
	}
	b.ex.Progress.Touch()
	b.bulk = n >= wire.SmallBuffer
	return b.buf[:n], err
}

func (b *bodyReader) bufferSize() int {
	if b.bulk {
		return wire.LargeBuffer
	}
	return wire.SmallBuffer
}

// end records the clean end of m's body, with its trailer.
func (b *bodyReader) end(m *exchange.Message, trailer http.Header) error {
	if b.ended {
		return nil
	}
	err := importTrailer(m, trailer)
	b.ended = err == nil
	return err
}

func (b *bodyReader) recycle() {
	wire.PutBuffer(b.buf)
	b.buf = nil
}
