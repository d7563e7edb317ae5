// Package bolt is the store in a bbolt file. The file is open, and locked, only
// for the length of each call, so that the processes of one machine can share it.
package bolt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/store"
)

const (
	// history is how many commits the journal holds. It is part of the format.
	history = 1000
	// watchEvery is how often a watch looks at the file, which need not exist, nor its folder.
	watchEvery = 100 * time.Millisecond
	// timeGrain is how far apart two writes can be, and yet leave the same modification time.
	timeGrain = time.Second
)

// Store implements [store.Store].
type Store struct {
	path string
	turn chan struct{}
}

// New returns the store at path. The first write makes the file.
func New(path string) *Store { return &Store{path: path, turn: make(chan struct{}, 1)} }

// Close implements [store.Store].
func (*Store) Close() error { return nil }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (d store.Document, err error) {
	err = s.view(ctx, func(tx transaction) error {
		d = document(key.String(), tx.bucket(documentsBucket).Get([]byte(key.String())))
		return nil
	})
	if err == nil && d.Version == 0 {
		return store.Document{}, store.ErrNotFound
	}
	return d, err
}

// Changes implements [store.Store].
func (s *Store) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	changes := store.Changes{Complete: true}
	err := s.view(ctx, func(tx transaction) error {
		documents := tx.bucket(documentsBucket)
		changes.Head = tx.head
		if since == 0 || since > tx.head.Revision || tx.head.Revision-since > history {
			return documents.ForEach(func(key, value []byte) error {
				changes.Documents = append(changes.Documents, document(string(key), value))
				return nil
			})
		}
		changes.Complete = false
		var touched []string
		journal := tx.bucket(journalBucket).Cursor()
		for revision, keys := journal.Seek(record(since+1, nil)); revision != nil; revision, keys = journal.Next() {
			touched = slices.AppendSeq(touched, strings.FieldsFuncSeq(string(keys), func(r rune) bool { return r == 0 }))
		}
		slices.Sort(touched)
		for _, key := range slices.Compact(touched) {
			if d := document(key, documents.Get([]byte(key))); d.Version != 0 {
				changes.Documents = append(changes.Documents, d)
			} else {
				changes.Deleted = append(changes.Deleted, d.Key)
			}
		}
		return nil
	})
	return changes, err
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if err := store.CheckWrites(writes); err != nil {
		return store.Head{}, err
	}
	// bbolt splits no page before the end, so only writes in order take linear time.
	writes = slices.SortedFunc(slices.Values(writes), func(a, b store.Write) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	var head store.Head
	err := s.update(ctx, func(tx transaction) error {
		if !tx.head.Follows(seen) {
			return store.ErrReplaced
		}
		head = store.Head{Identity: tx.head.Identity, Revision: tx.head.Revision + 1}
		return tx.apply(head.Revision, writes)
	})
	if err != nil {
		return store.Head{}, err
	}
	return head, nil
}

func (tx transaction) apply(revision store.Revision, writes []store.Write) error {
	documents, journal := tx.bucket(documentsBucket), tx.bucket(journalBucket)
	var touched []byte
	for _, w := range writes {
		key := []byte(w.String())
		if version, _ := split(documents.Get(key)); store.Revision(version) != w.Version {
			return store.ErrConflict
		}
		var err error
		switch w.Op {
		case store.Put:
			err = documents.Put(key, record(revision, w.Data))
		case store.Delete:
			err = documents.Delete(key)
		case store.Check:
			continue
		}
		if err != nil {
			return err
		}
		touched = append(append(touched, key...), 0)
	}
	if revision > history {
		if err := journal.Delete(record(revision-history, nil)); err != nil {
			return err
		}
	}
	return errors.Join(journal.Put(record(revision, nil), touched), tx.bucket(headBucket).SetSequence(uint64(revision)))
}

// Watch implements [store.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error {
	var (
		known   *store.Head
		settled fs.FileInfo // of the file that known is of, if a write would show in it
	)
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		info, err := os.Stat(s.path)
		if err != nil || !os.SameFile(info, settled) || !info.ModTime().Equal(settled.ModTime()) {
			if settled = nil; err == nil && time.Since(info.ModTime()) > timeGrain {
				settled = info
			}
			var head store.Head
			if err := s.view(ctx, func(tx transaction) error {
				head = tx.head
				return nil
			}); err != nil {
				return err
			}
			if known == nil || *known != head {
				known = &head
				changed()
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// record puts a version or a deadline before data.
func record[N store.Revision | int64](number N, data []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(data)), uint64(number)), data...)
}

// split undoes [record]. What does not exist has the number zero.
func split(record []byte) (number uint64, data []byte) {
	if record == nil {
		return 0, nil
	}
	return binary.BigEndian.Uint64(record), record[8:]
}

func document(key string, record []byte) store.Document {
	kind, name, _ := strings.Cut(key, "/")
	version, data := split(record)
	return store.Document{Key: store.Key{Kind: kind, Name: name}, Version: store.Revision(version), Data: bytes.Clone(data)}
}
