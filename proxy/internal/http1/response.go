package http1

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
)

const errStatusLine syntaxError = "the status line is not a version, three digits and a reason"

// parseResponse fills r from a copy of head. The request's method decides whether a body follows.
func parseResponse(r *exchange.Response, head []byte, method string) (hop, error) {
	line, fields := cutLine(r.Header.Keep(head))
	version, rest, _ := bytes.Cut(line, []byte(" "))
	old, err := parseVersion(version)
	if err != nil {
		return hop{}, err
	}
	code, reason, _ := bytes.Cut(rest, []byte(" "))
	r.Status, r.Reason = int(parseLength(code)), reason
	if len(code) != 3 || r.Status < 100 || hasControl(reason) {
		return hop{}, errStatusLine
	}
	if err := parseFields(&r.Header, fields); err != nil {
		return hop{}, err
	}
	h, err := takeHop(&r.Message, old, byClose)
	if !exchange.HasContent(method, r.Status) {
		// One that declares a body where none may be could be about to send it.
		h.keepAlive = h.keepAlive && (exchange.HasLength(r.Status) || h.framing == noBody || h.framing == byClose)
		h.framing = noBody
	}
	h.keepAlive = h.keepAlive && h.framing != byClose
	return h, err
}

func appendStatusLine(b []byte, status int, reason []byte) []byte {
	b = append(b, "HTTP/1.1 "...)
	b = strconv.AppendInt(b, int64(status), 10)
	b = append(b, ' ')
	if reason == nil {
		b = append(b, http.StatusText(status)...)
	}
	return append(append(b, reason...), "\r\n"...)
}

// appendResponse appends the head of the reply to a request with that method.
func appendResponse(b []byte, r *exchange.Response, method string, h hop) []byte {
	b = appendStatusLine(b, r.Status, r.Reason)
	b = appendFields(b, &r.Header)
	switch {
	case !exchange.HasLength(r.Status):
	case h.framing == noBody && exchange.HasContent(method, r.Status):
		b = appendFraming(b, noBody, 0)
	default:
		b = appendFraming(b, h.framing, r.Length)
	}
	switch {
	case r.Tunnel != nil:
		b = appendField(append(b, "Connection: Upgrade\r\n"...), "Upgrade", r.Upgrade)
	case !h.keepAlive:
		b = append(b, "Connection: close\r\n"...)
	case h.old:
		b = append(b, "Connection: keep-alive\r\n"...)
	}
	return append(b, "\r\n"...)
}
