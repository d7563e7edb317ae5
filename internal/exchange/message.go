package exchange

import (
	"io"
	"net/http"
	"time"
)

// Limits on the head of a message, in either direction and in any protocol.
const (
	MaxHeadSize = 64 << 10
	MaxFields   = 1024
)

// NoLength is the Length of a message that declares none.
const NoLength = -1

// Message is what requests and responses share. Its header holds end-to-end
// fields only: each transport writes its own framing from Body and Length.
type Message struct {
	Header Header
	// Body is nil if the message has none.
	Body Body
	// Length is the declared length, which a reply to HEAD has without a body.
	Length int64
	// Trailer is complete once Body has returned [io.EOF].
	Trailer Header
	// Upgrade is the protocol that a request offers, or that a 101 switches to.
	Upgrade []byte
}

func (m *Message) reset() {
	m.Header.Reset()
	m.Trailer.Reset()
	m.Body, m.Length, m.Upgrade = nil, NoLength, nil
}

// Body is content that is pulled, piece by piece.
type Body interface {
	// Next returns the next piece, which may be empty and is borrowed until the
	// next call. [io.EOF], alone or with the last piece, is the clean end; any
	// other error must abort the stream that the body was going to.
	Next() ([]byte, error)
	// Ready reports that Next would not wait. A writer flushes when it is false.
	Ready() bool
}

// Discard reads and drops a body, which may be nil, but stops after limit bytes.
func Discard(body Body, limit int) error {
	for body != nil && limit > 0 {
		piece, err := body.Next()
		if limit -= len(piece); err == io.EOF { //nolint:errorlint // the contract of a body
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Request is what the client asked for.
type Request struct {
	Message
	Method string
	// Target and Host are forwarded. They are the client's own bytes, except
	// that dot segments are resolved.
	Target, Host []byte
	// Path and Hostname are matched on: decoded, cleaned and without a port.
	Path, Hostname []byte
	// Captures are the parts of Path that the location's pattern took.
	Captures []Capture
	// Backtracked is the time that regular expressions have taken to route it, which is bounded.
	Backtracked time.Duration
	// Proto is the client's protocol, such as "HTTP/1.1".
	Proto string
	// AcceptsTrailers is set by "TE: trailers".
	AcceptsTrailers bool
}

// Capture is a named part of the path.
type Capture struct {
	Name  string
	Value []byte
	// Start is where Value begins in the path.
	Start int
}

// Idempotent reports whether running the request twice is as good as once (RFC 9110 §9.2.2).
func (r *Request) Idempotent() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

func (r *Request) reset() {
	r.Message.reset()
	r.Method, r.Proto, r.AcceptsTrailers, r.Backtracked = "", "", false, 0
	r.Target, r.Host, r.Path, r.Hostname, r.Captures = nil, nil, nil, nil, r.Captures[:0]
}

// Response is what the client will get.
type Response struct {
	Message
	Status int
	// Reason is the upstream's reason phrase, if it sent one.
	Reason []byte
	// Tunnel is the upstream's connection after a 101.
	Tunnel Tunnel
	// EndsByClose is set if only the close of a connection ends the body, so
	// that one cut short looks whole (RFC 9112 §6.3).
	EndsByClose bool

	static  staticBody
	stamped bool
}

// Tunnel is a connection that no longer speaks HTTP.
type Tunnel interface {
	// Receive waits for bytes, which are borrowed until the next call.
	Receive() ([]byte, error)
	Send([]byte) error
	CloseWrite() error
	// Reset ends both directions as a failure. Any goroutine may call it.
	Reset()
}

// Reset empties the response.
func (r *Response) Reset() {
	r.reset()
	r.Status, r.Reason, r.Tunnel, r.EndsByClose, r.static, r.stamped = 0, nil, nil, false, nil, false
}

// SetStatic sets the status, and a body that is already in memory.
func (r *Response) SetStatic(status int, body []byte) {
	r.Status, r.Reason, r.Length, r.Body = status, nil, int64(len(body)), nil
	if len(body) > 0 {
		r.static = body
		r.Body = &r.static
	}
}

// HasContent reports whether a reply may carry a body (RFC 9110 §6.4.1).
func HasContent(method string, status int) bool {
	return method != http.MethodHead && status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

// HasLength reports whether a reply may declare a length (RFC 9110 §8.6).
func HasLength(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent
}

type staticBody []byte

func (b *staticBody) Ready() bool { return true }

func (b *staticBody) Next() ([]byte, error) {
	piece := *b
	*b = nil
	return piece, io.EOF
}
