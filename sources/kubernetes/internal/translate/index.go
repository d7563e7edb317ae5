package translate

import (
	"iter"
	"slices"
)

// index is a map of maps, none of which is empty. Its zero value is ready for use.
type index[Outer, Inner comparable, V any] map[Outer]*smallMap[Inner, V]

func (x *index[Outer, Inner, V]) put(outer Outer, inner Inner, value V) {
	if *x == nil {
		*x = index[Outer, Inner, V]{}
	}
	if (*x)[outer] == nil {
		(*x)[outer] = &smallMap[Inner, V]{}
	}
	(*x)[outer].put(inner, value)
}

func (x *index[Outer, Inner, V]) remove(outer Outer, inner Inner) {
	if entries := (*x)[outer]; entries != nil {
		if entries.remove(inner); entries.len() == 0 {
			delete(*x, outer)
		}
	}
}

// smallMap is for maps of which most have one entry, and for which Go would keep room for eight. A nil one is empty.
type smallMap[K comparable, V any] struct {
	few []entry[K, V]
	// many has all entries, once they have outgrown few.
	many map[K]V
}

type entry[K comparable, V any] struct {
	value V
	key   K
}

const maxFew = 4

func (m *smallMap[K, V]) put(key K, value V) {
	m.remove(key)
	if m.many == nil && len(m.few) < maxFew {
		m.few = append(m.few, entry[K, V]{value, key})
		return
	}
	if m.many == nil {
		m.many = map[K]V{}
	}
	for _, e := range m.few {
		m.many[e.key] = e.value
	}
	m.few, m.many[key] = nil, value
}

func (m *smallMap[K, V]) remove(key K) {
	m.few = slices.DeleteFunc(m.few, func(e entry[K, V]) bool { return e.key == key })
	delete(m.many, key)
}

func (m *smallMap[K, V]) get(key K) (value V) {
	if m == nil {
		return value
	}
	for _, e := range m.few {
		if e.key == key {
			return e.value
		}
	}
	return m.many[key]
}

func (m *smallMap[K, V]) len() int {
	if m == nil {
		return 0
	}
	return len(m.few) + len(m.many)
}

// all is in no particular order.
func (m *smallMap[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if m == nil {
			return
		}
		for _, e := range m.few {
			if !yield(e.key, e.value) {
				return
			}
		}
		for key, value := range m.many {
			if !yield(key, value) {
				return
			}
		}
	}
}
