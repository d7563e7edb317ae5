package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/store"
)

var (
	//go:embed head.lua
	headScript string
	//go:embed changes.lua
	changesScript string
	//go:embed commit.lua
	commitScript string
)

func (s *Store) hash() string { return s.prefix + "documents" }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (store.Document, error) {
	value, err := call(ctx, s, func() (string, error) { return s.client.HGet(ctx, s.hash(), key.String()).Result() })
	if err != nil {
		return store.Document{}, err
	}
	return document(key.String(), value), nil
}

// Changes implements [store.Store].
func (s *Store) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	r, err := s.runOnDocuments(ctx, changesScript, uint64(since))
	if err != nil {
		return store.Changes{}, err
	}
	changes := store.Changes{Head: r.head, Complete: r.outcome == "complete"}
	for pair := r.rest; len(pair) >= 2; pair = pair[2:] {
		if d := document(pair[0], pair[1]); pair[1] == "" && !changes.Complete {
			changes.Deleted = append(changes.Deleted, d.Key)
		} else {
			changes.Documents = append(changes.Documents, d)
		}
	}
	return changes, nil
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if err := store.CheckWrites(writes); err != nil {
		return store.Head{}, err
	}
	operations := map[store.Op]string{store.Put: "put", store.Delete: "delete", store.Check: "check"}
	args := []any{s.channel, seen.Identity, uint64(seen.Revision)}
	for _, w := range writes {
		// The data is copied, as the call may outlast this one.
		args = append(args, w.String(), uint64(w.Version), operations[w.Op], string(w.Data))
	}
	r, err := s.runOnDocuments(ctx, commitScript, args...)
	switch r.outcome {
	case "replaced":
		return store.Head{}, store.ErrReplaced
	case "conflict":
		return store.Head{}, store.ErrConflict
	}
	return r.head, err
}

// reply is what a script on the documents returns.
type reply struct {
	head    store.Head
	outcome string
	rest    []string
}

func (s *Store) runOnDocuments(ctx context.Context, script string, args ...any) (reply, error) {
	return call(ctx, s, func() (reply, error) {
		fields, err := s.run(ctx, headScript+script, []string{s.hash()}, append([]any{rand.Text()}, args...)...).StringSlice()
		if err != nil {
			return reply{}, err
		}
		if len(fields) < 3 {
			return reply{}, errors.New("a script's reply is too short")
		}
		revision, err := strconv.ParseUint(fields[1], 10, 64)
		return reply{store.Head{Identity: fields[0], Revision: store.Revision(revision)}, fields[2], fields[3:]}, err
	})
}

// run sends a script's text only if the server does not know it, and so has not run it.
func (s *Store) run(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return redis.NewScript(script).Run(ctx, s.client, keys, args...)
}

// document gives a damaged value the version that commit.lua does. Its kind then finds it unreadable.
func document(key, value string) store.Document {
	kind, name, _ := strings.Cut(key, "/")
	number, data, found := strings.Cut(value, ":")
	version, err := strconv.ParseUint(number, 10, 64)
	if !found || err != nil || number[0] == '0' {
		version, data = 1, value
	}
	return store.Document{Key: store.Key{Kind: kind, Name: name}, Version: store.Revision(version), Data: []byte(data)}
}
