// Package file is the source that follows the configuration files. A change
// applies whole or not at all, once its writer has finished.
package file

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
)

// pace holds the delays of a source.
type pace struct {
	// quiet is how long the inputs must rest before a load, and again after it.
	quiet time.Duration
	// poll is the interval of the check for changes that no event announced.
	poll time.Duration
	// patience is how long a file may look unfinished before that is reported.
	patience time.Duration
}

// pollShare keeps polling a very large configuration under 1 % of one CPU.
const pollShare = 100

// Source follows a configuration file and all that it reads.
type Source struct {
	path    string
	first   *config.Config
	log     *slog.Logger
	applied func(*config.Config)
	reload  chan struct{}
	pace    pace
}

// New returns the source for the file at path, which first was loaded from.
// Run calls applied with each configuration that has gone live, first included.
func New(path string, first *config.Config, log *slog.Logger, applied func(*config.Config)) *Source {
	return &Source{
		path: path, first: first, log: log, applied: applied,
		reload: make(chan struct{}, 1),
		pace:   pace{quiet: 100 * time.Millisecond, poll: 2 * time.Second, patience: 2 * time.Second},
	}
}

// Name implements [sources.Source].
func (*Source) Name() route.Source { return route.File }

// Reload asks for the files to be loaded and published as they are, even if they
// are unchanged, empty or still open for writing. It does not block.
func (s *Source) Reload() { loop.Wake(s.reload) }

// LastContact implements [sources.Source]. Files are always at hand.
func (*Source) LastContact() time.Time { return time.Now() }

// Run implements [sources.Source].
func (s *Source) Run(ctx context.Context, sink sources.Sink) error {
	f := &follower{
		Source:  s,
		live:    &live{path: s.path, log: s.log, publish: sink.Publish, applied: s.applied},
		watcher: newWatcher(s.log),
		seen:    s.first.Inputs,
		settle:  time.NewTimer(s.pace.quiet),
	}
	defer f.watcher.close()
	defer f.settle.Stop()
	f.settle.Stop()
	f.watcher.follow(f.seen)
	if err := f.live.apply(s.first); err != nil {
		return err
	}
	poll := time.NewTimer(0) // the files may have changed since first was loaded
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.reload:
			f.forced = true
			f.restart()
		case event := <-f.watcher.events:
			if f.watcher.concerns(event) {
				f.restart()
			}
		case <-f.watcher.errors:
			f.poll() // events were lost
		case <-poll.C:
			start := time.Now()
			f.poll()
			poll.Reset(max(s.pace.poll, pollShare*time.Since(start)))
		case <-f.settle.C:
			f.step()
		}
	}
}

// follower takes a change through its steps: rest, load, rest again, check that
// the inputs are still what was read, apply. The second rest covers files that
// only the load made known.
type follower struct {
	*Source
	live    *live
	watcher *watcher
	// seen is what the latest load read.
	seen *config.Inputs
	// settle runs while busy is set.
	settle *time.Timer
	busy   bool
	// loaded is the latest load, during the second rest.
	loaded *outcome
	// forced is set from a Reload until its outcome.
	forced bool
}

// outcome is the result of a load: a configuration or else an error.
type outcome struct {
	config *config.Config
	err    *config.Error
	at     time.Time
}

func (f *follower) restart() {
	f.loaded, f.busy = nil, true
	f.settle.Reset(f.pace.quiet)
}

func (f *follower) poll() {
	if !f.busy && (f.live.mayMend() || f.seen.Stale()) {
		f.restart()
	}
}

func (f *follower) step() {
	if f.loaded == nil {
		f.load()
		f.settle.Reset(f.pace.quiet)
		return
	}
	// In this order, a writer that finishes between the two checks fails the second.
	unfinished := f.unfinished()
	switch {
	case unfinished != nil && time.Since(f.loaded.at) < f.pace.patience:
		f.settle.Reset(f.pace.quiet)
		return
	case f.seen.Stale():
		f.restart()
		return
	case unfinished != nil:
		f.live.reject(*unfinished, f.forced)
	case f.loaded.err != nil:
		f.live.reject(failure{err: f.loaded.err, inputs: f.seen}, f.forced)
	default:
		f.live.update(f.loaded.config, f.forced)
	}
	f.loaded, f.busy, f.forced = nil, false, false
}

func (f *follower) load() {
	next, err := config.Load(f.path)
	f.loaded = &outcome{config: next, at: time.Now()}
	if errors.As(err, &f.loaded.err) {
		f.seen = f.loaded.err.Inputs
	} else {
		f.seen = next.Inputs
	}
	f.watcher.follow(f.seen)
}

// unfinished looks for the signs of a half-written file that may still be valid HCL.
func (f *follower) unfinished() *failure {
	if f.forced {
		return nil
	}
	for _, change := range f.seen.Since(f.live.config.Inputs) {
		switch {
		case f.watcher.beingWritten(change.Path):
			err := fmt.Errorf("%q is still open for writing: close it, or send SIGHUP to apply it as it is", change.Path)
			return &failure{err: err, inputs: f.seen, passing: true}
		case change.Emptied:
			err := fmt.Errorf("%q has become empty, as after a failed write: write it again, or send SIGHUP to apply it as it is", change.Path)
			return &failure{err: err, inputs: f.seen}
		}
	}
	return nil
}
