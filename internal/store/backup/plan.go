package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/store"
)

// maxCommitSize keeps a commit well below the 1 GiB that Redis and PostgreSQL take at once.
const maxCommitSize = 128 << 20

// Why an import is refused.
var (
	// ErrNotEmpty is for an import that was not told to replace what the store holds.
	ErrNotEmpty = errors.New("the store is not empty")
	// ErrNewer holds even then.
	ErrNewer = errors.New("an import does not overwrite what a newer Sluice wrote")
)

// Plan is what an import does.
type Plan struct {
	Created, Replaced, Deleted, Unchanged int
	// Commits delete last, so that one which fails leaves too much rather than too little.
	Commits [][]store.Write

	head store.Head
	size int // of the last commit
}

// NewPlan leads from all that a store holds to the documents of an export. Without
// replace, the store may hold only what replicas write by themselves when they start.
func NewPlan(current store.Changes, documents []store.Document, replace bool) (Plan, error) {
	stored := make(map[store.Key]store.Document, len(current.Documents))
	for _, d := range current.Documents {
		if d.Key == store.AcceptanceKey() && d.Schema() > store.Acceptances().Schema {
			return Plan{}, newer(d, store.Acceptances().Schema)
		}
		if !replace && !isIncidental(d) {
			return Plan{}, fmt.Errorf("%w: it holds %q", ErrNotEmpty, d.String())
		}
		stored[d.Key] = d
	}

	p := Plan{head: current.Head}
	for _, d := range documents {
		if d.Key == store.AcceptanceKey() {
			continue
		}
		old, exists := stored[d.Key]
		delete(stored, d.Key)
		switch {
		case !exists:
			p.Created++
		case bytes.Equal(old.Data, d.Data):
			p.Unchanged++
			continue
		case old.Schema() > max(1, d.Schema()):
			return Plan{}, newer(old, d.Schema())
		default:
			p.Replaced++
		}
		p.add(store.Write{Key: d.Key, Version: old.Version, Data: d.Data})
	}
	for _, d := range current.Documents {
		_, surplus := stored[d.Key]
		if d.Key == store.AcceptanceKey() {
			// The new acceptance takes its place, which it cannot if this one is unreadable.
			surplus = !isIncidental(d)
		}
		if surplus && replace {
			p.Deleted++
			p.add(store.Write{Key: d.Key, Version: d.Version, Op: store.Delete})
		}
	}
	return p, nil
}

// isIncidental reports a sound document that a store gets without anyone having put something in it.
func isIncidental(d store.Document) bool {
	if d.Key == store.AcceptanceKey() {
		_, err := store.Acceptances().Decode(d)
		return err == nil
	}
	return d.Kind == "secret" && d.Schema() > 0
}

func newer(d store.Document, imported int) error {
	return fmt.Errorf("%w: %q has schema %d and would get %d, so delete it first, or import into an empty store", ErrNewer, d.String(), d.Schema(), imported)
}

func (p *Plan) add(w store.Write) {
	if n := len(p.Commits); n == 0 || len(p.Commits[n-1]) == store.MaxWrites || p.size+len(w.Data) > maxCommitSize {
		p.Commits, p.size = append(p.Commits, nil), 0
	}
	last := &p.Commits[len(p.Commits)-1]
	*last, p.size = append(*last, w), p.size+len(w.Data)
}

// Apply makes the commits, and then has every replica follow the store.
func (p Plan) Apply(ctx context.Context, s store.Store) (store.Head, error) {
	head := p.head
	for i, writes := range p.Commits {
		var err error
		switch head, err = s.Commit(ctx, head, writes); {
		case err == nil:
		case i > 0:
			return store.Head{}, fmt.Errorf("the import stopped after %d of %d commits, so run it again with --replace: %w", i, len(p.Commits), err)
		case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrReplaced), errors.Is(err, store.ErrInvalid):
			return store.Head{}, fmt.Errorf("nothing was imported: %w", err)
		default:
			return store.Head{}, fmt.Errorf("the store did not confirm the import, so run it again with --replace: %w", err)
		}
	}
	head, err := store.Accept(ctx, s)
	if err != nil {
		return store.Head{}, fmt.Errorf(`the documents are imported, but replicas may wait for "sluice store accept": %w`, err)
	}
	return head, nil
}
