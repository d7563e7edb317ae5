package manifest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
)

// Plan is the store as a request would leave it. Rules read it, and say what their verdict rests on.
type Plan struct {
	mirror  *replica.Mirror
	steps   []step
	planned map[store.Key]int // into steps
	read    map[store.Key]store.Write
	dryRun  bool

	warnings, affected []string
	previews           []Preview

	admitters map[string]admitter // by kind
}

type step struct {
	position Position
	kind     string
	action   Action
	write    store.Write
}

func newPlan(mirror *replica.Mirror, dryRun bool) *Plan {
	return &Plan{mirror: mirror, dryRun: dryRun, planned: map[store.Key]int{}, read: map[store.Key]store.Write{}, warnings: []string{}, admitters: map[string]admitter{}}
}

func (p *Plan) add(position Position, kind string, current store.Document, write store.Write) {
	s := step{position, kind, Configured, write}
	switch {
	case write.Op == store.Delete:
		s.action = Deleted
	case current.Version == 0:
		s.action = Created
	case bytes.Equal(current.Data, write.Data):
		s.action, s.write.Op = Unchanged, store.Check
	}
	p.planned[write.Key] = len(p.steps)
	p.steps = append(p.steps, s)
}

// Warn tells the writer of something that does not stop the request.
func (p *Plan) Warn(kind, name, format string, args ...any) {
	p.warnings = append(p.warnings, Reference(kind, name)+": "+fmt.Sprintf(format, args...))
}

// Affect tells the writer of an object whose status follows from the request.
func (p *Plan) Affect(kind, name string) { p.affected = append(p.affected, Reference(kind, name)) }

// DryRun reports whether the request will store nothing.
func (p *Plan) DryRun() bool { return p.dryRun }

// Show adds to what a dry run shows.
func (p *Plan) Show(preview Preview) { p.previews = append(p.previews, preview) }

// Step is one object of a request. Its document has a version only if it is unchanged.
type Step struct {
	store.Document

	Action Action
}

// Steps returns the request's objects of some stored kinds, in its order.
func (p *Plan) Steps(kinds ...string) (steps []Step) {
	for _, s := range p.steps {
		if !slices.Contains(kinds, s.write.Kind) {
			continue
		}
		d := store.Document{Key: s.write.Key, Data: s.write.Data}
		if s.action == Unchanged {
			d.Version = s.write.Version
		}
		steps = append(steps, Step{d, s.action})
	}
	return steps
}

// Written returns the documents of a stored kind that the request creates or changes.
func (p *Plan) Written(kind string) (documents []store.Document) {
	for _, s := range p.Steps(kind) {
		if s.Action == Created || s.Action == Configured {
			documents = append(documents, s.Document)
		}
	}
	return documents
}

// Kept returns the documents of a stored kind that the request leaves as they
// are. A rule that rests on all of them calls [Plan.Guard] first.
func (p *Plan) Kept(kind string) []store.Document {
	documents, _ := p.mirror.List(kind)
	return slices.DeleteFunc(documents, func(d store.Document) bool {
		i, planned := p.planned[d.Key]
		return planned && p.steps[i].action != Unchanged
	})
}

// Get returns a document as the request would leave it, without data if there
// is none. The request is planned anew if another changes it first.
func (p *Plan) Get(key store.Key) store.Document {
	if i, planned := p.planned[key]; planned {
		return store.Document{Key: key, Data: p.steps[i].write.Data}
	}
	d := p.mirror.Get(key)
	if _, known := p.read[key]; !known {
		p.read[key] = store.Write{Key: key, Version: d.Version, Op: store.Check}
	}
	return d
}

// Guard is a lock between replicas, for a rule that no single document can
// hold. A request is planned anew if one that takes the guard exclusively commits first.
func (p *Plan) Guard(name string, exclusive bool) error {
	guards := store.Kind[struct{}]{Name: "guard", Schema: 1}
	d := p.Get(guards.Key(name))
	if !exclusive {
		return nil
	}
	write, err := guards.Put(d, struct{}{})
	write.Version = p.read[d.Key].Version
	p.read[d.Key] = write
	return err
}

// Refuse returns err as the refusal of one of the request's objects.
func (p *Plan) Refuse(key store.Key, err error) error {
	s := p.steps[p.planned[key]]
	return locate(err, s.position, s.kind, key.Name)
}

// writes returns the commit, which is empty if nothing changes.
func (p *Plan) writes() (writes []store.Write) {
	if !slices.ContainsFunc(p.steps, func(s step) bool { return s.action != Unchanged }) {
		return nil
	}
	for _, s := range p.steps {
		if s.action == Unchanged {
			s.write.Data = nil
		}
		writes = append(writes, s.write)
	}
	for key, write := range p.read {
		if _, planned := p.planned[key]; !planned {
			writes = append(writes, write)
		}
	}
	return writes
}

// outcome takes the revision of the commit, or zero if there was none.
func (p *Plan) outcome(committed store.Revision) Outcome {
	o := Outcome{Revision: uint64(committed), DryRun: p.dryRun, Warnings: p.warnings, Affected: p.affected, Objects: p.previews}
	for _, s := range p.steps {
		version := s.write.Version
		o.Revision = max(o.Revision, uint64(version))
		switch {
		case p.dryRun:
		case s.action == Deleted:
			version = 0
		case s.action != Unchanged:
			version = committed
		}
		o.Results = append(o.Results, Result{s.kind, s.write.Name, s.action, versionText(version)})
	}
	return o
}
