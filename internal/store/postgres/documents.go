package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/store"
)

const (
	// format rises when an older Sluice would misread the tables.
	format = 1
	// history is for how many commits a delete is remembered. It is part of the format.
	history = 1000

	selectHead = `SELECT format, identity, revision FROM sluice_head WHERE singleton`

	// A database may be set to confirm commits that a crash would lose. Any other level stands.
	requireFlush = `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

	// The setting tells the next statement that there was a row to lock: another replica may be just making it.
	lockHead = `SELECT format, set_config('sluice.locked', identity, true), revision FROM sluice_head WHERE singleton FOR UPDATE`

	// The upper bound excludes nothing, but makes the planner expect few rows and use the index.
	selectChanges = `
WITH head AS (
  SELECT revision, $1::bigint = 0 OR $1 > revision OR revision - $1 > $2::bigint AS complete FROM sluice_head WHERE singleton
)
SELECT kind, name, version, data FROM sluice_documents
WHERE version > (SELECT CASE WHEN complete THEN 0 ELSE $1 END FROM head) AND version <= (SELECT revision FROM head)
  AND (data IS NOT NULL OR NOT (SELECT complete FROM head))`

	// It returns a row if it wrote. A delete is a write of no data.
	applyWrites = `
WITH writes AS (
  SELECT * FROM unnest($4::text[], $5::bytea[], $6::bigint[], $7::boolean[], $8::bytea[]) AS w (kind, name, version, changes, data)
), advanced AS (
  UPDATE sluice_head SET revision = revision + 1
  WHERE singleton AND format = $1 AND identity = current_setting('sluice.locked', true)
    AND ($3::bigint = 0 OR identity = $2 AND revision >= $3) AND NOT EXISTS (
    SELECT FROM writes w WHERE w.version <> coalesce(
      (SELECT d.version FROM sluice_documents d WHERE d.kind = w.kind AND d.name = w.name AND d.data IS NOT NULL), 0))
  RETURNING revision
), written AS (
  INSERT INTO sluice_documents (kind, name, version, data)
  SELECT kind, name, revision, data FROM writes, advanced WHERE changes
  ON CONFLICT (kind, name) DO UPDATE SET version = excluded.version, data = excluded.data
)
SELECT pg_notify('sluice', '') FROM advanced`

	forgetDeletes = `
DELETE FROM sluice_documents
WHERE data IS NULL AND version <= (SELECT revision - $2::bigint FROM sluice_head WHERE singleton AND format = $1)`
)

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (store.Document, error) {
	d := store.Document{Key: key}
	err := s.transact(ctx, reading, func(b *pgx.Batch) {
		b.Queue(`SELECT version, data FROM sluice_documents WHERE kind = $1 AND name = $2 AND data IS NOT NULL`, key.Kind, []byte(key.Name)).
			Query(scanEach(func() {}, &d.Version, &d.Data))
	})
	if err == nil && d.Version == 0 {
		return store.Document{}, store.ErrNotFound
	}
	return d, err
}

// Changes implements [store.Store].
func (s *Store) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	var (
		changes store.Changes
		d       store.Document
		name    []byte
	)
	add := func() {
		if d.Name = string(name); d.Data == nil {
			changes.Deleted = append(changes.Deleted, d.Key)
		} else {
			changes.Documents = append(changes.Documents, d)
		}
	}
	err := s.transact(ctx, reading, func(b *pgx.Batch) {
		b.Queue(selectHead).QueryRow(scanHead(&changes.Head))
		b.Queue(selectChanges, bigint(since), history).Query(scanEach(add, &d.Kind, &name, &d.Version, &d.Data))
	})
	if err != nil {
		return store.Changes{}, err
	}
	changes.Complete = since == 0 || since > changes.Head.Revision || changes.Head.Revision-since > history
	return changes, nil
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if err := store.CheckWrites(writes); err != nil {
		return store.Head{}, err
	}
	n := len(writes)
	kinds, names, versions, changes, data := make([]string, n), make([][]byte, n), make([]int64, n), make([]bool, n), make([][]byte, n)
	for i, w := range writes {
		kinds[i], names[i], versions[i], changes[i] = w.Kind, []byte(w.Name), bigint(w.Version), w.Op != store.Check
		if w.Op == store.Put {
			data[i] = notNull(w.Data)
		}
	}
	var (
		head    store.Head
		applied bool
	)
	err := s.transact(ctx, writing, func(b *pgx.Batch) {
		b.Queue(requireFlush)
		// Commits queue at the head's row. The next statement sees all that those before have written.
		b.Queue(lockHead).QueryRow(scanHead(&head))
		b.Queue(applyWrites, format, seen.Identity, bigint(seen.Revision), kinds, names, versions, changes, data).Exec(wroteRow(&applied))
		b.Queue(forgetDeletes, format, history)
	})
	switch {
	case err != nil:
		return store.Head{}, err
	case !head.Follows(seen):
		return store.Head{}, store.ErrReplaced
	case !applied:
		return store.Head{}, store.ErrConflict
	}
	head.Revision++
	return head, nil
}

func scanHead(head *store.Head) func(pgx.Row) error {
	return func(row pgx.Row) error {
		var found int
		switch err := row.Scan(&found, &head.Identity, &head.Revision); {
		case errors.Is(err, pgx.ErrNoRows):
			return errNoHead
		case err != nil:
			return err
		case found != format:
			return fmt.Errorf("the store has format %d, and this Sluice knows only %d, so upgrade it", found, format)
		}
		return nil
	}
}

// scanEach scans each row into the targets, and then calls scanned.
func scanEach(scanned func(), targets ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error {
			scanned()
			return nil
		})
		return err
	}
}

func wroteRow(wrote *bool) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		*wrote = tag.RowsAffected() > 0
		return nil
	}
}

// bigint keeps a revision that no store reaches beyond every head.
func bigint(r store.Revision) int64 { return int64(min(r, math.MaxInt64)) }

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
