package wire

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// Limit bounds how long reads or writes wait. The zero value waits for ever.
type Limit struct {
	// Wait is the longest time without a byte. [NoWait] gives up at once.
	Wait time.Duration
	// Progress, if set, counts as such a byte.
	Progress *exchange.Progress
	// Total bounds all waits together. If Wait is set, it starts with the first byte.
	Total time.Duration
	// SinceProgress stands alone: it counts from the last Progress, whatever bytes have passed.
	SinceProgress time.Duration
}

// NoWait is the [Limit.Wait] that only takes what is there.
const NoWait time.Duration = -1

// ErrInterrupted is returned by a read that [Conn.Interrupt] ended.
var ErrInterrupted net.Error = interruptedError{}

// interruptedError is temporary, so that crypto/tls lets reading go on afterwards.
type interruptedError struct{}

func (interruptedError) Error() string { return "the read was interrupted" }

func (interruptedError) Timeout() bool { return false }

func (interruptedError) Temporary() bool { return true }

// IsTimeout reports whether err comes from a [Limit] or a deadline.
func IsTimeout(err error) bool {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return true
	}
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}
