package file

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/internal/reuse"
)

// live keeps the configuration that is being served, and tells of each attempt to replace it.
type live struct {
	path    string
	log     *slog.Logger
	publish sources.Publish
	applied func(*config.Config)

	config *config.Config
	// failure is set while the files differ from config.
	failure *failure
}

// failure is why some inputs were not applied.
type failure struct {
	err    error
	inputs *config.Inputs
	// passing is set if it can end without a change to the files, like an address in use.
	passing bool
}

// mayMend reports whether the same files are worth another try.
func (l *live) mayMend() bool { return l.failure != nil && l.failure.passing }

func (l *live) apply(next *config.Config) error {
	if err := l.publish(next.State); err != nil {
		return err
	}
	l.config, l.failure = next, nil
	l.log.Info("configuration applied", "file", l.path, "hosts", len(next.State.Hosts))
	l.applied(next)
	return nil
}

func (l *live) update(next *config.Config, forced bool) {
	if !forced && l.failure == nil && sameFiles(next.Inputs, l.config.Inputs) {
		return
	}
	next.State, _ = reuse.Unchanged(&l.config.State, next.State)
	if err := l.apply(next); err != nil {
		l.reject(failure{err: err, inputs: next.Inputs, passing: true}, forced)
	}
}

// reject tells of a failure once, however often the same files are tried.
func (l *live) reject(f failure, forced bool) {
	last := l.failure
	l.failure = &f
	if !forced && last != nil && last.err.Error() == f.err.Error() && sameFiles(last.inputs, f.inputs) {
		return
	}
	l.log.Error("configuration not applied", "file", l.path, "error", f.err.Error())
	problem := route.Problem{Origin: l.path, Message: strings.ReplaceAll(f.err.Error(), "\n", "; ")}
	if invalid, ok := errors.AsType[*config.Error](f.err); ok {
		problem = invalid.First
	}
	problem.Message = "configuration not applied, the last good one stays: " + problem.Message
	state := l.config.State
	state.Problems = append(slices.Clip(state.Problems), problem)
	if err := l.publish(state); err != nil {
		l.log.Error("cannot add the problem to the status", "file", l.path, "error", err.Error())
	}
}

func sameFiles(a, b *config.Inputs) bool { return len(a.Since(b)) == 0 }
