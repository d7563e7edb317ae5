package router

import (
	"hash/maphash"
	"math/bits"
)

// shardCount evens out the two things that a change copies, the list of shards
// and one of them, at a few thousand names.
const shardCount = 128

// names is a hash table that never changes. A changed one shares all but the
// shards that differ. Built-in maps as shards would hash each name twice.
// A nil table is empty.
type names[T any] struct {
	seed   maphash.Seed
	shards [shardCount]shard[T]
}

// shard is probed linearly. Its length is zero or a power of two, and less than two thirds of it are used.
type shard[T any] []slot[T]

// slot is free if its value is nil.
type slot[T any] struct {
	hash  uint64
	name  string
	value *T
}

func (n *names[T]) find(name []byte) *T {
	if n == nil {
		return nil
	}
	hash := maphash.Bytes(n.seed, name)
	s := n.shards[hash%shardCount]
	if len(s) == 0 {
		return nil
	}
	for i := hash / shardCount; ; i++ {
		if at := s.at(i); at.value == nil || at.hash == hash && at.name == string(name) {
			return at.value
		}
	}
}

func (s shard[T]) at(i uint64) *slot[T] { return &s[i&(uint64(len(s))-1)] }

// with returns a table in which each name of changes has that value, or none for nil.
func (n *names[T]) with(changes map[string]*T) *names[T] {
	if len(changes) == 0 {
		return n
	}
	next := &names[T]{seed: maphash.MakeSeed()}
	if n != nil {
		*next = *n
	}
	// contents has what each shard that changes will hold.
	contents := map[uint64][]slot[T]{}
	for name, value := range changes {
		hash := maphash.String(next.seed, name)
		slots, known := contents[hash%shardCount]
		if !known {
			slots = next.shards[hash%shardCount].without(changes)
		}
		if value != nil {
			slots = append(slots, slot[T]{hash, name, value})
		}
		contents[hash%shardCount] = slots
	}
	for i, slots := range contents {
		next.shards[i] = newShard(slots)
	}
	return next
}

// without returns the used slots whose names are not among changes, with room for one more.
func (s shard[T]) without(changes map[string]*T) []slot[T] {
	kept := make([]slot[T], 0, len(s)*2/3+1)
	for _, old := range s {
		if _, changed := changes[old.name]; old.value != nil && !changed {
			kept = append(kept, old)
		}
	}
	return kept
}

func newShard[T any](slots []slot[T]) shard[T] {
	size := uint(len(slots))
	s := make(shard[T], 1<<bits.Len(size+size/2))
	for _, added := range slots {
		i := added.hash / shardCount
		for s.at(i).value != nil {
			i++
		}
		*s.at(i) = added
	}
	return s
}
