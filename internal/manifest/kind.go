package manifest

import (
	"encoding/json"
	"strconv"

	"github.com/sluice/sluice/internal/store"
)

// Definition holds the rules of a kind. Users write a Spec, the store keeps a
// Body, and a read adds a Status. Only fields with a json tag may be written.
// A rule refuses with an [*Error]; any other error counts as [Invalid].
type Definition[Spec, Body, Status any] struct {
	Name   string
	Stored store.Kind[Body]
	// Tagged says that its metadata may have tags.
	Tagged bool
	// ParseName returns the one spelling under which an object is stored.
	ParseName func(string) (string, error)
	// StoredName, if set, returns the name to parse for an object whose spec has a part in it.
	StoredName func(name string, spec json.RawMessage) (string, error)
	// Admit is called once per plan. Its result checks one object by itself, and
	// returns what to store, with the fields that it assigns.
	Admit func(*Plan) func(Input[Spec, Body]) (Body, error)
	// Review checks objects against each other, once the plan holds all of a
	// request. It runs whichever kinds that is for, so it can protect an object in use. It may be nil.
	Review func(*Plan) error
	// View returns what a read shows of a body: nothing secret.
	View func(storedName string, body Body) (Metadata, Spec)
	// Observe is called once per read, and returns the status of each object.
	Observe func() func(name string, version store.Revision, body Body) Status
}

// Input is an object that is being written.
type Input[Spec, Body any] struct {
	Metadata Metadata
	Spec     Spec
	// Written is the spec before it was decoded.
	Written json.RawMessage
	// Current is nil for a new object.
	Current *Body
	// Pinned says that the writer has named the version which it read, and that Current is that.
	Pinned bool
}

// Kind is a [Definition] without its types.
type Kind struct {
	name, stored string
	parseName    func(string) (string, error)
	storedName   func(string, json.RawMessage) (string, error)
	admitter     func(*Plan) admitter
	review       func(*Plan) error
	reader       func() func(store.Document) (Object, error)
}

type admitter func(o Object, current store.Document, pinned bool) (store.Write, error)

// Kind returns the definition for a [Registry].
func (d Definition[Spec, Body, Status]) Kind() Kind {
	return Kind{name: d.Name, stored: d.Stored.Name, parseName: d.ParseName, storedName: d.StoredName, admitter: d.admitter, review: d.Review, reader: d.reader}
}

func (d Definition[Spec, Body, Status]) admitter(p *Plan) admitter {
	admit := d.Admit(p)
	return func(o Object, current store.Document, pinned bool) (store.Write, error) {
		in := Input[Spec, Body]{Metadata: o.Metadata, Written: o.Spec, Pinned: pinned}
		if len(o.Metadata.Tags) > 0 && !d.Tagged {
			return store.Write{}, Errorf(Invalid, "metadata.tags", "only a Service has them here: remove them, or for a Node move them to spec")
		}
		if err := decodeStrictly(o.Spec, "spec", &in.Spec); err != nil {
			return store.Write{}, err
		}
		if current.Version != 0 {
			body, err := d.Stored.Decode(current)
			if err != nil {
				return store.Write{}, err
			}
			in.Current = &body
		}
		body, err := admit(in)
		if err != nil {
			return store.Write{}, err
		}
		return d.Stored.Put(current, body)
	}
}

func (d Definition[Spec, Body, Status]) reader() func(store.Document) (Object, error) {
	statusOf := d.Observe()
	return func(document store.Document) (Object, error) {
		body, err := d.Stored.Decode(document)
		if err != nil {
			return Object{}, err
		}
		metadata, spec := d.View(document.Name, body)
		metadata.ResourceVersion = versionText(document.Version)
		o := Object{APIVersion: APIVersion, Kind: d.Name, Metadata: metadata}
		if o.Spec, err = json.Marshal(spec); err == nil {
			o.Status, err = json.Marshal(statusOf(document.Name, document.Version, body))
		}
		return o, err
	}
}

func versionText(version store.Revision) string {
	if version == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(version), 10)
}
