package http1

import (
	"bytes"
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
)

const (
	errRequestLine syntaxError = "the request line is not a method, a target and a version, with one space between them"
	errHostCount   syntaxError = "Host must be given exactly once"
	errTargetForm  syntaxError = "the target is neither a path nor an http URL"
)

// parseRequest fills r from a copy of head.
func parseRequest(r *exchange.Request, head []byte) (hop, error) {
	line, fields := cutLine(r.Header.Keep(head))
	method, rest, _ := bytes.Cut(line, []byte(" "))
	target, version, ok := bytes.Cut(rest, []byte(" "))
	if !ok || len(method) == 0 || tokenLength(method) != len(method) || len(target) == 0 {
		return hop{}, errRequestLine
	}
	r.Method, r.Target, r.Proto = methodName(method), target[:len(target):len(target)], "HTTP/1.1"
	old, err := parseVersion(version)
	if err != nil {
		return hop{}, err
	}
	if old {
		r.Proto = "HTTP/1.0"
	}
	if err := parseFields(&r.Header, fields); err != nil {
		return hop{}, err
	}
	if err := takeHost(r, old); err != nil {
		return hop{}, err
	}
	r.AcceptsTrailers = r.Header.HasKind(exchange.TE) && r.Header.HasElement("TE", "trailers")
	h, err := takeHop(&r.Message, old, noBody)
	if r.Upgrade != nil && (h.framing != noBody || offers(r.Upgrade, []byte("h2c"))) {
		// Through an h2c tunnel, a client would reach paths that no location has seen.
		r.Upgrade = nil
	}
	if old {
		r.Header.Delete("Expect") // RFC 9110 §10.1.1
	}
	return h, err
}

// methodName spares the common methods an allocation.
func methodName(b []byte) string {
	for _, known := range [...]string{http.MethodGet, http.MethodPost, http.MethodHead, http.MethodPut, http.MethodDelete, http.MethodPatch, http.MethodOptions} {
		if string(b) == known {
			return known
		}
	}
	return string(b)
}

// takeHost moves the authority to r.Host, and leaves the target in origin form (RFC 9112 §3.2).
func takeHost(r *exchange.Request, old bool) error {
	count := 0
	r.Header.DeleteFunc(func(f exchange.Field) bool {
		if f.Kind == exchange.Host {
			r.Host = f.Value
			count++
		}
		return f.Kind == exchange.Host
	})
	if count > 1 || count == 0 && !old {
		return errHostCount
	}
	if r.Target[0] == '/' || string(r.Target) == "*" || r.Method == http.MethodConnect {
		return nil
	}
	scheme, rest, _ := bytes.Cut(r.Target, []byte("://"))
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	if end == 0 || !exchange.EqualFold(scheme, "http") && !exchange.EqualFold(scheme, "https") {
		return errTargetForm
	}
	r.Host, r.Target = rest[:end:end], rest[end:]
	if !bytes.HasPrefix(r.Target, []byte("/")) {
		r.Target = append(append(r.Header.Reserve(1+len(r.Target)), '/'), r.Target...)
	}
	return nil
}

// offers reports whether an Upgrade value lists a protocol.
func offers(upgrade, protocol []byte) bool {
	for offered := range exchange.Elements(upgrade) {
		if exchange.EqualFold(offered, protocol) {
			return true
		}
	}
	return false
}

// appendRequest appends the head of r. DefaultHost stands in where an HTTP/1.0 client sent none.
func appendRequest(b []byte, r *exchange.Request, f framing, defaultHost string) []byte {
	b = append(b, r.Method...)
	b = append(b, ' ')
	b = append(b, r.Target...)
	b = append(b, " HTTP/1.1\r\n"...)
	if r.Host == nil {
		b = appendField(b, "Host", defaultHost)
	} else {
		b = appendField(b, "Host", r.Host)
	}
	b = appendFields(b, &r.Header)
	b = appendFraming(b, f, r.Length)
	switch {
	case r.Upgrade != nil:
		b = appendField(append(b, "Connection: Upgrade\r\n"...), "Upgrade", r.Upgrade)
	case r.AcceptsTrailers:
		b = append(b, "Connection: TE\r\nTE: trailers\r\n"...) // RFC 9110 §10.1.4
	}
	return append(b, "\r\n"...)
}
