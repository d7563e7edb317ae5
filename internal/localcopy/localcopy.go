// Package localcopy keeps what a source last saw in a private file, so that a
// replica which restarts during an outage has something to serve. A source keeps
// its input, not its routes: a newer Sluice then translates it by its own rules.
package localcopy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/loop"
)

const (
	// Patience is how long a source is waited for at start, before its copy is served.
	Patience = 30 * time.Second
	// pause is the least time between two writes.
	pause = time.Second
	// abandoned is the age at which a temporary file is taken to be that of a process which was killed.
	abandoned = 10 * time.Minute
	// temporary is the pattern of those files.
	temporary = ".copy-*"
	// format rises when an older Sluice would misread a copy.
	format = 1
)

// Copy is the file of one source. A T is written as JSON.
type Copy[T any] struct {
	path    string
	log     *slog.Logger
	pending atomic.Pointer[func() T]
	wake    chan struct{}
}

type file[T any] struct {
	Format int       `json:"format"`
	Saved  time.Time `json:"saved"`
	Value  T         `json:"value"`
}

// New returns the copy at path. With an empty path nothing is kept.
func New[T any](path string, log *slog.Logger) *Copy[T] {
	return &Copy[T]{path: path, log: log, wake: make(chan struct{}, 1)}
}

// Load returns the copy and when it was saved. One that cannot be read is logged, and counts as absent.
func (c *Copy[T]) Load() (value T, saved time.Time, ok bool) {
	value, saved, err := Read[T](c.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot read a local copy", "file", c.path, "error", err)
	}
	return value, saved, err == nil
}

// Read returns what [Write] has stored, and when.
func Read[T any](path string) (value T, saved time.Time, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, saved, err
	}
	var f file[T]
	if json.Unmarshal(data, &f) != nil || f.Format != format {
		return value, saved, errors.New("it is damaged, or of a newer Sluice")
	}
	return f.Value, f.Saved, nil
}

// Save has Run write what value returns, soon. It does not block, and the latest call wins.
func (c *Copy[T]) Save(value func() T) {
	c.pending.Store(&value)
	loop.Wake(c.wake)
}

// Run writes until ctx ends, and then once more if anything is left.
func (c *Copy[T]) Run(ctx context.Context) {
	failing := false
	flush := func() {
		if value := c.pending.Swap(nil); value != nil && c.path != "" {
			err := Write(c.path, (*value)())
			if err != nil && !failing {
				c.log.Warn("cannot keep a local copy, so a restart during an outage would have nothing to serve", "error", err)
			}
			if failing = err != nil; failing && c.pending.CompareAndSwap(nil, value) {
				loop.Wake(c.wake) // the next change may be weeks away
			}
		}
	}
	defer flush()
	c.sweep()
	for {
		select {
		case <-c.wake:
		case <-ctx.Done():
			return
		}
		start := time.Now()
		flush()
		// A large copy is written less often, so that it never takes much of a core.
		if !loop.Sleep(ctx, max(pause, 20*time.Since(start))) {
			return
		}
	}
}

// sweep removes what killed processes have left half-written. Others may share the folder, so it spares what is recent.
func (c *Copy[T]) sweep() {
	if c.path == "" {
		return
	}
	dir := filepath.Dir(c.path)
	names, _ := fs.Glob(os.DirFS(dir), temporary) // the pattern is valid
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(path) // the next start tries again
		}
	}
}

// Write replaces a file in one step. Only its owner can read it, as it may hold keys.
func Write[T any](path string, value T) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, temporary)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name()) //nolint:errcheck // it is gone once renamed
	err = json.NewEncoder(f).Encode(file[T]{format, time.Now().UTC(), value})
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(f.Name(), path)
}
