package http2

import (
	"net/http"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"

	"github.com/sluice/sluice/internal/exchange"
)

var (
	errBadRequest  = exchange.BadRequest("the request breaks the rules of HTTP/2, or its body does not have its declared length")
	errHostDiffers = exchange.BadRequest("Host differs from :authority")
	errBadMethod   = exchange.BadRequest("the method is not a token")
	errHeadTooBig  = exchange.Refuse(http.StatusRequestHeaderFieldsTooLarge, "the head is larger than 64 KiB, or has more than 1024 fields")
)

func (c *ServerConn) onHead(b headerBlock) error {
	switch {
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

func (c *ServerConn) onRequest(b headerBlock) error {
	switch {
	case c.stage >= finishing, len(c.open) >= maxStreams, c.working >= maxWorkers:
		return c.skip(b, http2.ErrCodeRefusedStream)
	case b.selfParent:
		return c.skip(b, http2.ErrCodeProtocol)
	}
	ex := exchange.New(nil, c.peer)
	if err := c.decode(b.fragments, &ex.Request.Header, false); err != nil {
		ex.Recycle()
		return err
	}
	declared, refusal := c.in.fields.request(&ex.Request, b.endsStream)
	if refusal == errBadRequest {
		ex.Recycle()
		return c.refuse(b.id, http2.ErrCodeProtocol)
	}
	c.worker().begin(b.id, ex, declared, b.endsStream, refusal)
	if c.stage == serving && c.server.Leaving() {
		c.warn()
	}
	if refusal == errHeadTooBig { // a few bytes can stand for one
		c.onWaste()
	}
	return nil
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
		return 0, errBadRequest
	case r.tooBig:
		return exchange.NoLength, errHeadTooBig
	}

	declared, ok := declaredLength(&request.Header)
	if !ok || endsStream && declared > 0 {
		return 0, errBadRequest
	}
	request.Target = request.Header.KeepString(path.value)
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
