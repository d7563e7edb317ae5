package wire

import (
	"errors"
	"io"

	"github.com/sluice/sluice/internal/exchange"
)

// Relay copies between two tunnels until both directions have ended. A clean
// end passes through as a half-close; a failure ends both at once.
func Relay(a, b exchange.Tunnel, progress *exchange.Progress) {
	pump := func(dst, src exchange.Tunnel) {
		if err := forward(dst, src, progress); err != nil {
			a.Reset()
			b.Reset()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(a, b)
	}()
	pump(b, a)
	<-done
}

func forward(dst, src exchange.Tunnel, progress *exchange.Progress) error {
	for {
		piece, err := src.Receive()
		if errors.Is(err, io.EOF) {
			// If dst is already gone, the other direction finds out after it
			// has delivered what dst sent last.
			_ = dst.CloseWrite()
			return nil
		}
		if err != nil {
			return err
		}
		progress.Touch()
		if err := dst.Send(piece); err != nil {
			return err
		}
	}
}
