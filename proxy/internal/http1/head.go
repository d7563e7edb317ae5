// Package http1 is Sluice's HTTP/1.1 server and client (RFC 9112).
//
// It is strict in both directions: whatever two parsers could frame differently
// is refused, and the framing that it sends is always its own.
package http1

import (
	"bytes"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// syntaxError is a message that breaks the protocol. Its text may be shown to a client.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

const (
	errBareLF        syntaxError = "a line ends without CR LF"
	errFieldName     syntaxError = "a header line has no valid name directly before its colon"
	errFieldValue    syntaxError = "a header value holds a control character"
	errFolded        syntaxError = "a header line is folded"
	errHeadTooLarge  syntaxError = "the head is larger than 64 KiB"
	errLineTooLong   syntaxError = "the first line is longer than 64 KiB"
	errTooManyFields syntaxError = "the head has more than 1024 fields"
	errNotHTTP       syntaxError = "this is not HTTP/1.1"
	errVersion       syntaxError = "only HTTP/1.0, HTTP/1.1 and HTTP/2 are supported"
)

// source is the reading half of a connection.
type source interface {
	Buffered() []byte
	Take(n int) []byte
	Fill() error
}

// headScanner finds the empty line that ends a head or a trailer section. It
// remembers its place, so a head that arrives byte by byte is still read once.
type headScanner struct {
	line    int // start of the current line
	scanned int
}

// scan returns the length of the section at the start of b, or 0 if b ends first.
func (s *headScanner) scan(b []byte) (int, error) {
	for {
		i := bytes.IndexByte(b[s.scanned:], '\n')
		if i < 0 {
			s.scanned = len(b)
			return 0, nil
		}
		lf := s.scanned + i
		if lf == s.line || b[lf-1] != '\r' {
			return 0, errBareLF
		}
		if lf == s.line+1 {
			return lf + 1, nil
		}
		s.line, s.scanned = lf+1, lf+1
	}
}

// readHead returns the next head, borrowed from src.
func readHead(src source) ([]byte, error) {
	var scanner headScanner
	for {
		if b := src.Buffered(); len(b) > 0 {
			if !isTokenByte[b[0]] {
				return nil, errNotHTTP // at once, as a TLS client would wait for ever
			}
			n, err := scanner.scan(b)
			if n > 0 || err != nil {
				return src.Take(n), err
			}
		}
		switch err := src.Fill(); {
		case err == nil:
		case !errors.Is(err, wire.ErrBufferFull):
			return nil, err
		case scanner.line == 0:
			return nil, errLineTooLong
		default:
			return nil, errHeadTooLarge
		}
	}
}

// cutLine splits b, whose lines have all been found to end in CR LF.
func cutLine(b []byte) (line, rest []byte) {
	lf := bytes.IndexByte(b, '\n')
	return b[: lf-1 : lf-1], b[lf+1:]
}

// parseFields appends the field lines of a scanned section to h, without copying.
func parseFields(h *exchange.Header, section []byte) error {
	for line, rest := cutLine(section); len(line) > 0; line, rest = cutLine(rest) {
		if len(h.Fields) == exchange.MaxFields {
			return errTooManyFields
		}
		colon := tokenLength(line)
		switch {
		case line[0] == ' ' || line[0] == '\t':
			return errFolded
		case colon == 0 || colon == len(line) || line[colon] != ':':
			return errFieldName
		case hasControl(line[colon+1:]):
			return errFieldValue
		}
		h.Append(line[:colon:colon], exchange.TrimSpace(line[colon+1:]))
	}
	return nil
}

// parseVersion reports whether an HTTP-version is 1.0. Any later 1.x is read as 1.1 (RFC 9110 §2.5).
func parseVersion(b []byte) (old bool, err error) {
	switch {
	case len(b) != len("HTTP/1.1") || string(b[:5]) != "HTTP/" || !isDigit(b[5]) || b[6] != '.' || !isDigit(b[7]):
		return false, errNotHTTP
	case b[5] != '1':
		return false, errVersion
	}
	return b[7] == '0', nil
}

// isTokenByte is tchar of RFC 9110 §5.6.2.
var isTokenByte = func() (table [256]bool) {
	for c := byte('!'); c <= '~'; c++ {
		table[c] = strings.IndexByte(`"(),/:;<=>?@[\]{}`, c) < 0
	}
	return table
}()

func tokenLength(b []byte) int {
	for i, c := range b {
		if !isTokenByte[c] {
			return i
		}
	}
	return len(b)
}

func hasControl(b []byte) bool {
	for _, c := range b {
		if c < ' ' && c != '\t' || c == 0x7f {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func appendField[N, V string | []byte](b []byte, name N, value V) []byte {
	b = append(b, name...)
	b = append(b, ':', ' ')
	b = append(b, value...)
	return append(b, '\r', '\n')
}

func appendFields(b []byte, h *exchange.Header) []byte {
	for i := range h.Fields {
		b = appendField(b, h.Fields[i].Name, h.Fields[i].Value)
	}
	return b
}
