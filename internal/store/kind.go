package store

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrUnreadable marks a document that is damaged, or that a newer Sluice wrote.
// Such a document is skipped and reported, and never overwritten.
var ErrUnreadable = errors.New("it cannot be read")

// Kind is a type of document, whose body is a T.
type Kind[T any] struct {
	Name string
	// Schema rises when an older Sluice would misread a T.
	Schema int
}

type envelope struct {
	Schema int             `json:"schema"`
	Body   json.RawMessage `json:"body"`
}

// Schema returns the schema that a document of any kind states, or zero if it is too damaged to tell.
func (d Document) Schema() int {
	var e envelope
	if json.Unmarshal(d.Data, &e) != nil {
		return 0
	}
	return max(0, e.Schema)
}

// Key returns the key of the document of that name.
func (k Kind[T]) Key(name string) Key { return Key{k.Name, name} }

// Decode returns a document's body, or [ErrUnreadable] with the reason. The reason quotes nothing of the document.
func (k Kind[T]) Decode(d Document) (body T, _ error) {
	var e envelope
	if json.Unmarshal(d.Data, &e) == nil && e.Schema > k.Schema {
		return body, fmt.Errorf("%s: %w: it has schema %d, and this Sluice knows only %d, so upgrade it", d.Key, ErrUnreadable, e.Schema, k.Schema)
	}
	if e.Schema < 1 || string(e.Body) == "null" || json.Unmarshal(e.Body, &body) != nil {
		return *new(T), fmt.Errorf("%s: %w: it is damaged, so import it from a backup or delete it", d.Key, ErrUnreadable)
	}
	return body, nil
}

// Put returns the write that replaces current with body. For a document that
// does not exist, current has only its key.
func (k Kind[T]) Put(current Document, body T) (Write, error) {
	if current.Version != 0 {
		if _, err := k.Decode(current); err != nil {
			return Write{}, err
		}
	}
	raw, err := json.Marshal(body)
	if err != nil {
		return Write{}, err
	}
	data, err := json.Marshal(envelope{k.Schema, raw})
	return Write{Key: current.Key, Version: current.Version, Data: data}, err
}
