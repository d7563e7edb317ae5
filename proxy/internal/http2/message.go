// Package http2 fills and sends the exchange over HTTP/2 (RFC 9113).
//
// The server is Sluice's own. The client is net/http's, which keeps fields in a
// map, so toward an upstream their order across names is lost.
package http2

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
)

var errTooManyFields = errors.New("the head has more than 1024 fields")

// importFields appends src to dst, in an order that does not vary.
func importFields(dst *exchange.Header, src http.Header) error {
	for _, name := range slices.Sorted(maps.Keys(src)) {
		for _, value := range src[name] {
			if len(dst.Fields) == exchange.MaxFields {
				return errTooManyFields
			}
			dst.Add(name, value)
		}
	}
	return nil
}

// importHead fills m's header. net/http has moved the Trailer field to the keys of declared.
func importHead(m *exchange.Message, fields, declared http.Header) error {
	if err := importFields(&m.Header, fields); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		m.Header.Add("Trailer", name)
	}
	return m.Header.DropHopByHop()
}

func importTrailer(m *exchange.Message, trailer http.Header) error {
	err := importFields(&m.Trailer, trailer)
	m.Trailer.DropHeadOnly()
	return err
}

func exportFields(dst http.Header, src *exchange.Header, prefix string) {
	for _, f := range src.Fields {
		name := prefix + http.CanonicalHeaderKey(string(f.Name))
		dst[name] = append(dst[name], string(f.Value))
	}
}

// suppress keeps net/http from inventing fields that h does not have.
func suppress(h http.Header, names ...string) {
	for _, name := range names {
		if _, ok := h[name]; !ok {
			h[name] = nil
		}
	}
}
