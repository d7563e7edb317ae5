// Package docker is the source that serves labelled containers, or the tasks of labelled Swarm services.
package docker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/docker/internal/engine"
	"github.com/sluice/sluice/sources/docker/internal/translate"
	"github.com/sluice/sluice/sources/internal/contact"
	"github.com/sluice/sluice/sources/internal/reuse"
)

const (
	// remindEvery paces the log line that says why there are no routes yet.
	remindEvery = 10 * time.Second
	// republishAfter is the wait before routes that were refused are offered again.
	republishAfter = time.Second
)

// Source follows one engine.
type Source struct {
	keepStopped time.Duration
	letsEncrypt *config.LetsEncrypt
	engine      *engine.Engine
	copy        *localcopy.Copy[translate.Inventory]
	log         *slog.Logger
	contact     contact.Record
}

var _ sources.Source = (*Source)(nil)

// New sends no request yet. LetsEncrypt is nil while automatic certificates are
// off. Each engine and mode needs a copyPath of its own; with none, no copy is kept.
func New(cfg config.Docker, letsEncrypt *config.LetsEncrypt, copyPath string, log *slog.Logger) (*Source, error) {
	e, err := engine.New(cfg.Endpoint, cfg.Mode == "swarm", engine.Identify(os.DirFS("/")))
	if err != nil {
		return nil, fmt.Errorf("docker: %w", err)
	}
	return &Source{keepStopped: cfg.KeepStopped, letsEncrypt: letsEncrypt, engine: e, copy: localcopy.New[translate.Inventory](copyPath, log), log: log}, nil
}

// StateWarning returns what to tell the operator if Sluice runs in a container and dir would not outlive it, or else "".
func StateWarning(dir string) string {
	identity := engine.Identify(os.DirFS("/"))
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	if dir == "" || !identity.Contained || identity.Outlives(dir) {
		return ""
	}
	return fmt.Sprintf("the state folder %s would be lost with this container, and every certificate ordered again: keep it on a named volume, as with `-v sluice:%[1]s`", dir)
}

// Name implements [sources.Source].
func (*Source) Name() route.Source { return route.Docker }

// LastContact implements [sources.Source]. An open stream of events is contact.
func (s *Source) LastContact() time.Time { return s.contact.Last() }

// Run implements [sources.Source].
func (s *Source) Run(ctx context.Context, sink sources.Sink) error {
	readings := make(chan engine.Reading)
	var group sync.WaitGroup
	group.Go(func() { s.engine.Watch(ctx, readings) })
	group.Go(func() { s.copy.Run(ctx) })
	s.follow(ctx, readings, sink.Publish)
	group.Wait()
	return nil
}

// view is what the source knows.
type view struct {
	inventory translate.Inventory
	// failure is why the inventory may be out of date. Nothing is forgotten while there is one.
	failure error
}

// take returns the view after a reading.
func (v view) take(reading engine.Reading, now time.Time) view {
	if reading.Err != nil {
		return view{v.inventory, reading.Err}
	}
	known := v.inventory.Workloads
	if v.failure != nil {
		known = translate.Renew(known, now)
	}
	return view{inventory: translate.Inventory{Self: reading.Inventory.Self, Workloads: translate.Remember(known, reading.Inventory.Workloads, now)}}
}

func (s *Source) follow(ctx context.Context, readings <-chan engine.Reading, publish sources.Publish) {
	current, ok := s.awaitFirst(ctx, readings)
	if !ok {
		return
	}
	var live *route.State
	var translated view
	var routes route.State
	for first := true; ; first = false {
		var expiry, retry <-chan time.Time
		if current.failure == nil {
			var next time.Time
			if current.inventory.Workloads, next = translate.Forget(current.inventory.Workloads, s.keepStopped, time.Now()); !next.IsZero() {
				expiry = time.After(time.Until(next))
			}
		}
		changed := first || !reflect.DeepEqual(current.inventory, translated.inventory)
		if changed {
			routes = translate.Routes(current.inventory, s.letsEncrypt)
		}
		if current.failure == nil && (changed || translated.failure != nil) {
			inventory := current.inventory
			s.copy.Save(func() translate.Inventory { return inventory })
		}
		translated = current
		s.contact.Set(current.failure == nil)

		if state, changed := reuse.Unchanged(live, s.state(routes, current.failure)); changed {
			if err := publish(state); err == nil {
				live = &state
			} else if ctx.Err() == nil {
				s.log.Error("the routes from Docker were not applied", "error", err)
				retry = time.After(republishAfter)
			}
		}
		select {
		case reading := <-readings:
			current = current.take(reading, time.Now())
		case <-expiry:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// state returns a copy of the routes that [reuse.Unchanged] may write to, with the failure, if any.
func (s *Source) state(routes route.State, failure error) route.State {
	state := route.State{Hosts: slices.Clone(routes.Hosts), Backends: maps.Clone(routes.Backends), Problems: slices.Clone(routes.Problems)}
	if state.Degraded = failure != nil; state.Degraded {
		state.Problems = append(state.Problems, route.Problem{Origin: "Docker engine " + s.engine.Endpoint, Message: "the last known routes stay in use: " + failure.Error()})
	}
	return state
}

// awaitFirst returns the first view that may be served, or false if ctx ends. It logs
// the reason for the wait, because until then there is nothing to attach a problem to.
func (s *Source) awaitFirst(ctx context.Context, readings <-chan engine.Reading) (view, bool) {
	current := view{failure: errors.New("the engine has not answered yet")}
	var patience <-chan time.Time
	if last, _, ok := s.copy.Load(); ok {
		current.inventory, patience = last, time.After(localcopy.Patience)
	}
	var logged time.Time
	for {
		select {
		case reading := <-readings:
			// A node that is no manager has answered, and waiting would not change it.
			if current = current.take(reading, time.Now()); reading.Err == nil || errors.Is(reading.Err, engine.ErrNoManager) {
				return current, true
			}
			if time.Since(logged) >= remindEvery {
				logged = time.Now()
				s.log.Warn("waiting for the Docker engine", "endpoint", s.engine.Endpoint, "error", reading.Err)
			}
		case <-patience:
			return current, true
		case <-ctx.Done():
			return current, false
		}
	}
}
