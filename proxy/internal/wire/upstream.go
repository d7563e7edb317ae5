package wire

import (
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// Dialer connects to one upstream, within timeout.
type Dialer func(timeout time.Duration) (*Conn, error)

// UpstreamIdle is how long an unused connection to an upstream is kept. Node.js
// closes its own after 5 s, and whoever closes first avoids the race.
const UpstreamIdle = 4 * time.Second

// MaxInterim bounds the 1xx replies to one request.
const MaxInterim = 128

// Stage says how far a request got before its upstream failed, which decides
// whether it may be tried again.
type Stage uint8

// The stages. Before Unanswered, the upstream provably never took the request.
const (
	// Unreachable: no connection could be made.
	Unreachable Stage = iota
	// NotTaken: the upstream had given up the connection before the request arrived.
	NotTaken
	// Unanswered: the connection ended or timed out before the head of a reply.
	Unanswered
	// Garbled: the reply broke the protocol or a limit.
	Garbled
)

// UpstreamError is an attempt at an upstream that brought no reply.
type UpstreamError struct {
	Stage Stage
	// Stale is set if a reused connection turned out closed, which says nothing
	// about the upstream's health.
	Stale bool
	Err   error
}

func (f *UpstreamError) Error() string { return f.Err.Error() }

func (f *UpstreamError) Unwrap() error { return f.Err }

// RetryGrace is how long a failed attempt waits for the piece of the request's
// body that is being read. If it comes, the body is whole for the next attempt.
const RetryGrace = time.Second

// JoinUpload waits until a goroutine that reads the request's body closes done.
// After grace it stops the upload, so that the goroutine does.
func JoinUpload(client exchange.Client, done <-chan struct{}, grace time.Duration) {
	timer := time.NewTimer(grace)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
		client.StopUpload()
		<-done
	}
}
