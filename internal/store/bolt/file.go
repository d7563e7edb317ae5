package bolt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"

	"github.com/sluice/sluice/internal/store"
)

// format rises when an older Sluice would misread a file.
const format = "1"

// The buckets. Numbers are eight bytes, big-endian, and a key is "kind/name".
const (
	headBucket      = "sluice"    // "format" and "identity"; its sequence is the revision
	documentsBucket = "documents" // key: version, data
	journalBucket   = "journal"   // revision: the keys that it touched, each ended by NUL
	leasesBucket    = "leases"    // name: deadline in Unix milliseconds, holder
	expiringBucket  = "expiring"  // key: deadline, value
)

const lockRetry = 2 * time.Millisecond

var errDamaged = errors.New(`it is damaged or not a store, and is left as it is: move it away and restore a backup with "sluice store import"`)

// transaction is an open store file.
type transaction struct {
	*bbolt.Tx
	head store.Head
}

func (tx transaction) bucket(name string) *bbolt.Bucket { return tx.Bucket([]byte(name)) }

// view calls read, unless nothing was ever written.
func (s *Store) view(ctx context.Context, read func(transaction) error) error {
	return s.inTurn(ctx, func() error {
		return s.inspect(ctx, func(tx transaction) error {
			_ = s.tighten() // a backup on a read-only disk can still be exported
			return read(tx)
		})
	})
}

// update makes the store if need be, and returns once what write did is on disk.
func (s *Store) update(ctx context.Context, write func(transaction) error) error {
	return s.inTurn(ctx, func() error {
		// Merely opening a file for writing may change it, so it is judged first.
		exists := false
		err := s.inspect(ctx, func(transaction) error {
			exists = true
			return nil
		})
		if err == nil && !exists {
			err = s.create()
		}
		if err == nil {
			err = s.tighten()
		}
		if err != nil {
			return err
		}
		return s.transact(ctx, true, write)
	})
}

// inTurn queues this process's calls, as the file's lock can only be polled.
func (s *Store) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s: %w", s.path, ctx.Err())
	}
	err := work()
	if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrReplaced) {
		return err
	}
	return fmt.Errorf("the store file %s: %w", s.path, err)
}

func (s *Store) inspect(ctx context.Context, read func(transaction) error) error {
	switch info, err := os.Stat(s.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return nil
	}
	return s.transact(ctx, false, read)
}

// create makes an empty file whose name survives a power cut.
func (s *Store) create() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// tighten keeps other users from the private keys in the file.
func (s *Store) tighten() error {
	info, err := os.Stat(s.path)
	if err != nil || info.Mode()&0o077 == 0 {
		return err
	}
	return os.Chmod(s.path, info.Mode()&0o700)
}

func (s *Store) transact(ctx context.Context, writable bool, work func(transaction) error) (err error) {
	var file *os.File
	// Where pages are damaged or cut off, bbolt panics or reads beyond its map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			// After a panic inside Open, a map that nobody can remove would keep the lock.
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
			file.Close()
			err = fmt.Errorf("%w (%v)", errDamaged, cause)
		}
	}()
	db, err := s.lock(ctx, &bbolt.Options{
		ReadOnly: !writable,
		Timeout:  time.Nanosecond, // one attempt
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	})
	if err != nil {
		return err
	}
	defer db.Close()
	run := db.View
	if writable {
		run = db.Update
	}
	return run(func(raw *bbolt.Tx) error {
		if info, err := file.Stat(); err != nil || info.Size() < raw.Size() {
			return errors.Join(errDamaged, err)
		}
		if first, _ := raw.Cursor().First(); first == nil {
			if !writable {
				return nil
			}
			if err := initialize(raw); err != nil {
				return err
			}
		}
		head, err := readHead(raw)
		if err != nil {
			return err
		}
		return work(transaction{raw, head})
	})
}

func (s *Store) lock(ctx context.Context, options *bbolt.Options) (*bbolt.DB, error) {
	for ctx.Err() == nil {
		db, err := bbolt.Open(s.path, 0o600, options)
		if _, system := errors.AsType[syscall.Errno](err); err == nil || system {
			return db, err
		}
		if !errors.Is(err, bberrors.ErrTimeout) {
			return nil, fmt.Errorf("%w (%w)", errDamaged, err)
		}
		time.Sleep(lockRetry)
	}
	return nil, fmt.Errorf("waiting for its lock: %w", ctx.Err())
}

func initialize(tx *bbolt.Tx) error {
	for _, name := range []string{headBucket, documentsBucket, journalBucket, leasesBucket, expiringBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	head := tx.Bucket([]byte(headBucket))
	return errors.Join(head.Put([]byte("format"), []byte(format)), head.Put([]byte("identity"), []byte(rand.Text())))
}

func readHead(tx *bbolt.Tx) (store.Head, error) {
	head := tx.Bucket([]byte(headBucket))
	if head == nil {
		return store.Head{}, errDamaged
	}
	if found := head.Get([]byte("format")); string(found) != format {
		return store.Head{}, fmt.Errorf("it has format %.8q, and this Sluice knows only %s, so upgrade it", found, format)
	}
	return store.Head{Identity: string(head.Get([]byte("identity"))), Revision: store.Revision(head.Sequence())}, nil
}
