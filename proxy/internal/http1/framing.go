package http1

import (
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
)

// framing is how the end of a body is told (RFC 9112 §6.3).
type framing uint8

const (
	noBody framing = iota
	byLength
	byChunks
	byClose
)

const (
	errTwoLengths    syntaxError = "Content-Length is given twice"
	errBadLength     syntaxError = "Content-Length is not a number"
	errLengthChunked syntaxError = "Content-Length is given with Transfer-Encoding"
	errCoding        syntaxError = `Transfer-Encoding must be given once, as "chunked", and not in HTTP/1.0`
)

// hop is what a head says about this one connection.
type hop struct {
	old       bool // HTTP/1.0
	framing   framing
	keepAlive bool
}

// takeHop reads m's hop-by-hop fields, removes them, and sets its Length and
// Upgrade. Undeclared is the framing of a message that declares none.
func takeHop(m *exchange.Message, old bool, undeclared framing) (hop, error) {
	var chunked, closing, keepAlive, upgrading bool
	var upgrade []byte
	for i := range m.Header.Fields {
		switch f := &m.Header.Fields[i]; f.Kind {
		case exchange.ContentLength:
			if m.Length != exchange.NoLength {
				return hop{}, errTwoLengths
			}
			if m.Length = parseLength(f.Value); m.Length < 0 {
				return hop{}, errBadLength
			}
		case exchange.TransferEncoding:
			if old || chunked || !exchange.EqualFold(f.Value, "chunked") {
				return hop{}, errCoding
			}
			chunked = true
		case exchange.Connection:
			for option := range exchange.Elements(f.Value) {
				closing = closing || exchange.EqualFold(option, "close")
				keepAlive = keepAlive || exchange.EqualFold(option, "keep-alive")
				upgrading = upgrading || exchange.EqualFold(option, "upgrade")
			}
		case exchange.Upgrade:
			if upgrade == nil {
				upgrade = f.Value
			}
		default:
		}
	}
	if upgrading && !old && len(upgrade) > 0 {
		m.Upgrade = upgrade
	}
	h := hop{old: old, framing: undeclared, keepAlive: !closing && (!old || keepAlive)}
	switch {
	case chunked && m.Length != exchange.NoLength:
		return hop{}, errLengthChunked
	case chunked:
		h.framing = byChunks
	case m.Length == 0:
		h.framing = noBody
	case m.Length > 0:
		h.framing = byLength
	}
	if err := m.Header.DropHopByHop(); err != nil {
		return hop{}, syntaxError(err.Error())
	}
	return h, nil
}

// parseLength reads up to 18 digits, which cannot overflow. It returns -1 for anything else.
func parseLength(b []byte) int64 {
	if len(b) == 0 || len(b) > 18 {
		return -1
	}
	var n int64
	for _, c := range b {
		if !isDigit(c) {
			return -1
		}
		n = n*10 + int64(c-'0')
	}
	return n
}

// framingFor chooses how to send m's body to a peer, which is old if it has no chunks.
func framingFor(m *exchange.Message, old bool) framing {
	switch {
	case m.Body == nil:
		return noBody
	case m.Length != exchange.NoLength:
		return byLength
	case old:
		return byClose
	}
	return byChunks
}

func appendFraming(b []byte, f framing, length int64) []byte {
	switch {
	case f == byChunks:
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
	case length != exchange.NoLength:
		b = append(b, "Content-Length: "...)
		b = strconv.AppendInt(b, length, 10)
		b = append(b, "\r\n"...)
	}
	return b
}
