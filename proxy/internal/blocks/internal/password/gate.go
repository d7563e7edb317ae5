package password

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxWaiting = 256
	maxWait    = 5 * time.Second
)

// ErrBusy means that the password was not looked at.
var ErrBusy = errors.New("too many passwords are waiting to be checked")

// Gate keeps slow hashes to half of the CPUs, and those of wrong passwords to
// a quarter. Its zero value is ready for use.
type Gate struct {
	once    sync.Once
	slots   chan struct{}
	waiting atomic.Int32
}

func (g *Gate) try(ctx context.Context, verify func() bool) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	start := time.Now()
	if verify() {
		g.leave()
		return nil
	}
	// The slot rests for as long as it worked, which spares even a single CPU.
	time.AfterFunc(time.Since(start), g.leave)
	return ErrWrong
}

func (g *Gate) enter(ctx context.Context) error {
	g.once.Do(func() { g.slots = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)) })
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaiting {
		return ErrBusy
	}
	select {
	case g.slots <- struct{}{}:
		return nil
	case <-time.After(maxWait):
		return ErrBusy
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (g *Gate) leave() { <-g.slots }
