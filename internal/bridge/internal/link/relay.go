package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	smallBuffer = 4 << 10
	// largeBuffer fills one frame.
	largeBuffer = 64<<10 - 12
	// settleFor lets last words arrive before the reset that follows them, which would discard them.
	settleFor = 250 * time.Millisecond
	// drainFor is how long a side that takes no more bytes may still deliver its own.
	drainFor = 5 * time.Second
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// Conn is one side of a relay.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
	// Abort closes it so that the peer sees a failure.
	Abort()
}

// Relay copies both ways, and closes both sides. A clean end passes through as a half-close.
// A failure, or the end of ctx, is a reset for both. Sent and received are told of each piece from and to near.
func Relay(ctx context.Context, near, far Conn, received, sent func(n int)) error {
	near, far = watch(near), watch(far)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var aborts sync.WaitGroup
	defer aborts.Wait()
	done := make(chan struct{}, 2)
	pump := func(dst, src Conn, moved func(int)) {
		if err := forward(dst, src, moved, fail); err != nil {
			// The side that failed may have said why before it did.
			select {
			case <-time.After(drainFor):
			case <-ctx.Done():
			case <-done:
				done <- struct{}{}
				time.Sleep(settleFor)
			}
			fail(err)
		}
		done <- struct{}{}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(far, near, received) })

	// Each has a goroutine, as the reset of a stream may wait for its link.
	aborts.Add(2)
	abortOnFailure := func(c Conn) (closeInstead func()) {
		keep := context.AfterFunc(ctx, func() {
			defer aborts.Done()
			c.Abort()
		})
		return func() {
			if keep() {
				defer aborts.Done()
				c.Close()
			}
		}
	}
	closeNear, closeFar := abortOnFailure(near), abortOnFailure(far)
	pump(near, far, sent)
	pumps.Wait()
	err := context.Cause(ctx)
	if err == nil {
		closeNear()
		closeFar()
	}
	return err
}

var errLinkLost = errors.New("the tunnel has ended")

// forward returns an error of dst, and reports one of src to fail.
func forward(dst, src Conn, moved func(int), fail func(error)) error {
	if stream, ok := dst.(*Stream); ok {
		// Otherwise a source that stays silent would never find out.
		defer context.AfterFunc(stream.alive, func() { fail(errLinkLost) })()
	}
	var large *[largeBuffer]byte
	defer func() {
		if large != nil {
			largeBuffers.Put(large)
		}
	}()
	small := make([]byte, smallBuffer)
	var wrote time.Time
	for buffer := small; ; {
		n, err := src.Read(buffer)
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
			moved(n)
			wrote = time.Now()
		}
		// A connection holds a large buffer only while it carries bulk, which the last piece predicts.
		switch {
		case err == io.EOF: //nolint:errorlint // the end of a link wraps it, and is no clean end
			_ = dst.CloseWrite() // if dst has gone, the other direction finds out
			return nil
		case err != nil:
			time.Sleep(settleFor - time.Since(wrote))
			fail(err)
			return nil
		case n >= smallBuffer && large == nil:
			large = largeBuffers.Get().(*[largeBuffer]byte)
			buffer = large[:]
		case n < smallBuffer && large != nil:
			largeBuffers.Put(large)
			large, buffer = nil, small
		}
	}
}
