package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/store"
)

const (
	// The pause between two looks at a step grows between these.
	firstLook = 50 * time.Millisecond
	lastLook  = 500 * time.Millisecond
	// noteEvery paces the commits that only say what a step waits for.
	noteEvery = time.Second
	// patience is how long a step bears with an API server that is away, beyond its own timeout.
	patience = 2 * time.Minute
)

var errCancelled = errors.New("it was cancelled")

// lead runs an account's operations, and forgets the oldest that have ended.
func (m *Manager) lead(ctx context.Context, account string) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	changed, stop := m.options.Store.Subscribe()
	defer stop()
	var running sync.Map
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		var ended []record
		for _, r := range m.stored() {
			if r.Account != account {
				continue
			} else if r.State.Over() {
				ended = append(ended, r)
			} else if _, taken := running.LoadOrStore(r.ID, true); !taken {
				tasks.Go(func() {
					defer running.Delete(r.ID)
					m.run(ctx, r.ID)
				})
			}
		}
		m.forget(ctx, ended[:max(0, len(ended)-maxFinished)])
	}
}

func (m *Manager) forget(ctx context.Context, ended []record) {
	var writes []store.Write
	for _, r := range ended {
		d := m.options.Store.Get(records().Key(r.ID))
		writes = append(writes, store.Write{Key: d.Key, Version: d.Version, Op: store.Delete})
		d = m.options.Store.Get(locks().Key(r.Lock))
		if holder, _ := locks().Decode(d); holder.Operation == r.ID {
			writes = append(writes, store.Write{Key: d.Key, Version: d.Version, Op: store.Delete})
		}
	}
	if len(writes) > 0 {
		_, _ = m.options.Store.Commit(ctx, writes...) // the next change tries again
	}
}

// run returns when the operation or ctx has ended. All that it knows is in the record.
func (m *Manager) run(ctx context.Context, id string) {
	var attempt *attempt
	for pause := firstLook; ; pause = min(pause*3/2, lastLook) {
		r, _, err := m.load(id)
		if err != nil || r.State.Over() || ctx.Err() != nil {
			return
		}
		i := slices.IndexFunc(r.Steps, func(s servergroup.Step) bool { return !s.State.Over() })
		// The former leader may have claimed the step just before it learned that its term was over.
		if attempt == nil || attempt.index != i || r.Runner != m.options.Store.ID {
			attempt = m.begin(ctx, r, i)
			pause = firstLook
		} else if m.look(ctx, r, attempt) {
			continue
		}
		if attempt == nil || attempt.looks > 0 {
			loop.Sleep(ctx, pause)
		}
	}
}

// attempt is this replica's work on one step.
type attempt struct {
	index int
	looks int
	// began is what the step's timeout counts from: while it had no runner, nobody waited or watched.
	began time.Time
	noted time.Time
	tally tally
}

// begin records that this replica works on a step, and returns nil if it cannot.
func (m *Manager) begin(ctx context.Context, r record, i int) *attempt {
	if i >= 0 && r.Runner == m.options.Store.ID && r.Steps[i].State == servergroup.Running {
		return &attempt{index: i, began: time.Now(), noted: time.Now()}
	}
	if r.Runner != "" && r.Runner != m.options.Store.ID {
		m.options.Log.Info("taking over an operation", "operation", r.ID, "from", r.Runner)
	}
	_, err := m.edit(ctx, r.ID, func(r *record) error {
		if r.State.Over() {
			return errCancelled
		}
		r.Runner = m.options.Store.ID
		r.advance(time.Now())
		return nil
	})
	if err != nil || i < 0 {
		return nil
	}
	return &attempt{index: i, began: time.Now(), noted: time.Now()}
}

