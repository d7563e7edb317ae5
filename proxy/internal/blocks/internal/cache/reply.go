package cache

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// reply answers from e, whose body the exchange must have claimed, with note as
// its Cache-Status (RFC 9211). It reports whether the client will read all of the body.
func (r *request) reply(e *entry, now time.Time, note string, reused bool) (readsAll bool) {
	request, response := &r.ex.Request, &r.ex.Response
	header := &response.Header
	header.Fields = append(header.Fields, e.header.Fields...)
	if reused {
		age := e.age(now)
		header.Set("Age", strconv.FormatInt(int64(min(age, forever)/time.Second), 10))
		left := e.lifetime - age.Truncate(time.Second)
		note += "; ttl=" + strconv.FormatInt(int64(left/time.Second), 10)
	}
	header.Add("Cache-Status", note)

	length, hasTrailer := e.body.shape()
	response.Status, response.Length = e.status, length
	r.applyConditions()
	if !exchange.HasContent(request.Method, response.Status) || length == 0 && !hasTrailer {
		return false
	}
	status, part := http.StatusOK, span{}
	if e.status == http.StatusOK {
		status, part = selectRange(&request.Header, &e.header, length)
	}
	switch status {
	case http.StatusRequestedRangeNotSatisfiable:
		header.Fields = header.Fields[:0] // the stored fields would let another cache keep this reply
		header.Add("Content-Range", fmt.Sprintf("bytes */%d", length))
		header.Add("Cache-Status", note)
		response.SetStatic(status, nil)
		return false
	case http.StatusPartialContent:
		header.Delete("Content-Digest")
		header.Delete("Trailer")
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", part.start, part.end-1, length))
		response.Status, response.Length, response.Body = status, part.end-part.start, &reader{ex: r.ex, body: e.body, span: part}
		return false
	}
	if hasTrailer {
		response.Length = exchange.NoLength // HTTP/1.1 carries trailers only on a body without one
	}
	response.Body = &reader{ex: r.ex, body: e.body, span: span{0, exchange.NoLength}}
	return true
}

// applyConditions turns the head of the response into a 304, if the client has that reply already.
func (r *request) applyConditions() {
	response := &r.ex.Response
	if response.Status < http.StatusMultipleChoices && notModified(&r.ex.Request.Header, &response.Header) {
		response.Status, response.Reason, response.Length = http.StatusNotModified, nil, exchange.NoLength
		for _, name := range [...]string{"Content-Type", "Content-Encoding", "Content-Language", "Trailer"} {
			response.Header.Delete(name) // RFC 9110 §15.4.5
		}
	}
}
