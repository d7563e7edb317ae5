package bolt

import (
	"bytes"
	"context"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/store"
)

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, lease, holder string, ttl time.Duration) (held bool, err error) {
	err = s.update(ctx, func(tx transaction) error {
		leases := tx.bucket(leasesBucket)
		current, taken := live(leases.Get([]byte(lease)))
		if held = !taken || string(current) == holder; !held {
			return nil
		}
		return keep(leases, lease, []byte(holder), ttl)
	})
	return held && err == nil, err
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, lease, holder string) error {
	return s.remove(ctx, leasesBucket, lease, func(current []byte) bool { return string(current) == holder })
}

// SetExpiring implements [store.Store].
func (s *Store) SetExpiring(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return s.remove(ctx, expiringBucket, key.String(), func([]byte) bool { return true })
	}
	return s.update(ctx, func(tx transaction) error { return keep(tx.bucket(expiringBucket), key.String(), value, ttl) })
}

// GetExpiring implements [store.Store].
func (s *Store) GetExpiring(ctx context.Context, key store.Key) (value []byte, err error) {
	found := false
	err = s.view(ctx, func(tx transaction) error {
		value, found = live(tx.bucket(expiringBucket).Get([]byte(key.String())))
		return nil
	})
	if err == nil && !found {
		return nil, store.ErrNotFound
	}
	return value, err
}

// ListExpiring implements [store.Store].
func (s *Store) ListExpiring(ctx context.Context, kind string) (map[string][]byte, error) {
	values, prefix := map[string][]byte{}, []byte(kind+"/")
	err := s.view(ctx, func(tx transaction) error {
		cursor := tx.bucket(expiringBucket).Cursor()
		for key, record := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, record = cursor.Next() {
			if value, ok := live(record); ok {
				values[string(key[len(prefix):])] = value
			}
		}
		return nil
	})
	return values, err
}

// remove looks before it writes, so that it never makes the file.
func (s *Store) remove(ctx context.Context, bucket, key string, matches func(value []byte) bool) error {
	found := false
	find := func(tx transaction) error {
		value, ok := live(tx.bucket(bucket).Get([]byte(key)))
		if found = ok && matches(value); found && tx.Writable() {
			return tx.bucket(bucket).Delete([]byte(key))
		}
		return nil
	}
	if err := s.view(ctx, find); err != nil || !found {
		return err
	}
	return s.update(ctx, find)
}

// keep writes a value, and drops those that have expired.
func keep(bucket *bbolt.Bucket, key string, value []byte, ttl time.Duration) error {
	cursor := bucket.Cursor()
	for other, record := cursor.First(); other != nil; {
		if !expired(record) {
			other, record = cursor.Next()
			continue
		}
		if err := cursor.Delete(); err != nil {
			return err
		}
		other, record = cursor.Seek(other) // Next would skip one
	}
	return bucket.Put([]byte(key), record(time.Now().Add(ttl).UnixMilli(), value))
}

func expired(record []byte) bool {
	deadline, _ := split(record)
	return int64(deadline) < time.Now().UnixMilli()
}

func live(record []byte) (value []byte, ok bool) {
	if expired(record) {
		return nil, false
	}
	_, value = split(record)
	return bytes.Clone(value), true
}
