package exchange

import (
	"bytes"
	"iter"

	"github.com/sluice/sluice/internal/poison"
)

// Field is one header line. Its name keeps the case in which it was sent.
type Field struct {
	Name, Value []byte
	Kind        Kind
}

// Header is an ordered list of fields, and the memory that they point into.
// It does not validate: parsers and the configuration do, before they add.
type Header struct {
	Fields []Field
	arena  []byte
}

// What a recycled header may keep, so that one huge head does not pin its memory.
const (
	keptArenaSize = 32 << 10
	keptFields    = 128
)

// Reset empties the header, and ends the life of every slice borrowed from it.
func (h *Header) Reset() {
	poison.Spoil(h.arena)
	h.Fields, h.arena = h.Fields[:0], h.arena[:0]
	if cap(h.arena) > keptArenaSize || cap(h.Fields) > keptFields {
		*h = Header{}
	}
}

// Reserve returns an empty slice with room for n bytes, which lives as long as the header.
func (h *Header) Reserve(n int) []byte {
	if cap(h.arena)-len(h.arena) < n {
		// Slices of the old arena stay valid, so nothing is copied.
		h.arena = make([]byte, 0, max(2*cap(h.arena), n+512))
	}
	start := len(h.arena)
	h.arena = h.arena[:start+n]
	return h.arena[start : start : start+n]
}

// Keep returns a copy of b that lives as long as the header.
func (h *Header) Keep(b []byte) []byte { return append(h.Reserve(len(b)), b...) }

// KeepString is [Header.Keep] for a string.
func (h *Header) KeepString(s string) []byte { return append(h.Reserve(len(s)), s...) }

// Append adds a field without copying, so both slices must outlive the header's use.
func (h *Header) Append(name, value []byte) {
	h.Fields = append(h.Fields, Field{Name: name, Value: value, Kind: kindOf(name)})
}

// Add adds a field after all others.
func (h *Header) Add(name, value string) { h.Append(h.KeepString(name), h.KeepString(value)) }

// AddBytes is [Header.Add] for a value in bytes.
func (h *Header) AddBytes(name string, value []byte) { h.Append(h.KeepString(name), h.Keep(value)) }

// AddAll adds copies of the fields of another header.
func (h *Header) AddAll(other *Header) {
	for _, f := range other.Fields {
		h.Append(h.Keep(f.Name), h.Keep(f.Value))
	}
}

// Set replaces all fields of a name with one.
func (h *Header) Set(name, value string) {
	h.Delete(name)
	h.Add(name, value)
}

// Get returns the first value of a name, or nil if there is none.
func (h *Header) Get(name string) []byte {
	for value := range h.Values(name) {
		return value
	}
	return nil
}

// Values yields the value of each field of a name.
func (h *Header) Values(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range h.Fields {
			if f := &h.Fields[i]; EqualFold(f.Name, name) && !yield(f.Value) {
				return
			}
		}
	}
}

// Elements yields the members of a comma-separated list, over all fields of its
// name (RFC 9110 §5.6.1). It is for lists without quoted strings.
func (h *Header) Elements(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for value := range h.Values(name) {
			for element := range Elements(value) {
				if !yield(element) {
					return
				}
			}
		}
	}
}

// HasElement reports whether the list of that name holds token, in any case.
func (h *Header) HasElement(name, token string) bool {
	for element := range h.Elements(name) {
		if EqualFold(element, token) {
			return true
		}
	}
	return false
}

// HasKind reports whether any field is of that kind.
func (h *Header) HasKind(kind Kind) bool {
	for i := range h.Fields {
		if h.Fields[i].Kind == kind {
			return true
		}
	}
	return false
}

// Delete removes all fields of a name.
func (h *Header) Delete(name string) {
	h.DeleteFunc(func(f Field) bool { return EqualFold(f.Name, name) })
}

// DeleteFunc removes the fields for which drop returns true.
// Unlike [slices.DeleteFunc], it is inlined with drop, which then needs no allocation.
func (h *Header) DeleteFunc(drop func(Field) bool) {
	kept := 0
	for i := range h.Fields {
		if !drop(h.Fields[i]) {
			if kept != i {
				h.Fields[kept] = h.Fields[i]
			}
			kept++
		}
	}
	h.Fields = h.Fields[:kept]
}

// Elements yields the non-empty members of one comma-separated value.
func Elements(value []byte) iter.Seq[[]byte] { return split(value, ',') }

func split(value []byte, separator byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := value; len(rest) > 0; {
			var element []byte
			element, rest, _ = bytes.Cut(rest, []byte{separator})
			if element = TrimSpace(element); len(element) > 0 && !yield(element) {
				return
			}
		}
	}
}

// TrimSpace removes optional whitespace (RFC 9110 §5.6.3).
func TrimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b
}

// EqualFold compares without regard to ASCII case. Unicode folding would let
// "K" (the Kelvin sign) pass for "k".
func EqualFold[S string | []byte](a []byte, b S) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if c != b[i] && lower(c) != lower(b[i]) {
			return false
		}
	}
	return true
}

// HasPrefixFold is [bytes.HasPrefix] without regard to ASCII case.
func HasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && EqualFold(b[:len(prefix)], prefix)
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
