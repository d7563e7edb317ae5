package kubernetes

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/store"
)

const (
	// partSize is below the 1 MiB that a Secret holds.
	partSize = 960 << 10
	// maxTransfers is how many parts of a segment travel at once.
	maxTransfers = 4
	// uploadGrace keeps a sweep from making a live writer start over. Safety does not depend on it.
	uploadGrace = 5 * time.Minute
)

var errPartMissing = errors.New("a part of the store is missing")

// record is a document, or its deletion.
type record struct {
	store.Document
	Deleted bool `json:"deleted,omitempty"`
	// Frees is the size of the data that a deletion has left in an older record.
	Frees int `json:"frees,omitempty"`
}

// sizeOf estimates the bytes that records take.
func sizeOf(records []record) (size int) {
	const overhead = 64
	for _, r := range records {
		size += len(r.Kind) + len(r.Name) + len(r.Data) + overhead
	}
	return size
}

// weightOf adds what merging the records would free, so that deleted documents do not linger.
func weightOf(records []record) int {
	weight := sizeOf(records)
	for _, r := range records {
		weight += r.Frees
	}
	return weight
}

// layer has at most one record for each key.
type layer map[store.Key]record

// add keeps the later of two records for one key.
func (l layer) add(r record) {
	if r.Version > l[r.Key].Version {
		l[r.Key] = r
	}
}

// segment is a list of records, as compressed JSON that is cut into immutable Secrets.
type segment struct {
	ID     string `json:"id"`
	Parts  int    `json:"parts"`
	Weight int    `json:"weight"`
	// Through is the highest version in it, and that of the records which have none.
	// A commit leaves versions out, so that it need not upload again after a lost race.
	Through store.Revision `json:"through"`
}

func (g segment) partName(i int) string { return fmt.Sprintf("sluice-segment-%s-%d", g.ID, i) }

// upload returns a new segment, for the caller to set Through and to name in the head.
func (s *Store) upload(ctx context.Context, records []record) (segment, error) {
	var packed bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err != nil {
		return segment{}, err
	}
	if err := errors.Join(json.NewEncoder(packer).Encode(records), packer.Close()); err != nil {
		return segment{}, err
	}
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	g := segment{ID: strings.ToLower(rand.Text()), Parts: len(parts), Weight: weightOf(records)}
	return g, g.eachPart(ctx, func(ctx context.Context, i int) error {
		meta := newMeta(g.partName(i), roleSegment)
		expireIn(&meta, uploadGrace)
		return s.secrets.create(ctx, &corev1.Secret{ObjectMeta: meta, Type: secretType, Immutable: new(true), Data: map[string][]byte{dataField: parts[i]}})
	})
}

func (s *Store) download(ctx context.Context, g segment) (layer, error) {
	parts := make([][]byte, max(0, g.Parts))
	err := g.eachPart(ctx, func(ctx context.Context, i int) error {
		var secret corev1.Secret
		found, err := s.secrets.get(ctx, g.partName(i), &secret)
		if err == nil && !found {
			return fmt.Errorf("%w: restore the Secret %s, or %s", errPartMissing, g.partName(i), startOver)
		}
		parts[i] = secret.Data[dataField]
		return err
	})
	if err != nil {
		return nil, err
	}
	records, err := unpack(slices.Concat(parts...))
	if err != nil {
		return nil, fmt.Errorf("the segment %s of the store is damaged: %s", g.ID, startOver)
	}
	l := make(layer, len(records))
	for _, r := range records {
		r.Version = cmp.Or(r.Version, g.Through)
		l.add(r)
	}
	return l, nil
}

func unpack(packed []byte) (records []record, _ error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker) // to the end, where the checksum is
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &records)
	return records, err
}

func (s *Store) discard(ctx context.Context, g segment) error {
	return g.eachPart(ctx, func(ctx context.Context, i int) error {
		return s.secrets.remove(ctx, metav1.ObjectMeta{Name: g.partName(i)})
	})
}

func (g segment) eachPart(ctx context.Context, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxTransfers)
	for i := range g.Parts {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// load returns the head's own records, and those of some of its segments. It
// fails with [errStale] if a compaction has removed one since the head was read.
func (s *Store) load(ctx context.Context, h *head, segments []segment) ([]layer, error) {
	s.segments.keepOnly(h)
	layers := []layer{make(layer, len(h.Recent))}
	for _, r := range h.Recent {
		layers[0].add(r)
	}
	for _, g := range segments {
		l, err := s.fetch(ctx, g)
		if err != nil {
			return nil, err
		}
		layers = append(layers, l)
	}
	return layers, nil
}

func (s *Store) fetch(ctx context.Context, g segment) (layer, error) {
	if l := s.segments.get(g.ID); l != nil {
		return l, nil
	}
	l, err := s.download(ctx, g)
	if err == nil {
		s.segments.put(g.ID, l)
	} else if errors.Is(err, errPartMissing) {
		now, err := s.readHead(ctx)
		if err != nil {
			return nil, err
		}
		if !now.names(g.ID) {
			return nil, errStale
		}
	}
	return l, err
}

// segmentCache holds segments by id. As they never change, it is right even for a store that was rolled back.
type segmentCache struct {
	mu     sync.Mutex
	layers map[string]layer
}

func (c *segmentCache) get(id string) layer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.layers[id]
}

func (c *segmentCache) put(id string, l layer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layers == nil {
		c.layers = map[string]layer{}
	}
	c.layers[id] = l
}

func (c *segmentCache) keepOnly(h *head) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.layers, func(id string, _ layer) bool { return !h.names(id) })
}
