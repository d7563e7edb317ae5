package store

import (
	"context"
	"errors"
	"time"
)

// Acceptance is an operator's word that the store holds what it should. A
// replica that found the store replaced follows it again once it holds a later one.
type Acceptance struct {
	At time.Time `json:"at"`
}

// Acceptances is the kind of the one document at [AcceptanceKey].
func Acceptances() Kind[Acceptance] { return Kind[Acceptance]{Name: "system", Schema: 1} }

// AcceptanceKey is where the latest acceptance is kept.
func AcceptanceKey() Key { return Acceptances().Key("accepted") }

// Accept makes every replica follow the store as it now is.
func Accept(ctx context.Context, s Store) (Head, error) {
	current, err := s.Get(ctx, AcceptanceKey())
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Head{}, err
	}
	current.Key = AcceptanceKey()
	// Replicas heed only a later acceptance, and the last may be by a clock that is ahead of this one.
	at := time.Now().UTC()
	if last, err := Acceptances().Decode(current); err == nil && !at.After(last.At) {
		at = last.At.Add(time.Nanosecond)
	}
	write, err := Acceptances().Put(current, Acceptance{At: at})
	if err != nil {
		return Head{}, err
	}
	return s.Commit(ctx, Head{}, []Write{write})
}
