// Package wire scripts both ends of an HTTP exchange, step by step, from the
// test's own goroutine. One script runs over HTTP/1.1 and HTTP/2.
//
// Unlike net/http, it adds nothing to a message but its framing, reorders
// nothing and never retries, so what a test sees is what the proxy did.
//
// A method that returns no error fails the test instead. Other goroutines use
// only those that return one.
package wire

import (
	"slices"
	"strings"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 15 * time.Second

// Protocol is a way to carry HTTP.
type Protocol uint8

// The protocols.
const (
	HTTP1 Protocol = iota
	HTTP1TLS
	H2C // with prior knowledge
	HTTP2TLS
	Unix // HTTP/1.1 over a Unix socket
)

func (p Protocol) String() string {
	return [...]string{"http1", "http1+tls", "h2c", "http2+tls", "unix"}[p]
}

// TLS reports whether the protocol is encrypted.
func (p Protocol) TLS() bool { return p == HTTP1TLS || p == HTTP2TLS }

// HTTP2 reports whether the protocol is a form of HTTP/2.
func (p Protocol) HTTP2() bool { return p == H2C || p == HTTP2TLS }

// Version is what [Message.Version] holds for the protocol.
func (p Protocol) Version() string {
	if p.HTTP2() {
		return "HTTP/2"
	}
	return "HTTP/1.1"
}

// Message is a reply if it has a Status, else a request.
type Message struct {
	// Method, Target and Host default to GET, "/" and the client's host.
	Method, Target, Host string
	Status               int
	// Fields, when received, are all that were sent except pseudo-fields.
	Fields   Fields
	Body     string
	Trailers Fields

	// Version is set on receipt.
	Version string
	// HeadOnly is set on receipt where the head itself ended the message: by
	// its framing in HTTP/1.1, by END_STREAM in HTTP/2.
	HeadOnly bool
}

func (m Message) interim() bool { return m.Status >= 100 && m.Status < 200 }

// Fields are lines of the form "Name: value", in order. Their methods ignore
// the case of names.
type Fields []string

// Values returns the value of each line of that name.
func (f Fields) Values(name string) []string {
	var values []string
	for _, line := range f {
		if n, value := cutField(line); strings.EqualFold(n, name) {
			values = append(values, value)
		}
	}
	return values
}

// Get returns the values of that name as one list (RFC 9110 §5.3).
func (f Fields) Get(name string) string { return strings.Join(f.Values(name), ", ") }

// Has reports whether a line has that name.
func (f Fields) Has(name string) bool { return f.Values(name) != nil }

// Without returns the lines that have none of the names.
func (f Fields) Without(names ...string) Fields {
	return slices.DeleteFunc(append(Fields{}, f...), func(line string) bool {
		return slices.ContainsFunc(names, Fields{line}.Has)
	})
}

// Normal returns the lines sorted by their names in lower case. Lines of one
// name keep their order, the only order that has a meaning (RFC 9110 §5.3).
func (f Fields) Normal() Fields {
	normal := Fields{}
	for _, line := range f {
		name, value := cutField(line)
		normal = append(normal, strings.ToLower(name)+": "+value)
	}
	slices.SortStableFunc(normal, func(a, b string) int {
		nameA, _ := cutField(a)
		nameB, _ := cutField(b)
		return strings.Compare(nameA, nameB)
	})
	return normal
}

func (f Fields) with(line string) Fields { return append(slices.Clip(f), line) }

func cutField(line string) (name, value string) {
	name, value, _ = strings.Cut(line, ":")
	return name, strings.Trim(value, " \t")
}
