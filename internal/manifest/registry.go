package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/store"
)

const (
	// patience bounds all that one request waits for the store, so that it is refused within 5 s.
	patience    = 4500 * time.Millisecond
	maxAttempts = 12
	retryStep   = 10 * time.Millisecond
)

// Registry reads and writes the objects of some kinds. Its errors are [*Error].
type Registry struct {
	mirror *replica.Mirror
	kinds  []Kind
	// retrying is held by a request that has met a conflict, so that those of one replica take turns.
	retrying sync.Mutex
}

// NewRegistry returns a registry. The mirror is run by its owner.
func NewRegistry(mirror *replica.Mirror, kinds ...Kind) *Registry {
	return &Registry{mirror: mirror, kinds: kinds}
}

// Options qualify a write.
type Options struct {
	DryRun bool
	// IfMatch holds the versions of which the object must have one, or "*" for any.
	IfMatch []string
	// IfAbsent lets the write only create.
	IfAbsent bool
	// Target, if set, is the [Reference] of the only object that may be written.
	Target string
}

// Get returns one object, from the mirror. IfMatch is as in [Options].
func (r *Registry) Get(kindName, name string, ifMatch []string) (Object, error) {
	kind, current, err := r.find(kindName, name)
	var object Object
	switch health := r.mirror.Health(); {
	case err != nil:
	case !health.Synced:
		err = unsynced()
	case current.Version == 0:
		err = absent()
	default:
		if err = (Options{IfMatch: ifMatch}).check(current); err == nil {
			object, err = kind.reader()(current)
		}
	}
	return object, locate(err, Position{}, kindName, name)
}

// List returns the objects of a kind by name, from the mirror.
func (r *Registry) List(kindName string) (List, error) {
	kind, err := r.kind(kindName)
	if err != nil {
		return List{}, err
	}
	documents, health := r.mirror.List(kind.stored)
	if !health.Synced {
		return List{}, unsynced()
	}
	list, read := NewList(), kind.reader()
	if health.Err != nil {
		list.Warnings = append(list.Warnings, "this is the last known state: "+health.Err.Error())
	}
	for _, d := range documents {
		if object, err := read(d); err == nil {
			list.Items = append(list.Items, object)
		} else {
			list.Warnings = append(list.Warnings, err.Error())
		}
	}
	return list, nil
}

// Apply creates or replaces all the objects, or none.
func (r *Registry) Apply(ctx context.Context, objects []Object, options Options) (Outcome, error) {
	switch {
	case len(objects) == 0:
		return Outcome{}, Errorf(Invalid, "", "there is no manifest to apply")
	case len(objects) >= store.MaxWrites:
		return Outcome{}, tooMany()
	case len(objects) > 1 && options.IfMatch != nil:
		return Outcome{}, Errorf(Invalid, "", "If-Match is for one manifest: give each of several its metadata.resourceVersion")
	}
	return r.commit(ctx, options.DryRun, func(p *Plan) error {
		for _, object := range objects {
			name, err := r.StoredName(object)
			if err == nil {
				err = r.put(p, name, object, options)
			}
			if err != nil {
				return locate(err, object.Position, object.Kind, name)
			}
		}
		return nil
	})
}

// StoredName returns the name under which an object is read and deleted. With an error, it is the one in its metadata.
func (r *Registry) StoredName(object Object) (string, error) {
	kind, err := r.kind(object.Kind)
	switch {
	case err != nil:
	case len(object.Spec) == 0 || string(object.Spec) == "null":
		err = Errorf(Invalid, "spec", "it is required")
	case kind.storedName != nil:
		var name string
		if name, err = kind.storedName(object.Metadata.Name, object.Spec); err == nil {
			return name, nil
		}
	}
	return object.Metadata.Name, err
}

// Edit returns the spec that is to replace a stored one, as a read shows that.
type Edit func(spec json.RawMessage) (json.RawMessage, error)

// Update changes a part of an object, and loses no other writer's change.
func (r *Registry) Update(ctx context.Context, kindName, name string, edit Edit, options Options) (Outcome, error) {
	return r.commit(ctx, options.DryRun, func(p *Plan) error {
		object, err := r.Get(kindName, name, options.IfMatch)
		if err != nil {
			return err
		}
		if object.Spec, err = edit(object.Spec); err == nil {
			err = r.put(p, name, object, options)
		}
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == PreconditionFailed && options.IfMatch == nil {
			return store.ErrConflict // it has changed since the read above
		}
		return locate(err, Position{}, kindName, name)
	})
}

func (r *Registry) put(p *Plan, name string, object Object, options Options) error {
	kind, current, err := r.find(object.Kind, name)
	if err != nil {
		return err
	}
	if options.Target != "" && options.Target != Reference(kind.name, current.Name) {
		return Errorf(Invalid, "", "the path names %.200s: correct one of them", options.Target)
	}
	if _, twice := p.planned[current.Key]; twice {
		return Errorf(Invalid, "", "it is given twice: remove one")
	}
	if err := options.check(current); err != nil {
		return err
	}
	version, read := versionText(current.Version), object.Metadata.ResourceVersion
	if read != "" && read != version {
		return Errorf(PreconditionFailed, "metadata.resourceVersion", "the object has changed or gone since it was read: read it again, or remove this field to overwrite it")
	}
	object.Metadata.Name = current.Name
	if p.admitters[kind.name] == nil {
		p.admitters[kind.name] = kind.admitter(p)
	}
	write, err := p.admitters[kind.name](object, current, read != "" || slices.Contains(options.IfMatch, version))
	if err == nil {
		p.add(object.Position, kind.name, current, write)
	}
	return err
}

