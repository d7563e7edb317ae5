package kubernetes

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

// Every replica reads the head after each commit, so it stays small.
const (
	// recentSize is the largest commit that goes into the head, and where compaction begins to empty it.
	recentSize = 16 << 10
	// maxRecentSize is reached only while compaction lags. It fits a Secret even with every character escaped.
	maxRecentSize = 128 << 10
)

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (d store.Document, _ error) {
	err := retry(ctx, func() error {
		h, err := s.readHead(ctx)
		if err != nil {
			return err
		}
		layers, err := s.load(ctx, h, h.Segments)
		if d = lookUp(layers, key); err == nil && d.Version == 0 {
			return store.ErrNotFound
		}
		return err
	})
	return d, err
}

// lookUp returns the zero document for one that does not exist.
func lookUp(layers []layer, key store.Key) store.Document {
	var latest record
	for _, l := range layers {
		if r := l[key]; r.Version > latest.Version {
			latest = r
		}
	}
	if latest.Deleted {
		return store.Document{}
	}
	return latest.Document
}

// merge returns each key's latest record, if that is after since.
func merge(layers []layer, since store.Revision) layer {
	merged := layer{}
	for _, l := range layers {
		for _, r := range l {
			if r.Version > since {
				merged.add(r)
			}
		}
	}
	return merged
}

// Changes implements [store.Store].
func (s *Store) Changes(ctx context.Context, since store.Revision) (changes store.Changes, _ error) {
	err := retry(ctx, func() (err error) {
		changes, err = s.readChanges(ctx, since)
		return err
	})
	return changes, err
}

func (s *Store) readChanges(ctx context.Context, since store.Revision) (store.Changes, error) {
	h, err := s.readHead(ctx)
	if err != nil {
		return store.Changes{}, err
	}
	if since < h.Forgotten || since > h.Revision {
		since = 0
	}
	layers, err := s.load(ctx, h, slices.DeleteFunc(slices.Clone(h.Segments), func(g segment) bool { return g.Through <= since }))
	if err != nil {
		return store.Changes{}, err
	}
	changes := store.Changes{Head: h.Head, Complete: since == 0}
	for key, r := range merge(layers, since) {
		if !r.Deleted {
			changes.Documents = append(changes.Documents, r.Document)
		} else if !changes.Complete {
			changes.Deleted = append(changes.Deleted, key)
		}
	}
	return changes, nil
}

// commit is what lasts from one attempt at a commit to the next.
type commit struct {
	seen   store.Head
	writes []store.Write
	// uploaded holds its records, if it has an id. It was made under fence.
	uploaded segment
	fence    string
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, seen store.Head, writes []store.Write) (result store.Head, _ error) {
	if err := store.CheckWrites(writes); err != nil {
		return result, err
	}
	c := &commit{seen: seen, writes: writes}
	select {
	case s.committing <- struct{}{}:
		defer func() { <-s.committing }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	err := retry(ctx, func() (err error) {
		result, err = s.attempt(ctx, c)
		return err
	})
	return result, err
}

func (s *Store) attempt(ctx context.Context, c *commit) (store.Head, error) {
	h, err := s.readHead(ctx)
	if err != nil {
		return store.Head{}, err
	}
	if !h.Follows(c.seen) {
		return store.Head{}, store.ErrReplaced
	}
	layers, err := s.load(ctx, h, h.Segments)
	if err != nil {
		return store.Head{}, err
	}
	records, err := recordsOf(c.writes, layers)
	if err != nil {
		return store.Head{}, err
	}
	h.Revision++
	if err := s.attach(ctx, h, c, records); err != nil {
		return store.Head{}, err
	}
	if err := s.writeHead(ctx, h); err != nil {
		return store.Head{}, err
	}
	loop.Wake(s.wrote)
	if _, due := planCompaction(h); due {
		loop.Wake(s.crowded)
	}
	return h.Head, nil
}

// recordsOf returns records without versions, or [store.ErrConflict].
func recordsOf(writes []store.Write, layers []layer) (records []record, _ error) {
	for _, w := range writes {
		current := lookUp(layers, w.Key)
		if current.Version != w.Version {
			return nil, store.ErrConflict
		}
		switch w.Op {
		case store.Put:
			records = append(records, record{Document: store.Document{Key: w.Key, Data: w.Data}})
		case store.Delete:
			records = append(records, record{Document: store.Document{Key: w.Key}, Deleted: true, Frees: len(current.Data)})
		case store.Check:
		}
	}
	return records, nil
}

// attach puts a commit's records into h, or into a segment that h then names.
func (s *Store) attach(ctx context.Context, h *head, c *commit, records []record) (err error) {
	if size := sizeOf(records); c.uploaded.ID == "" && size <= recentSize && size+sizeOf(h.Recent) <= maxRecentSize {
		for _, r := range records {
			r.Version = h.Revision
			h.Recent = append(slices.DeleteFunc(h.Recent, func(old record) bool { return old.Key == r.Key }), r)
		}
		return nil
	}
	if c.uploaded.ID == "" || c.fence != h.Fence {
		c.fence = h.Fence
		if c.uploaded, err = s.upload(ctx, records); err != nil {
			return err
		}
	}
	c.uploaded.Through = h.Revision
	h.Segments = append(h.Segments, c.uploaded)
	return nil
}
