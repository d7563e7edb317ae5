package exchange

import (
	"bytes"
	"iter"
)

// Cookie returns the value of the first cookie of that name, or nil (RFC 6265 §5.4).
func (r *Request) Cookie(name string) []byte {
	for value := range r.Cookies(name) {
		return value
	}
	return nil
}

// Cookies yields the value of each cookie of that name.
func (r *Request) Cookies(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range r.Header.Values("Cookie") {
			for pair := range split(line, ';') {
				if key, value, ok := bytes.Cut(pair, []byte("=")); ok && string(key) == name && !yield(value) {
					return
				}
			}
		}
	}
}

// RawQuery returns what follows the "?" of the target.
func (r *Request) RawQuery() []byte {
	_, query, _ := bytes.Cut(r.Target, []byte("?"))
	return query
}

// Query returns the decoded value of the first query parameter of that name, or nil.
func (r *Request) Query(name string) []byte {
	for pair := range split(r.RawQuery(), '&') {
		key, value, found := bytes.Cut(pair, []byte("="))
		if !found {
			value = pair[:0]
		}
		// An escape is three bytes long, which bounds what can decode to name.
		if len(key) <= 3*len(name) && string(r.formValue(key)) == name {
			return r.formValue(value)
		}
	}
	return nil
}

func (r *Request) formValue(raw []byte) []byte {
	if !bytes.ContainsAny(raw, "%+") {
		return raw
	}
	value := r.Header.Keep(raw)
	for i, c := range value {
		if c == '+' {
			value[i] = ' '
		}
	}
	value, _ = unescape(value[:0], value)
	return value
}

// IsGRPC reports whether the request is a gRPC call, which needs HTTP/2. gRPC-Web does not.
func (r *Request) IsGRPC() bool {
	const grpc = "application/grpc"
	contentType := r.Header.Get("Content-Type")
	return HasPrefixFold(contentType, grpc) && !HasPrefixFold(contentType, grpc+"-web")
}
