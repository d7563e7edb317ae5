package http2

import (
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
)

// maxBlockSize leaves room to decode a head that is somewhat too large, and so to answer it.
const maxBlockSize = 2 * exchange.MaxHeadSize

var (
	errMalformed   = exchange.BadRequest("the request breaks the rules of HTTP/2, or its body does not have its declared length")
	errHostDiffers = exchange.BadRequest("Host differs from :authority")
	errBadMethod   = exchange.BadRequest("the method is not a token")
	errHeadTooBig  = exchange.Refuse(http.StatusRequestHeaderFieldsTooLarge, "the head is larger than 64 KiB, or has more than 1024 fields")
)

// headerBlock is a HEADERS frame with its CONTINUATIONs. Its id is zero between blocks.
type headerBlock struct {
	id                     uint32
	endsStream, selfParent bool
	fragments              []byte
}

func (c *ServerConn) onHeaders(f *http2.HeadersFrame) error {
	if f.StreamID%2 == 0 {
		return errProtocol
	}
	c.in.block = headerBlock{id: f.StreamID, endsStream: f.StreamEnded(), selfParent: f.Priority.StreamDep == f.StreamID}
	return c.onFragment(f.HeaderBlockFragment(), f.HeadersEnded())
}

func (c *ServerConn) onFragment(fragment []byte, last bool) error {
	block := &c.in.block
	if !last || block.fragments != nil {
		if len(block.fragments)+len(fragment) > maxBlockSize {
			return errFlood
		}
		block.fragments = append(block.fragments, fragment...)
		fragment = block.fragments
	}
	if !last {
		return nil
	}
	b := *block
	b.fragments, *block, c.in.awaitingHead = fragment, headerBlock{}, false

	switch s := c.open[b.id]; {
	case s != nil:
		return c.onTrailers(s, b)
	case b.id > c.lastID:
		c.lastID = b.id
		return c.onRequest(b)
	case c.isIgnored(b.id):
		return c.skip(b, http2.ErrCodeStreamClosed)
	case b.id == c.lastID:
		return errStreamClosed
	}
	return errProtocol
}

// decode runs every block through the decoder, whose table must follow the client's. Into may be nil.
func (c *ServerConn) decode(block []byte, into *exchange.Header) error {
	c.in.fields = fieldReader{header: into, crumbs: c.in.fields.crumbs[:0]}
	c.in.decoder.SetEmitEnabled(into != nil)
	if _, err := c.in.decoder.Write(block); err != nil || c.in.decoder.Close() != nil {
		return errCompression
	}
	return nil
}

// skip refuses the stream of a block.
func (c *ServerConn) skip(b headerBlock, code http2.ErrCode) error {
	if err := c.decode(b.fragments, nil); err != nil {
		return err
	}
	return c.refuse(b.id, code)
}

func (c *ServerConn) onRequest(b headerBlock) error {
	switch {
	case c.stage >= finishing, len(c.open) >= maxStreams, c.working >= maxWorkers:
		return c.skip(b, http2.ErrCodeRefusedStream)
	case b.selfParent:
		return c.skip(b, http2.ErrCodeProtocol)
	}
	ex := exchange.New(nil, c.peer)
	if err := c.decode(b.fragments, &ex.Request.Header); err != nil {
		ex.Recycle()
		return err
	}
	declared, refusal := c.in.fields.request(&ex.Request, b.endsStream)
	if refusal == errMalformed {
		ex.Recycle()
		return c.refuse(b.id, http2.ErrCodeProtocol)
	}
	c.worker().begin(b.id, ex, declared, b.endsStream, refusal)
	if c.stage == serving && c.server.Leaving() {
		c.warn()
	}
	if refusal == errHeadTooBig { // a few bytes can stand for one
		return c.wasted()
	}
	return nil
}

