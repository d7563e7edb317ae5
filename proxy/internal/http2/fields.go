package http2

import (
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
)

// The pseudo-fields (RFC 9113 §8.3).
const (
	pseudoMethod = iota
	pseudoScheme
	pseudoAuthority
	pseudoPath
	pseudoStatus
	pseudoFields
)

type pseudoField struct {
	value string
	given bool
}

// fieldReader checks the fields of one block as they are decoded, and keeps their order.
type fieldReader struct {
	header *exchange.Header
	// isReply is lenient with fields that concern one connection, which are dropped in any case.
	isReply bool
	pseudo  [pseudoFields]pseudoField
	// crumbs are the parts of the one Cookie field, which stands at cookieAt.
	crumbs   []string
	cookieAt int

	size              int
	malformed, tooBig bool
}

func (r *fieldReader) add(f hpack.HeaderField) {
	// It counts as it would in HTTP/1.1.
	if r.size += len(f.Name) + len(f.Value) + len(": \r\n"); r.size > exchange.MaxHeadSize || len(r.header.Fields) == exchange.MaxFields {
		r.tooBig = true
	}
	switch {
	case r.tooBig || r.malformed:
	case !httpguts.ValidHeaderFieldValue(f.Value):
		r.malformed = true
	case f.IsPseudo():
		r.addPseudo(f)
	case !isFieldName(f.Name):
		r.malformed = true
	case f.Name == "cookie" && !r.isReply:
		if r.crumbs = append(r.crumbs, trimSpace(f.Value)); len(r.crumbs) == 1 {
			r.cookieAt = len(r.header.Fields)
			r.header.Add(f.Name, "")
		}
	default:
		r.malformed = !r.isReply && isConnectionSpecific(f)
		r.header.Add(f.Name, trimSpace(f.Value))
	}
}

func (r *fieldReader) addPseudo(f hpack.HeaderField) {
	for i, name := range [pseudoFields]string{":method", ":scheme", ":authority", ":path", ":status"} {
		if f.Name == name && r.isReply == (i == pseudoStatus) && !r.pseudo[i].given && len(r.header.Fields) == 0 {
			r.pseudo[i] = pseudoField{f.Value, true}
			return
		}
	}
	r.malformed = true
}

// isFieldName accepts a token in lower case (RFC 9113 §8.2.1).
func isFieldName(name string) bool {
	for i := range len(name) {
		if 'A' <= name[i] && name[i] <= 'Z' {
			return false
		}
	}
	return httpguts.ValidHeaderFieldName(name)
}

// isConnectionSpecific follows RFC 9113 §8.2.2.
func isConnectionSpecific(f hpack.HeaderField) bool {
	switch f.Name {
	case "connection", "proxy-connection", "keep-alive", "transfer-encoding", "upgrade":
		return true
	}
	return f.Name == "te" && !strings.EqualFold(f.Value, "trailers")
}

func trimSpace(value string) string {
	if value != "" && value[0] > ' ' && value[len(value)-1] > ' ' {
		return value
	}
	return strings.Trim(value, " \t")
}

// joinCookies follows RFC 9113 §8.2.3.
func (r *fieldReader) joinCookies() {
	if len(r.crumbs) == 0 {
		return
	}
	size := 0
	for _, crumb := range r.crumbs {
		size += len(crumb) + len("; ")
	}
	joined := append(r.header.Reserve(size), r.crumbs[0]...)
	for _, crumb := range r.crumbs[1:] {
		joined = append(append(joined, "; "...), crumb...)
	}
	r.header.Fields[r.cookieAt].Value = exchange.TrimSpace(joined)
	if clear(r.crumbs); cap(r.crumbs) > 64 {
		r.crumbs = nil
	}
}

// declaredLength reports false unless Content-Length is absent, or one number.
func declaredLength(header *exchange.Header) (length int64, ok bool) {
	length = exchange.NoLength
	for i := range header.Fields {
		if header.Fields[i].Kind == exchange.ContentLength {
			n, err := strconv.ParseUint(string(header.Fields[i].Value), 10, 63)
			if err != nil || length != exchange.NoLength {
				return 0, false
			}
			length = int64(n)
		}
	}
	return length, true
}
