package translate

import (
	"iter"
	"slices"
)

// node is an input of the translation, or one of its steps.
type node struct {
	kind nodeKind
	name string
}

type nodeKind uint8

const (
	// The steps, in the order in which they run.
	settingsNode nodeKind = iota
	ingressNode
	hostNode
	backendNode
	// What they read.
	classNode
	serviceNode
	slicesNode // all those of a Service
	secretNode
	bidsNode  // all those for a host
	namedNode // it is invalid once it has gained or lost a reader
)

// graph knows what each step has read, and so which steps a change makes invalid.
type graph struct {
	readers index[node, node, struct{}]
	reads   map[node][]node
	invalid index[nodeKind, string, struct{}]
}

// record replaces what a step has read.
func (g *graph) record(step node, reads []node) {
	for _, input := range g.reads[step] {
		g.readers.remove(input, step)
		g.recount(input)
	}
	for _, input := range reads {
		g.readers.put(input, step, struct{}{})
		g.recount(input)
	}
	if g.reads == nil {
		g.reads = map[node][]node{}
	}
	if g.reads[step] = slices.Clip(reads); len(reads) == 0 {
		delete(g.reads, step)
	}
}

func (g *graph) recount(input node) {
	if input.kind == namedNode {
		g.invalidate(input)
	}
}

func (g *graph) isRead(input node) bool { return g.readers[input].len() > 0 }

func (g *graph) touch(input node) {
	for step := range g.readers[input].all() {
		g.invalidate(step)
	}
}

func (g *graph) invalidate(step node) { g.invalid.put(step.kind, step.name, struct{}{}) }

func (g *graph) takeInvalid(kind nodeKind) iter.Seq2[string, struct{}] {
	defer delete(g.invalid, kind)
	return g.invalid[kind].all()
}
