package cache

import (
	"container/list"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

const (
	// maxVariants bounds the entries of one resource, and the fetches that others wait for.
	maxVariants = 32
	// passTime is how long a reply that could not be shared keeps requests from waiting for each other.
	passTime = 10 * time.Second

	// entryOverhead and fieldOverhead are about what an entry takes besides its text.
	entryOverhead = 768
	fieldOverhead = 56

	tidyInterval = 5 * time.Second
	// idleTime is how long an entry must go unused to give way to other caches.
	idleTime = time.Minute
)

// Budget is the memory that all caches share.
type Budget interface {
	Take(n int64) bool
	Give(n int64)
	Usage() (used, limit int64)
}

// resource is all that is known under one name. It lasts while it has entries or fetches.
type resource struct {
	name    string
	entries []*entry // oldest first
	// joinable holds those of the fetches that a request may wait for.
	joinable []*fetch
	fetches  int
	// generation counts invalidations, so that a reply asked for before one is not stored after it.
	generation int
}

// entry is a stored reply. Without a body, it is a note that the last reply could not be shared.
type entry struct {
	selector
	freshness
	status int
	header exchange.Header
	body   *body

	// The cache's mutex guards these.
	resource *resource
	place    *list.Element
	size     int64
	lastUsed time.Time
}

// store is the index and its accounts. The cache's mutex guards all of it.
type store struct {
	budget Budget
	// used includes the bodies that are being filled, and evicted ones that are still being sent.
	limit, used int64
	resources   map[string]*resource
	// replies and notes have at their front the entry that goes first.
	replies, notes list.List
}

// find returns the newest reply for a request, and whether a note says not to wait for others.
func (res *resource) find(r *request, now time.Time) (found *entry, passing bool) {
	for _, e := range res.entries {
		switch {
		case !r.matches(e.selector):
		case e.body != nil:
			found = e
		case now.Sub(e.received) < passTime:
			passing = true
		}
	}
	return found, passing
}

// vary returns the Vary of the newest reply in a partition.
func (res *resource) vary(partition string) string {
	for _, e := range slices.Backward(res.entries) {
		if e.body != nil && e.partition == partition {
			return e.vary
		}
	}
	return ""
}

// reserve makes room for n bytes. It evicts nothing for what could not fit anyway.
func (s *store) reserve(n int64) bool {
	if used, limit := s.budget.Usage(); n > min(s.limit, limit-used+s.used) {
		return false
	}
	for s.used+n > s.limit || !s.budget.Take(n) {
		victim := oldest(&s.replies)
		if s.notes.Len() > s.replies.Len()/8 { // so that neither kind can crowd the other out
			victim = oldest(&s.notes)
		}
		if victim == nil {
			return false
		}
		s.remove(victim)
	}
	s.used += n
	return true
}

func (s *store) free(n int64) {
	s.used -= n
	s.budget.Give(n)
}

func oldest(entries *list.List) *entry {
	if front := entries.Front(); front != nil {
		return front.Value.(*entry)
	}
	return nil
}

func (s *store) listOf(e *entry) *list.List {
	if e.body == nil {
		return &s.notes
	}
	return &s.replies
}

// add stores e if there is room. A fetch must be keeping res alive, and the caller e's body.
func (s *store) add(res *resource, e *entry, now time.Time) bool {
	s.removeFunc(res, func(old *entry) bool { return old.selector == e.selector && (old.body == nil || e.body != nil) })
	if len(res.entries) == maxVariants {
		s.remove(slices.MinFunc(res.entries, func(a, b *entry) int { return a.lastUsed.Compare(b.lastUsed) }))
	}
	size := int64(entryOverhead+len(res.name)+len(e.partition)+len(e.vary)+len(e.values)) + sizeOf(&e.header)
	if !s.reserve(size) {
		return false
	}
	if e.body != nil {
		e.body.holders++
	}
	e.resource, e.place, e.size, e.lastUsed = res, s.listOf(e).PushBack(e), size, now
	res.entries = append(res.entries, e)
	return true
}

func (s *store) touch(e *entry, now time.Time) {
	e.lastUsed = now
	s.replies.MoveToBack(e.place)
}

func (s *store) remove(e *entry) {
	res := e.resource
	res.entries = slices.DeleteFunc(res.entries, func(other *entry) bool { return other == e })
	s.listOf(e).Remove(e.place)
	s.free(e.size)
	if e.body != nil {
		s.letGo(e.body)
	}
	s.forgetIfEmpty(res)
}

func (s *store) removeFunc(res *resource, drop func(*entry) bool) {
	for _, e := range slices.Backward(res.entries) { // so that a removal moves none that are still to come
		if drop(e) {
			s.remove(e)
		}
	}
}

func (s *store) forgetIfEmpty(res *resource) {
	if len(res.entries) == 0 && res.fetches == 0 {
		delete(s.resources, res.name)
	}
}

func (s *store) letGo(b *body) {
	if b.holders--; b.holders == 0 {
		s.free(b.charged)
	}
}

func (s *store) invalidate(res *resource) {
	res.generation++
	res.joinable = nil
	s.removeFunc(res, func(*entry) bool { return true })
}

// tidy gives memory back without being asked, as a cache can evict only its own entries.
func (s *store) tidy(now time.Time) {
	for e := oldest(&s.notes); e != nil && now.Sub(e.received) >= passTime; e = oldest(&s.notes) {
		s.remove(e)
	}
	for e := oldest(&s.replies); e != nil; e = oldest(&s.replies) {
		used, limit := s.budget.Usage()
		if used <= limit && (used <= limit-limit/4 || now.Sub(e.lastUsed) < idleTime) {
			return
		}
		s.remove(e)
	}
}

func sizeOf(header *exchange.Header) (size int64) {
	for _, f := range header.Fields {
		size += int64(fieldOverhead + len(f.Name) + len(f.Value))
	}
	return size
}

// clone copies a header into memory of just its size.
func clone(src *exchange.Header) exchange.Header {
	text := make([]byte, 0, sizeOf(src)-int64(fieldOverhead*len(src.Fields)))
	keep := func(b []byte) []byte {
		text = append(text, b...)
		return slices.Clip(text[len(text)-len(b):])
	}
	fields := make([]exchange.Field, len(src.Fields))
	for i, f := range src.Fields {
		fields[i] = exchange.Field{Name: keep(f.Name), Value: keep(f.Value), Kind: f.Kind}
	}
	return exchange.Header{Fields: fields}
}
