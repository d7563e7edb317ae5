package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

var errOvertaken = errors.New("another writer has compacted or swept the store")

// planCompaction chooses the segments to merge with the head's own records. Each
// that stays is over twice as heavy as all lighter ones together, so their number,
// and how often a record is rewritten, grow with the logarithm of the store's size.
func planCompaction(h *head) (inputs []segment, due bool) {
	byWeight := slices.SortedFunc(slices.Values(h.Segments), func(a, b segment) int { return cmp.Compare(a.Weight, b.Weight) })
	recent := weightOf(h.Recent)
	lighter := recent
	for i, g := range byWeight {
		if g.Weight <= 2*lighter {
			inputs = byWeight[:i+1]
		}
		lighter += g.Weight
	}
	return inputs, recent > recentSize || len(inputs) > 1
}

// compact merges records if that is due. Commits go on meanwhile.
func (s *Store) compact(ctx context.Context) error {
	before, err := s.readHead(ctx)
	if err != nil {
		return err
	}
	inputs, due := planCompaction(before)
	if !due {
		return nil
	}
	layers, err := s.load(ctx, before, inputs)
	if err != nil {
		return err
	}
	var records []record
	var through store.Revision
	forgotten := before.Forgotten
	for _, r := range merge(layers, 0) {
		// A deletion has to stay while another segment may hold what it deleted.
		if r.Deleted && len(inputs) == len(before.Segments) {
			forgotten = max(forgotten, r.Version)
		} else {
			records, through = append(records, r), max(through, r.Version)
		}
	}
	output, err := s.upload(ctx, records)
	if err != nil {
		return err
	}
	output.Through = through

	err = retry(ctx, func() error {
		h, err := s.readHead(ctx)
		switch {
		case err != nil || h.names(output.ID):
			return err
		case h.Fence != before.Fence || h.Compaction != before.Compaction || !h.Follows(before.Head):
			return errOvertaken
		}
		h.Recent = slices.DeleteFunc(h.Recent, func(r record) bool { return r.Version <= before.Revision })
		h.Segments = append(slices.DeleteFunc(h.Segments, func(g segment) bool { return slices.Contains(inputs, g) }), output)
		h.Compaction, h.Forgotten = output.ID, forgotten
		return s.writeHead(ctx, h)
	})
	loop.Wake(s.crowded) // the commits that came meanwhile may call for another
	if errors.Is(err, errOvertaken) {
		return s.discard(ctx, output)
	}
	if err != nil {
		return err // the head may name the output or not, and a sweep finds out
	}
	for _, g := range inputs {
		err = cmp.Or(err, s.discard(ctx, g))
	}
	return err
}
