package wire

import (
	"cmp"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/exchange"
)

// Relay copies between a client and the exchange's tunnel until both directions
// have ended, and records what moved. A clean end passes through as a half-close;
// a failure ends both at once. Moved, if set, is told of each piece.
func Relay(client *Conn, ex *exchange.Exchange, moved func(received, sent int)) {
	upstream := ex.Response.Tunnel
	limit := Limit{Wait: ex.Timeouts.Tunnel, Progress: &ex.Progress}
	client.LimitReads(limit)
	client.LimitWrites(limit)
	if moved == nil {
		moved = func(int, int) {}
	}
	// The first failure is the cause, and the other direction's only its echo.
	failures := make(chan error, 2)
	pump := func(dst, src exchange.Tunnel, count func(n int)) {
		fail := func(err error) {
			failures <- err
			client.Reset()
			upstream.Reset()
		}
		defer Contain(ex.Peer.Log, func() { fail(ErrPanic) })
		err := forward(dst, src, func(n int) {
			ex.Progress.Touch()
			count(n)
		})
		if err != nil {
			fail(err)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(upstream, client, func(n int) {
			ex.Record.Received += int64(n)
			moved(n, 0)
		})
	}()
	pump(client, upstream, func(n int) {
		ex.Record.Sent += int64(n)
		moved(0, n)
	})
	<-done
	close(failures)
	ex.Record.Broken = cmp.Or(ex.Record.Broken, <-failures)
}

func forward(dst, src exchange.Tunnel, moved func(n int)) error {
	for n := 0; ; {
		var err error
		// Splicing pays only for bulk, which the last piece predicts.
		if n, err = step(dst, src, n >= SmallBuffer); errors.Is(err, io.EOF) {
			// If dst is already gone, the other direction finds out after it
			// has delivered what dst sent last.
			_ = dst.CloseWrite()
			return nil
		} else if err != nil {
			return err
		}
		moved(n)
	}
}

func step(dst, src exchange.Tunnel, bulk bool) (int, error) {
	from, _ := src.(*Conn)
	to, _ := dst.(*Conn)
	if bulk && from != nil && to != nil {
		if n, readErr, writeErr := from.Splice(to, MaxSplice); n > 0 || readErr != nil {
			return n, cmp.Or(readErr, writeErr)
		}
	}
	piece, err := src.Receive()
	if err != nil {
		return 0, err
	}
	return len(piece), dst.Send(piece)
}
