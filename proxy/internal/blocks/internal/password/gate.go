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
	// Within makes this the gate of one tenant. Its hashes queue here, and enter
	// that gate one at a time, so that those of others get their turns between them.
	Within *Gate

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
	err := g.awaitSlot(ctx)
	if err == nil && g.Within != nil {
		if err = g.Within.enter(ctx); err != nil {
			<-g.slots
		}
	}
	return err
}

func (g *Gate) awaitSlot(ctx context.Context) error {
	g.once.Do(func() {
		slots := 1
		if g.Within == nil {
			slots = max(1, runtime.GOMAXPROCS(0)/2)
		}
		g.slots = make(chan struct{}, slots)
	})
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

func (g *Gate) leave() {
	if g.Within != nil {
		g.Within.leave()
	}
	<-g.slots
}
