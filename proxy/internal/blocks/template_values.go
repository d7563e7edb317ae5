package blocks

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
)

const maxNumberText = len("9223372036854775807")

func sentQuery(ex *exchange.Exchange) []byte {
	_, query, _ := bytes.Cut(ex.Record.Target, []byte("?"))
	return query
}

// sentPort returns the port of the client's Host, or else that of its scheme.
func sentPort(ex *exchange.Exchange) []byte {
	host := ex.Record.Host
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') && colon+1 < len(host) {
		return host[colon+1:]
	}
	if ex.Secure {
		return ex.Request.Header.KeepString("443")
	}
	return ex.Request.Header.KeepString("80")
}

// sentParameter returns the first value of a name with its escapes, so that it holds no control character.
func sentParameter(ex *exchange.Exchange, name string) []byte {
	for pair := range bytes.SplitSeq(sentQuery(ex), []byte("&")) {
		if key, value, _ := bytes.Cut(pair, []byte("=")); spellsParameter(key, name) {
			return value
		}
	}
	return nil
}

func decodedParameter(ex *exchange.Exchange, name string) []byte {
	request := &ex.Request
	own := request.Target
	request.Target = ex.Record.Target
	value := request.Query(name)
	request.Target = own
	return value
}

// fieldValue returns all the request's fields of a name as one (RFC 9110 §5.3).
func fieldValue(ex *exchange.Exchange, name string) []byte {
	request, separator := &ex.Request, ", "
	switch { // the first three are kept apart from the header
	case strings.EqualFold(name, "Host"):
		return request.Host
	case strings.EqualFold(name, "Upgrade"):
		return request.Upgrade
	case strings.EqualFold(name, "Content-Length") && request.Length != exchange.NoLength:
		return strconv.AppendInt(request.Header.Reserve(maxNumberText), request.Length, 10)
	case strings.EqualFold(name, "Cookie"):
		separator = "; "
	}
	size := 0
	for value := range request.Header.Values(name) {
		size += len(separator) + len(value)
	}
	joined := request.Header.Reserve(size)
	for value := range request.Header.Values(name) {
		joined = append(append(joined, separator...), value...)
	}
	return joined[min(size, len(separator)):]
}
