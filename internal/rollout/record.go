package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/store"
)

// record is an operation as it is stored.
type record struct {
	servergroup.Operation

	// Lock names the document that keeps a cluster to one operation at a time.
	Lock string `json:"lock"`
	// Work has the action behind each of the steps. It and Undo are dropped at the end.
	Work []plan.Step `json:"work,omitempty"`
	Undo []plan.Step `json:"undo,omitempty"`
	// Undoing says that the last steps are those of Undo.
	Undoing bool `json:"undoing,omitempty"`
}

func (r *record) schedule(steps []plan.Step) {
	for _, s := range steps {
		r.Work, r.Steps = append(r.Work, s), append(r.Steps, servergroup.Step{Text: s.Text, State: servergroup.Pending})
	}
}

func records() store.Kind[record] { return store.Kind[record]{Name: "operation", Schema: 1} }

// lock names a cluster's last operation. It stays after that has ended, so that a plan which was made meanwhile is not stored.
type lock struct {
	Operation string `json:"operation"`
}

func locks() store.Kind[lock] { return store.Kind[lock]{Name: "operationlock", Schema: 1} }

// stored leaves out what a newer Sluice has written. Its lock still holds.
func (m *Manager) stored() (all []record) {
	documents, _ := m.options.Store.List(records().Name)
	for _, d := range documents {
		if r, err := records().Decode(d); err == nil {
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b record) int { return a.Created.Compare(b.Created) })
	return all
}

func (m *Manager) load(id string) (record, store.Document, error) {
	d := m.options.Store.Get(records().Key(id))
	if d.Version == 0 {
		return record{}, d, &manifest.Error{Code: manifest.NotFound, Details: manifest.Details{Object: fmt.Sprintf("operation/%.80s", id), Reason: "it is not in the store"}}
	}
	r, err := records().Decode(d)
	if err != nil {
		return r, d, manifest.Errorf(manifest.Unreadable, "", "%v", err)
	}
	return r, d, nil
}

// edit changes a record, and loses no other writer's change.
func (m *Manager) edit(ctx context.Context, id string, change func(*record) error) (record, error) {
	for attempt := 1; ; attempt++ {
		r, current, err := m.load(id)
		if err == nil {
			err = change(&r)
		}
		if err != nil {
			return r, err
		}
		write, err := records().Put(current, r)
		if err == nil {
			_, err = m.options.Store.Commit(ctx, write)
		}
		if err == nil {
			return r, nil
		} else if !errors.Is(err, store.ErrConflict) || attempt == maxAttempts {
			return r, unavailable(err)
		}
	}
}