// look does what it can of a step, and reports whether that has ended.
func (m *Manager) look(ctx context.Context, r record, a *attempt) (ended bool) {
	a.looks++
	seen, err := m.work(ctx, r, a)
	ended = err != nil || seen.waitingFor == ""
	if ctx.Err() != nil || !ended && (seen.waitingFor == r.Steps[a.index].WaitingFor || time.Since(a.noted) < noteEvery) {
		return false
	}
	a.noted = time.Now()
	r, storeErr := m.edit(ctx, r.ID, func(r *record) error {
		if r.State.Over() || r.Runner != m.options.Store.ID || r.Steps[a.index].State != servergroup.Running {
			return errCancelled // another replica has taken over
		}
		if r.Steps[a.index].WaitingFor = seen.waitingFor; ended {
			r.Warnings = append(r.Warnings, seen.warnings...)
			r.endStep(a.index, err, time.Now())
		}
		return nil
	})
	if storeErr == nil && r.State.Over() {
		m.options.Log.Info("an operation has ended", "operation", r.ID, "type", r.Type, "name", r.Name, "state", r.State, "error", r.Error)
	}
	return ended && storeErr == nil
}

// work returns an error only if the step has failed for good.
func (m *Manager) work(ctx context.Context, r record, a *attempt) (finding, error) {
	step, age := r.Work[a.index], time.Since(a.began)
	// A step without a timeout is a few writes. Half of them could leave a Deployment paused, or some pods disabled.
	if r.Cancelled && !r.Undoing && (step.Timeout > 0 || a.looks <= 1) {
		return finding{}, errCancelled
	}
	s, err := m.site(r.Scope)
	if err != nil {
		return finding{}, err
	}
	w := &worker{site: s, manager: m, operation: r.ID, step: step, tally: &a.tally, late: step.Timeout > 0 && age >= time.Duration(step.Timeout)}
	seen, err := w.do(ctx)
	if isPassing(err) {
		seen, err = waiting("Kubernetes: %v", asRefusal(err)), nil
	}
	if limit := time.Duration(step.Timeout) + patience; err == nil && seen.waitingFor != "" && age >= limit {
		err = failure("it has waited %s for %s", limit, seen.waitingFor)
	}
	return seen, asRefusal(err)
}

// endStep goes on to the next, which after a failure is the first of the undo, if there is one.
func (r *record) endStep(i int, cause error, now time.Time) {
	step := &r.Steps[i]
	step.State, step.WaitingFor, step.Ended = servergroup.Succeeded, "", now.UTC()
	if cause == nil {
		r.advance(now)
		return
	}
	step.State, cause = servergroup.Failed, fmt.Errorf("%s: %w", step.Text, cause)
	switch {
	case r.Undoing:
		r.finish(servergroup.Failed, fmt.Errorf("%s; it could not be rolled back: %w", r.Error, cause), now)
	case !r.Work[i].Reverts || len(r.Undo) == 0:
		r.finish(servergroup.Failed, cause, now)
	default:
		r.skipRest()
		r.Error, r.Undoing = cause.Error(), true
		r.schedule(r.Undo)
		r.advance(now)
	}
}

// advance starts the first step that has not ended, or else ends the operation.
func (r *record) advance(now time.Time) {
	switch i := slices.IndexFunc(r.Steps, func(s servergroup.Step) bool { return !s.State.Over() }); {
	case i >= 0:
		if r.State, r.Steps[i].State = servergroup.Running, servergroup.Running; r.Steps[i].Started.IsZero() {
			r.Steps[i].Started = now.UTC()
		}
	case r.Undoing:
		r.finish(servergroup.RolledBack, nil, now)
	default:
		r.finish(servergroup.Succeeded, nil, now)
	}
}

func (r *record) finish(state servergroup.State, cause error, now time.Time) {
	r.skipRest()
	if r.State, r.Ended, r.Work, r.Undo = state, now.UTC(), nil, nil; cause != nil {
		r.Error = cause.Error()
	}
}

func (r *record) skipRest() {
	for i := range r.Steps {
		if !r.Steps[i].State.Over() {
			r.Steps[i].State = servergroup.Skipped
		}
	}
}