func (c *ServerConn) onTrailers(s *stream, b headerBlock) error {
	switch {
	case s.upload.ended:
		return c.skip(b, http2.ErrCodeStreamClosed)
	case !b.endsStream, b.selfParent:
		return c.skip(b, http2.ErrCodeProtocol)
	}
	trailer := &s.ex.Request.Trailer
	if err := c.decode(b.fragments, trailer); err != nil {
		return err
	}
	fields := &c.in.fields
	fields.joinCookies()
	trailer.DropHeadOnly()
	if fields.malformed || fields.tooBig || fields.pseudo != [pseudoFields]pseudoField{} || !s.receive(nil, 0, true) {
		return c.refuse(s.id, http2.ErrCodeProtocol)
	}
	return nil
}

// The pseudo-fields of a request (RFC 9113 §8.3.1).
const (
	pseudoMethod = iota
	pseudoScheme
	pseudoAuthority
	pseudoPath
	pseudoFields
)

type pseudoField struct {
	value string
	given bool
}

// fieldReader checks the fields of one block as they are decoded, and keeps their order.
type fieldReader struct {
	header *exchange.Header
	pseudo [pseudoFields]pseudoField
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
	case f.Name == "cookie":
		if r.crumbs = append(r.crumbs, trimSpace(f.Value)); len(r.crumbs) == 1 {
			r.cookieAt = len(r.header.Fields)
			r.header.Add(f.Name, "")
		}
	default:
		r.malformed = isConnectionSpecific(f)
		r.header.Add(f.Name, trimSpace(f.Value))
	}
}

func (r *fieldReader) addPseudo(f hpack.HeaderField) {
	for i, name := range [pseudoFields]string{":method", ":scheme", ":authority", ":path"} {
		if f.Name == name && !r.pseudo[i].given && len(r.header.Fields) == 0 {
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

// request completes a request from its fields, and returns the length that it declares. The refusal may be nil.
func (r *fieldReader) request(request *exchange.Request, endsStream bool) (declared int64, refusal *exchange.Error) {
	r.joinCookies()
	request.Proto = "HTTP/2.0"
	method, scheme, authority, path := r.pseudo[pseudoMethod], r.pseudo[pseudoScheme], r.pseudo[pseudoAuthority], r.pseudo[pseudoPath]
	complete := method.given && path.value != "" && (scheme.value == "https" || scheme.value == "http")
	if method.value == http.MethodConnect { // RFC 9113 §8.5
		complete = authority.given && !scheme.given && !path.given
	}
	switch {
	case r.malformed, !complete && !r.tooBig:
		return 0, errMalformed
	case r.tooBig:
		return exchange.NoLength, errHeadTooBig
	}

	declared, request.Target = exchange.NoLength, request.Header.KeepString(path.value)
	if authority.given {
		request.Host = request.Header.KeepString(authority.value)
	}
	for _, f := range request.Header.Fields {
		switch f.Kind { //nolint:exhaustive // the others are passed on or dropped
		case exchange.TE:
			request.AcceptsTrailers = true
		case exchange.Host:
			if request.Host == nil {
				request.Host = f.Value
			} else if !exchange.EqualFold(request.Host, f.Value) { // RFC 9113 §8.3.1
				refusal = errHostDiffers
			}
		case exchange.ContentLength:
			n, err := strconv.ParseUint(string(f.Value), 10, 63)
			if err != nil || declared != exchange.NoLength || endsStream && n > 0 {
				return 0, errMalformed
			}
			declared = int64(n)
		}
	}
	request.Header.DeleteFunc(func(f exchange.Field) bool { return f.Kind == exchange.Host || f.Kind >= exchange.Connection })
	// HTTP/1.1 carries trailers only on a body without a length.
	if declared != exchange.NoLength && (endsStream || request.Header.Get("Trailer") == nil) {
		request.Length = declared
	}
	if !httpguts.ValidHeaderFieldName(method.value) {
		return declared, errBadMethod
	}
	request.Method = method.value
	return declared, refusal
}
