package cache

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// opaque returns what the weak comparison of entity tags compares (RFC 9110 §8.8.3.2).
func opaque(tag []byte) []byte { return bytes.TrimPrefix(tag, []byte("W/")) }

// notModified reports whether the client has the stored reply already (RFC 9111 §4.3.2).
func notModified(request, stored *exchange.Header) bool {
	if request.Get("If-None-Match") != nil {
		own := stored.Get("ETag")
		for tag := range members(request, "If-None-Match") {
			if string(tag) == "*" || own != nil && bytes.Equal(opaque(tag), opaque(own)) {
				return true
			}
		}
		return false
	}
	since, asked := parseDate(request.Get("If-Modified-Since"))
	if !asked {
		return false
	}
	modified, known := parseDate(stored.Get("Last-Modified"))
	if !known {
		modified, known = parseDate(stored.Get("Date"))
	}
	return known && !modified.After(since)
}

// span is the bytes of a body from start up to end.
type span struct{ start, end int64 }

// selectRange returns the status and the bytes with which to answer. Anything
// but one well-formed range gets the whole body, as RFC 9110 §14.2 allows.
func selectRange(request, stored *exchange.Header, length int64) (status int, _ span) {
	const unit = "bytes="
	whole, value := span{0, length}, request.Get("Range")
	if length <= 0 || !exchange.HasPrefixFold(value, unit) || !rangeApplies(request.Get("If-Range"), stored) {
		return http.StatusOK, whole
	}
	from, to, found := bytes.Cut(exchange.TrimSpace(value[len(unit):]), []byte("-"))
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	var part span
	switch {
	case found && len(from) == 0 && hasLast:
		part = span{max(0, length-last), length}
	case found && hasFirst && len(to) == 0:
		part = span{first, length}
	case hasFirst && hasLast && first <= last:
		part = span{first, min(last, length-1) + 1}
	default:
		return http.StatusOK, whole
	}
	if part.start >= length {
		return http.StatusRequestedRangeNotSatisfiable, span{}
	}
	return http.StatusPartialContent, part
}

func parsePosition(text []byte) (int64, bool) {
	n, err := strconv.ParseUint(string(text), 10, 63)
	return int64(n), err == nil
}

// rangeApplies evaluates If-Range, which needs a strong validator (RFC 9110 §13.1.5, §8.8.2.2).
func rangeApplies(condition []byte, stored *exchange.Header) bool {
	switch {
	case condition == nil:
		return true
	case bytes.HasPrefix(condition, []byte(`"`)):
		return bytes.Equal(condition, stored.Get("ETag"))
	}
	modified, known := parseDate(condition)
	date, _ := parseDate(stored.Get("Date"))
	return known && bytes.Equal(condition, stored.Get("Last-Modified")) && date.Sub(modified) >= time.Second
}

// askForWhole turns a client's request into the cache's own, which validates stale if that is not nil.
func askForWhole(request *exchange.Request, stale *entry) {
	request.Method = http.MethodGet
	for _, name := range [...]string{"If-None-Match", "If-Modified-Since", "Range", "If-Range"} {
		request.Header.Delete(name)
	}
	// An origin evaluates conditions only where it would answer 2xx (RFC 9110 §13.2.1).
	if stale == nil || stale.status >= http.StatusMultipleChoices {
		return
	}
	if tag := stale.header.Get("ETag"); tag != nil {
		request.Header.AddBytes("If-None-Match", tag)
	}
	if modified := stale.header.Get("Last-Modified"); modified != nil {
		request.Header.AddBytes("If-Modified-Since", modified)
	}
}

// confirms reports whether a 304 is about the stored reply (RFC 9111 §4.3.4).
func confirms(update, stored *exchange.Header) bool {
	if tag := update.Get("ETag"); tag != nil {
		return bytes.Equal(opaque(tag), opaque(stored.Get("ETag")))
	}
	modified := update.Get("Last-Modified")
	return hasValidator(stored) && (modified == nil || bytes.Equal(modified, stored.Get("Last-Modified")))
}

// merge returns the stored fields as a 304 updates them (RFC 9111 §3.2). It borrows from both.
func merge(stored, update *exchange.Header) *exchange.Header {
	// The stored bytes are what they are, so what describes them stays.
	describesBytes := func(f exchange.Field) bool {
		return exchange.EqualFold(f.Name, "Content-Encoding") || exchange.EqualFold(f.Name, "Content-Range") || exchange.EqualFold(f.Name, "ETag")
	}
	updates := slices.DeleteFunc(slices.Clone(update.Fields), describesBytes)
	replaced := map[string]bool{"date": true, "age": true}
	for _, f := range updates {
		replaced[string(bytes.ToLower(f.Name))] = true
	}
	kept := slices.DeleteFunc(slices.Clone(stored.Fields), func(f exchange.Field) bool { return replaced[string(bytes.ToLower(f.Name))] })
	return &exchange.Header{Fields: append(kept, updates...)}
}
