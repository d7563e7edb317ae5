package blocks

import (
	"bytes"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// template expands to what the client sent, whatever blocks have changed since.
// The path is never decoded, so no part of it holds a space, a control character or "?".
type template route.Template

func newTemplate(text string) template { return template(route.ParseTemplate(text)) }

// placement is where an expanded template goes, which decides what is escaped in it.
type placement uint8

const (
	inField placement = iota
	inPath
	inQuery
)

// expand returns a new slice, which lives as long as the request.
func (t template) expand(ex *exchange.Exchange, at placement) []byte {
	values := make([][]byte, 0, 8) // those of a real template fit on the stack
	for _, part := range t {
		value := templateValue(ex, part)
		if unsafe := at.unsafeIn(part.Variable); unsafe != "" {
			value = percentEncode(ex, value, unsafe)
		}
		values = append(values, value)
	}
	return concat(ex, values...)
}

// expandPath returns a path that starts with exactly one slash, which nobody can take for a host.
func (t template) expandPath(ex *exchange.Exchange) []byte { return rooted(ex, t.expand(ex, inPath)) }

// unsafeIn lists the characters with which a variable could reach beyond its part of a URL.
func (at placement) unsafeIn(v route.Variable) string {
	ofPath := v == route.VarPath || v == route.VarCapture
	switch {
	case at == inField, v == route.VarText, v == route.VarQuery, at == inPath && ofPath:
		return ""
	case ofPath:
		return "&+;="
	}
	return "#%&+;=?"
}

func templateValue(ex *exchange.Exchange, part route.TemplatePart) []byte {
	header := &ex.Request.Header
	switch part.Variable {
	case route.VarHost:
		if name := ex.Request.Hostname; bytes.IndexByte(name, ':') >= 0 {
			return concat(ex, []byte("["), name, []byte("]"))
		}
		return ex.Request.Hostname
	case route.VarPath:
		return sentPath(ex)
	case route.VarQuery:
		_, query, _ := bytes.Cut(ex.Record.Target, []byte("?"))
		return query
	case route.VarURI:
		return sentTarget(ex)
	case route.VarScheme:
		return header.KeepString(ex.Scheme())
	case route.VarMethod:
		return header.KeepString(ex.Request.Method)
	case route.VarClientIP:
		return ex.ClientText()
	case route.VarRequestID:
		return ensureRequestID(ex)
	case route.VarCapture:
		return sentCapture(ex, part.Text)
	default:
		return header.KeepString(part.Text)
	}
}

// percentEncode escapes the unsafe characters of value (RFC 3986 §2.1).
func percentEncode(ex *exchange.Exchange, value []byte, unsafe string) []byte {
	if !bytes.ContainsAny(value, unsafe) {
		return value
	}
	const digits = "0123456789ABCDEF"
	encoded := ex.Request.Header.Reserve(3 * len(value))
	for _, c := range value {
		if strings.IndexByte(unsafe, c) >= 0 {
			encoded = append(encoded, '%', digits[c>>4], digits[c&0xf])
		} else {
			encoded = append(encoded, c)
		}
	}
	return encoded
}

// concat joins pieces in memory that lives as long as the request.
func concat(ex *exchange.Exchange, pieces ...[]byte) []byte {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	joined := ex.Request.Header.Reserve(size)
	for _, piece := range pieces {
		joined = append(joined, piece...)
	}
	return joined
}

func rooted(ex *exchange.Exchange, path []byte) []byte {
	return concat(ex, []byte("/"), bytes.TrimLeft(path, "/"))
}

var (
	errUnsafePath = exchange.BadRequest("the path that is made from this one would hold a dot segment")
	errUnsafeHost = exchange.BadRequest("the host that is made from this request is not a valid name")
)

// checkBuiltPath holds a path that a block has made to the rules for a client's.
// A capture that starts or ends within a segment can be ".." although no segment was.
func checkBuiltPath(ex *exchange.Exchange, path []byte) error {
	if !isNormal(&ex.Request, nil, path) {
		return errUnsafePath
	}
	return nil
}

// checkBuiltHost does the same for a host. A capture's escapes are refused there,
// because few servers decode a Host, and the others would serve their default site.
func checkBuiltHost(ex *exchange.Exchange, host []byte) error {
	if len(host) == 0 || host[0] == ':' || bytes.IndexByte(host, '%') >= 0 || !isNormal(&ex.Request, host, ex.Record.Target) {
		return errUnsafeHost
	}
	return nil
}

// isNormal reports whether Normalize accepts host and target as they are. It
// borrows r for its memory, and leaves it as it was.
func isNormal(r *exchange.Request, host, target []byte) bool {
	ownHost, hostname, ownTarget, path := r.Host, r.Hostname, r.Target, r.Path
	r.Host, r.Target = host, target
	normal := r.Normalize() == nil && bytes.Equal(r.Target, target)
	r.Host, r.Hostname, r.Target, r.Path = ownHost, hostname, ownTarget, path
	return normal
}
