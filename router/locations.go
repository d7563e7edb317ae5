package router

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Locations finds a value by path. Its zero value is empty, and it is safe for
// concurrent use once nothing more is added.
type Locations[T any] struct {
	prefixes    node[T]
	exact       *node[T]
	expressions []expression[T]
}

// node is a place in a tree of path segments. With many hosts a lookup's time
// is that of its cache misses, so what most nodes need fills one cache line.
type node[T any] struct {
	text     string // of the literal segment that leads here
	here     location[T]
	literals []node[T]
	rare     *branches[T]
}

// branches is what few nodes have.
type branches[T any] struct {
	wildcard  location[T]
	parameter *node[T]
	index     map[string]int // of the literals, once they are too many to scan
}

const maxScanned = 8

// location is empty if its value is nil.
type location[T any] struct {
	value *T
	// rules is nil for a pattern of literals that stands alone, without conditions.
	rules *rules[T]
}

type rules[T any] struct {
	// captures is the pattern's segments, unless all are literal.
	captures []route.Segment
	when     *conditions
	// next has the same pattern, and is tried if the conditions are not met.
	next location[T]
}

type expression[T any] struct {
	regexp *route.Regexp
	groups []string // the name of each group, or else its number
	location[T]
}

// Add files value under a pattern, and under conditions unless match is nil. Of
// two with the same pattern, the one with more conditions is tried first, else the earlier.
func (l *Locations[T]) Add(pattern route.Pattern, match *route.Match, value *T) error {
	when, err := compileConditions(match)
	if err != nil {
		return err
	}
	added := location[T]{value: value}
	if when != nil {
		added.rules = &rules[T]{when: when}
	}
	if pattern.Regexp != nil {
		l.expression(pattern).insert(added)
		return nil
	}
	n := &l.prefixes
	if pattern.Exact {
		n = ensure(&l.exact)
	}
	place := &n.here
	for _, segment := range pattern.Segments {
		switch segment.Kind {
		case route.LiteralSegment:
			n = n.ensureLiteral(segment.Text)
			place = &n.here
		case route.ParameterSegment:
			n = ensure(&ensure(&n.rare).parameter)
			place, ensure(&added.rules).captures = &n.here, pattern.Segments
		case route.WildcardSegment:
			place, ensure(&added.rules).captures = &ensure(&n.rare).wildcard, pattern.Segments
		}
	}
	place.insert(added)
	return nil
}

func (l *Locations[T]) expression(pattern route.Pattern) *expression[T] {
	i := slices.IndexFunc(l.expressions, func(e expression[T]) bool { return e.regexp.String() == pattern.Regexp.String() })
	if i < 0 {
		i, l.expressions = len(l.expressions), append(l.expressions, expression[T]{regexp: pattern.Regexp, groups: pattern.Captures()})
	}
	return &l.expressions[i]
}

func (l *location[T]) insert(added location[T]) {
	for l.value != nil && l.rank() >= added.rank() {
		l = &ensure(&l.rules).next
	}
	if l.value != nil {
		added.rules.next = *l // it has rules, as it outranks another
	}
	*l = added
}

func (l *location[T]) rank() int {
	if l.rules == nil {
		return 0
	}
	return l.rules.when.rank()
}

func ensure[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func (n *node[T]) literal(text []byte) *node[T] {
	if len(n.literals) > maxScanned {
		if i, ok := n.rare.index[string(text)]; ok {
			return &n.literals[i]
		}
		return nil
	}
	for i := range n.literals {
		if n.literals[i].text == string(text) {
			return &n.literals[i]
		}
	}
	return nil
}

func (n *node[T]) ensureLiteral(text string) *node[T] {
	if child := n.literal([]byte(text)); child != nil {
		return child
	}
	if n.literals = append(n.literals, node[T]{text: text}); len(n.literals) > maxScanned {
		rare := ensure(&n.rare)
		if rare.index == nil {
			rare.index = map[string]int{}
		}
		for i := len(rare.index); i < len(n.literals); i++ {
			rare.index[n.literals[i].text] = i
		}
	}
	return &n.literals[len(n.literals)-1]
}

// Find returns the value for the request's path, or nil, and sets the request's
// captures. Exact patterns come first, then expressions in the order in which
// they were added, then the most specific of the rest. A request that
// is [Undecided] finds nothing.
func (l *Locations[T]) Find(r *exchange.Request) *T {
	if found := l.find(r); !Undecided(r) {
		return found
	}
	return nil
}

func (l *Locations[T]) find(r *exchange.Request) *T {
	if l.exact != nil {
		if found := l.exact.find(r, r.Path, true); found != nil {
			return found.take(r)
		}
	}
	for i := range l.expressions {
		e := &l.expressions[i]
		if found := e.accepting(r); found != nil && e.match(r) {
			return found.value
		}
	}
	if found := l.prefixes.find(r, r.Path, false); found != nil {
		return found.take(r)
	}
	return nil
}

// find matches what is left of a path, which is empty or starts with a slash.
// It visits each node at most once.
func (n *node[T]) find(r *exchange.Request, path []byte, exact bool) *location[T] {
	if len(path) == 0 {
		return cmp.Or(n.here.accepting(r), n.wildcard().accepting(r))
	}
	segment, rest := cutSegment(path)
	if child := n.literal(segment); child != nil {
		if found := child.find(r, rest, exact); found != nil {
			return found
		}
	}
	if n.rare != nil && n.rare.parameter != nil && len(segment) > 0 {
		if found := n.rare.parameter.find(r, rest, exact); found != nil {
			return found
		}
	}
	if exact {
		return nil
	}
	return cmp.Or(n.wildcard().accepting(r), n.here.accepting(r))
}

func (n *node[T]) wildcard() *location[T] {
	if n.rare == nil {
		return nil
	}
	return &n.rare.wildcard
}

// accepting returns the first location of the pattern whose conditions r meets, or nil.
func (l *location[T]) accepting(r *exchange.Request) *location[T] {
	for ; l != nil && l.value != nil; l = &l.rules.next {
		if l.rules == nil || l.rules.when.metBy(r) {
			return l
		}
	}
	return nil
}

func cutSegment(path []byte) (segment, rest []byte) {
	if len(path) == 0 {
		return nil, nil
	}
	if end := bytes.IndexByte(path[1:], '/'); end >= 0 {
		return path[1 : 1+end], path[1+end:]
	}
	return path[1:], nil
}

func (l *location[T]) take(r *exchange.Request) *T {
	if l.rules == nil {
		return l.value
	}
	path := r.Path
	for _, s := range l.rules.captures {
		value, rest := cutSegment(path)
		start := min(len(r.Path)-len(path)+1, len(r.Path))
		if s.Kind == route.WildcardSegment {
			value = bytes.TrimPrefix(path, []byte("/"))
		}
		if s.Kind != route.LiteralSegment {
			r.Captures = append(r.Captures, exchange.Capture{Name: s.Text, Value: value, Start: start})
		}
		path = rest
	}
	return l.value
}

func (e *expression[T]) match(r *exchange.Request) bool {
	if len(e.groups) == 0 {
		return matches(r, e.regexp, r.Path)
	}
	spans := submatches(r, e.regexp, r.Path)
	for i := 1; i < len(spans)/2; i++ {
		start, end := max(spans[2*i], 0), max(spans[2*i+1], 0) // a group that took no part is empty
		r.Captures = append(r.Captures, exchange.Capture{Name: e.groups[i-1], Value: r.Path[start:end], Start: start})
	}
	return spans != nil
}