// Delete removes an object, even one that cannot be read.
func (r *Registry) Delete(ctx context.Context, kindName, name string, options Options) (Outcome, error) {
	return r.commit(ctx, options.DryRun, func(p *Plan) error {
		kind, current, err := r.find(kindName, name)
		switch {
		case err != nil:
		case current.Version == 0:
			err = absent()
		default:
			err = options.check(current)
			p.add(Position{}, kind.name, current, store.Write{Key: current.Key, Version: current.Version, Op: store.Delete})
		}
		return locate(err, Position{}, kindName, name)
	})
}

// commit plans anew after each conflict. A precondition that no longer holds then ends the retries.
func (r *Registry) commit(ctx context.Context, dryRun bool, fill func(*Plan) error) (Outcome, error) {
	left := patience
	withStore := func(call func(context.Context) error) error {
		start := time.Now()
		ctx, cancel := context.WithTimeout(ctx, left)
		defer cancel()
		err := call(ctx)
		left -= time.Since(start)
		return err
	}
	for attempt := range maxAttempts {
		if attempt == 1 {
			r.retrying.Lock()
			defer r.retrying.Unlock()
		}
		if attempt > 0 {
			time.Sleep(rand.N(time.Duration(attempt) * retryStep))
		}
		if err := withStore(r.mirror.Refresh); err != nil {
			return Outcome{}, classify(err)
		}
		p, err := r.plan(dryRun, fill)
		if errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return Outcome{}, classify(err)
		}
		var revision store.Revision
		switch writes := p.writes(); {
		case len(writes) == 0:
		case len(writes) > store.MaxWrites:
			err = tooMany()
		case dryRun:
			err = store.CheckWrites(writes)
		default:
			err = withStore(func(ctx context.Context) (err error) {
				revision, err = r.mirror.Commit(ctx, writes...)
				return err
			})
		}
		if err == nil {
			return p.outcome(revision), nil
		} else if !errors.Is(err, store.ErrConflict) {
			return Outcome{}, classify(err)
		}
	}
	return Outcome{}, Errorf(Conflict, "", "other writers kept changing the same objects, so nothing was written: try again")
}

func (r *Registry) plan(dryRun bool, fill func(*Plan) error) (*Plan, error) {
	p := newPlan(r.mirror, dryRun)
	if err := fill(p); err != nil {
		return nil, err
	}
	for _, kind := range r.kinds {
		if kind.review == nil {
			continue
		}
		if err := kind.review(p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (r *Registry) kind(name string) (Kind, error) {
	known := []string{servergroup.BalancerKind, servergroup.GroupKind} // those never come to a registry
	for _, kind := range r.kinds {
		if kind.name == name {
			return kind, nil
		}
		known = append(known, kind.name)
	}
	return Kind{}, unknown("kind", "kind", name, known)
}

func (r *Registry) find(kindName, name string) (Kind, store.Document, error) {
	kind, err := r.kind(kindName)
	if err != nil {
		return kind, store.Document{}, err
	}
	if len(name) > store.MaxNameLength {
		return kind, store.Document{}, Errorf(Invalid, "metadata.name", "a name has at most %d bytes", store.MaxNameLength)
	}
	if name, err = kind.parseName(name); err != nil {
		return kind, store.Document{}, Errorf(Invalid, "metadata.name", "%v", err)
	}
	return kind, r.mirror.Get(store.Key{Kind: kind.stored, Name: name}), nil
}

func (o Options) check(current store.Document) error {
	exists := current.Version != 0
	switch matches := slices.Contains(o.IfMatch, "*") || slices.Contains(o.IfMatch, versionText(current.Version)); {
	case o.IfMatch != nil && (!exists || !matches):
		return Errorf(PreconditionFailed, "", "it has changed or gone since it was read: read it again, and send its ETag in If-Match")
	case o.IfAbsent && exists:
		return Errorf(PreconditionFailed, "", "it exists already")
	}
	return nil
}

func absent() error { return Errorf(NotFound, "", "it is not in the store") }

// tooMany allows for the names that a commit checks, and for its guard.
func tooMany() error {
	return Errorf(Invalid, "", "a request must hold fewer than %d names, aliases included: split it", store.MaxWrites)
}

func unsynced() error {
	return Errorf(Unavailable, "", "this replica has not reached the store yet: see its log")
}

func classify(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	code := Invalid
	switch {
	case errors.Is(err, replica.ErrUnavailable):
		code = Unavailable
	case errors.Is(err, store.ErrUnreadable):
		code = Unreadable
	}
	return Errorf(code, "", "%v", err)
}

// locate says which object an error is about. Nil stays nil.
func locate(err error, position Position, kind, name string) error {
	if err == nil {
		return nil
	}
	refusal := classify(err)
	refusal.Details.Position = position
	if field := refusal.Details.Field; field != "kind" && field != "metadata.name" {
		refusal.Details.Object = Reference(kind, name)
	}
	return refusal
}
