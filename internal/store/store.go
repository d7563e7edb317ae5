// Package store is the contract of the place where replicas keep what they
// share. Each backend is a package below this one, and passes one suite.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Store holds documents, leases and expiring keys. All its methods are safe for
// concurrent use, return when ctx ends, and work again once an outage is over.
type Store interface {
	// Get returns one document, or [ErrNotFound].
	Get(ctx context.Context, key Key) (Document, error)

	// Changes returns what has changed after a revision, as of one head. For
	// revision zero, or one that the backend no longer remembers, or one beyond
	// its head, it lists every document.
	Changes(ctx context.Context, since Revision) (Changes, error)

	// Commit applies all writes or none, durably, and advances the revision by
	// one. It fails with [ErrConflict] unless each document is at the version that
	// its write names, and with [ErrReplaced] unless the store follows seen.
	Commit(ctx context.Context, seen Head, writes []Write) (Head, error)

	// Watch calls changed once it is listening, and soon after each commit by
	// anyone. Calls may be merged. It returns when ctx ends or contact is lost.
	Watch(ctx context.Context, changed func()) error

	// Acquire takes or renews a lease for ttl, and reports whether holder has it.
	Acquire(ctx context.Context, lease, holder string, ttl time.Duration) (bool, error)
	// Release gives a lease up, if holder has it.
	Release(ctx context.Context, lease, holder string) error

	// SetExpiring keeps a value for ttl; a ttl of zero removes it. Expiring keys
	// are apart from documents, and neither advance the revision nor wake a watch.
	SetExpiring(ctx context.Context, key Key, value []byte, ttl time.Duration) error
	// GetExpiring returns one value, or [ErrNotFound].
	GetExpiring(ctx context.Context, key Key) ([]byte, error)
	// ListExpiring returns the values of one kind, by name.
	ListExpiring(ctx context.Context, kind string) (map[string][]byte, error)

	Close() error
}

// The errors that callers act on. Any other means that the store cannot be reached.
var (
	ErrNotFound = errors.New("there is no such document")
	ErrConflict = errors.New("a document has changed since it was read")
	ErrReplaced = errors.New("the store has been emptied, replaced or rolled back")
	ErrInvalid  = errors.New("the store cannot take this write")
)

// Limits that every backend enforces, so that any export fits any other. A Secret holds 1 MiB.
const (
	MaxDocumentSize = 900 << 10
	MaxWrites       = 20_000
	MaxNameLength   = 512
)

// Revision counts commits.
type Revision uint64

// Head is where a store stands.
type Head struct {
	// Identity is random, and written when the store is made. A backend that is
	// made only by its first write has none until then.
	Identity string   `json:"identity"`
	Revision Revision `json:"revision"`
}

// Follows reports whether h is seen, or a later head of the same store. Every head follows the zero one.
func (h Head) Follows(seen Head) bool {
	return seen.Revision == 0 || h.Identity == seen.Identity && h.Revision >= seen.Revision
}

// Key names a document or an expiring value. A kind is lower-case letters; a name is any UTF-8 text without NUL.
type Key struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (k Key) String() string { return k.Kind + "/" + k.Name }

// Document is a stored value. Its data is never changed in place.
type Document struct {
	Key
	// Version is the revision of the commit that last wrote it, and zero for one that does not exist.
	Version Revision `json:"version"`
	Data    []byte   `json:"data"`
}

// Changes leads from one head to a later one.
type Changes struct {
	Head Head
	// Complete says that Documents holds every document, so that any other is gone.
	Complete  bool
	Documents []Document
	Deleted   []Key
}

// Write is one part of a commit.
type Write struct {
	Key
	// Version is that which the document must have; zero means that it must not exist.
	Version Revision
	Op      Op
	Data    []byte
}

// Op is what a write does.
type Op uint8

// The operations.
const (
	Put Op = iota
	Delete
	// Check only makes the commit depend on the document's version.
	Check
)

// CheckWrites returns [ErrInvalid], with the reason, for a commit that no backend may take.
func CheckWrites(writes []Write) error {
	if len(writes) == 0 || len(writes) > MaxWrites {
		return fmt.Errorf("%w: a commit has from 1 to %d writes, not %d", ErrInvalid, MaxWrites, len(writes))
	}
	seen := make(map[Key]bool, len(writes))
	for _, w := range writes {
		switch {
		case !w.valid():
			return fmt.Errorf("%w: %.80q is not a valid key", ErrInvalid, w.String())
		case seen[w.Key]:
			return fmt.Errorf("%w: %s is written twice", ErrInvalid, w.Key)
		case len(w.Data) > MaxDocumentSize:
			return fmt.Errorf("%w: %s has %d bytes, and a document holds at most 900 KiB", ErrInvalid, w.Key, len(w.Data))
		}
		seen[w.Key] = true
	}
	return nil
}

func (k Key) valid() bool {
	return k.Kind != "" && len(k.Kind) <= 32 && strings.Trim(k.Kind, "abcdefghijklmnopqrstuvwxyz") == "" &&
		k.Name != "" && len(k.Name) <= MaxNameLength && utf8.ValidString(k.Name) && !strings.Contains(k.Name, "\x00")
}
