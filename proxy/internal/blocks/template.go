package blocks

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// template expands to what the client sent, whatever blocks have changed since,
// except that headers and cookies are read as they are now.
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

// expand returns a new slice, which lives as long as the request. Any groups stand in for the location's captures.
func (t template) expand(ex *exchange.Exchange, at placement, groups ...group) []byte {
	values := make([][]byte, 0, 8) // those of a real template fit on the stack
	for _, part := range t {
		if part.Variable == route.VarCapture && len(groups) > 0 {
			values = append(values, at.group(ex, groups, part.Text))
		} else {
			values = append(values, at.value(ex, part))
		}
	}
	return concat(ex, values...)
}

// value returns what a part stands for, escaped for its place.
func (at placement) value(ex *exchange.Exchange, part route.TemplatePart) []byte {
	switch v := part.Variable; {
	case at != inField && v == route.VarParameter:
		return escapeText(ex, decodedParameter(ex, part.Argument()), "")
	case at != inField && (v == route.VarHeader || v == route.VarCookie):
		return escapeText(ex, templateValue(ex, part), "")
	}
	return percentEncode(ex, templateValue(ex, part), at.unsafeIn(part.Variable))
}

// expandPath returns a path that starts with exactly one slash, which nobody can take for a host.
func (t template) expandPath(ex *exchange.Exchange, groups ...group) []byte {
	return rooted(ex, t.expand(ex, inPath, groups...))
}

// group is a capture of a block's own regular expression.
type group struct {
	name string
	// value is spelled as a part of a path, unless it is verbatim: the upstream's own text.
	value    []byte
	verbatim bool
	// query is the end of value, as it was sent, where the group runs from the path of {uri} into its query.
	query []byte
}

// group returns the first of a name that took anything, since groups may share one.
func (at placement) group(ex *exchange.Exchange, groups []group, name string) []byte {
	for _, g := range groups {
		switch {
		case g.name != name || len(g.value) == 0:
		case g.verbatim:
			return g.value
		default:
			return percentEncode(ex, g.value, at.unsafeIn(route.VarCapture))
		}
	}
	return nil
}

// unsafeIn lists the characters with which a variable could reach beyond its part of a URL.
func (at placement) unsafeIn(v route.Variable) string {
	ofPath := v == route.VarPath || v == route.VarCapture
	switch {
	case at == inField, v == route.VarText, v == route.VarQuery, v == route.VarEscapedURI, at == inPath && ofPath:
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
		return sentQuery(ex)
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
	case route.VarPort:
		return sentPort(ex)
	case route.VarAuthority:
		return ex.Record.Host
	case route.VarEscapedURI:
		return escapeText(ex, sentTarget(ex), "")
	case route.VarArgs:
		if query := sentQuery(ex); len(query) > 0 {
			return concat(ex, []byte("?"), query)
		}
		return nil
	case route.VarProtocol:
		return header.KeepString(ex.Request.Proto)
	case route.VarTime:
		return strconv.AppendFloat(header.Reserve(maxNumberText), float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
	case route.VarCapture:
		return sentCapture(ex, part.Text)
	case route.VarHeader:
		return fieldValue(ex, part.Argument())
	case route.VarCookie:
		return ex.Request.Cookie(part.Argument())
	case route.VarParameter:
		return sentParameter(ex, part.Argument())
	default:
		return header.KeepString(part.Text)
	}
}

// percentEncode escapes the unsafe characters of value (RFC 3986 §2.1).
func percentEncode(ex *exchange.Exchange, value []byte, unsafe string) []byte {
	if !bytes.ContainsAny(value, unsafe) {
		return value
	}
	encoded := ex.Request.Header.Reserve(3 * len(value))
	for _, c := range value {
		if strings.IndexByte(unsafe, c) >= 0 {
			encoded = appendEscape(encoded, c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return encoded
}

// escapeText escapes all of value but the unreserved characters (RFC 3986 §2.3), and those in kept.
func escapeText(ex *exchange.Exchange, value []byte, kept string) []byte {
	encoded := ex.Request.Header.Reserve(3 * len(value))
	for _, c := range value {
		if isLetterOrDigit(c) || strings.IndexByte("-._~", c) >= 0 || strings.IndexByte(kept, c) >= 0 {
			encoded = append(encoded, c)
		} else {
			encoded = appendEscape(encoded, c)
		}
	}
	return encoded
}

func appendEscape(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&0xf])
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
