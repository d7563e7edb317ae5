package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/store"
)

// Every deadline is by the server's clock, so that those of the replicas need not agree.
const (
	setValue = `
INSERT INTO sluice_expiring AS held (kind, name, value, deadline) VALUES ($1, $2, $3, clock_timestamp() + $4::interval)
ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value, deadline = excluded.deadline`

	takeLease = setValue + ` WHERE held.value = excluded.value OR held.deadline <= clock_timestamp()`

	// It waits for no row, and so cannot deadlock with another replica's.
	dropExpired = `
DELETE FROM sluice_expiring WHERE (kind, name) IN (SELECT kind, name FROM sluice_expiring WHERE deadline <= now() FOR UPDATE SKIP LOCKED)`

	leaseKind = ""
)

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, lease, holder string, ttl time.Duration) (held bool, err error) {
	err = s.transact(ctx, writing, func(b *pgx.Batch) {
		b.Queue(takeLease, leaseKind, []byte(lease), []byte(holder), ttl).Exec(wroteRow(&held))
		b.Queue(dropExpired)
	})
	return held && err == nil, err
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, lease, holder string) error {
	return s.transact(ctx, writing, func(b *pgx.Batch) {
		b.Queue(`DELETE FROM sluice_expiring WHERE kind = $1 AND name = $2 AND value = $3`, leaseKind, []byte(lease), []byte(holder))
	})
}

// SetExpiring implements [store.Store].
func (s *Store) SetExpiring(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	return s.transact(ctx, writing, func(b *pgx.Batch) {
		if ttl > 0 {
			b.Queue(setValue, key.Kind, []byte(key.Name), notNull(value), ttl)
		} else {
			b.Queue(`DELETE FROM sluice_expiring WHERE kind = $1 AND name = $2`, key.Kind, []byte(key.Name))
		}
		b.Queue(dropExpired)
	})
}

// GetExpiring implements [store.Store].
func (s *Store) GetExpiring(ctx context.Context, key store.Key) (value []byte, err error) {
	found := false
	err = s.transact(ctx, reading, func(b *pgx.Batch) {
		b.Queue(`SELECT value FROM sluice_expiring WHERE kind = $1 AND name = $2 AND deadline > now()`, key.Kind, []byte(key.Name)).
			Query(scanEach(func() { found = true }, &value))
	})
	if err == nil && !found {
		return nil, store.ErrNotFound
	}
	return value, err
}

// ListExpiring implements [store.Store].
func (s *Store) ListExpiring(ctx context.Context, kind string) (map[string][]byte, error) {
	values := map[string][]byte{}
	var name, value []byte
	err := s.transact(ctx, reading, func(b *pgx.Batch) {
		b.Queue(`SELECT name, value FROM sluice_expiring WHERE kind = $1 AND deadline > now()`, kind).
			Query(scanEach(func() { values[string(name)] = value }, &name, &value))
	})
	return values, err
}
