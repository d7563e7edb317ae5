package cache

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
)

// maxVaryNames bounds the work of matching a request.
const maxVaryNames = 16

// nameOf returns the name of a resource, which is what a write invalidates.
func nameOf(hostname, target []byte) string { return string(hostname) + " " + string(target) }

// partitionOf returns all else that Sluice knows to shape a reply. A trusted
// proxy may pass on a client's X-Forwarded-Host, and applications build links
// from it without naming it in Vary.
func partitionOf(ex *exchange.Exchange) string {
	key := make([]byte, 0, 256)
	key = appendPart(key, ex.Scheme())
	key = appendPart(key, ex.Record.Location)
	key = appendPart(key, ex.Request.Host)
	key = appendPart(key, ex.Record.Host)
	for _, f := range ex.Request.Header.Fields {
		switch {
		case f.Kind != exchange.Forwarding, exchange.EqualFold(f.Name, "X-Forwarded-For"), exchange.EqualFold(f.Name, "X-Real-IP"):
		case exchange.EqualFold(f.Name, "Forwarded"):
			for pair := range bytes.FieldsFuncSeq(f.Value, func(r rune) bool { return r == ',' || r == ';' }) {
				if pair = exchange.TrimSpace(pair); !exchange.HasPrefixFold(pair, "for=") && !exchange.HasPrefixFold(pair, "by=") {
					key = appendPart(appendPart(key, "forwarded"), pair)
				}
			}
		default:
			key = appendPart(appendPart(key, bytes.ToLower(f.Name)), f.Value)
		}
	}
	return string(key)
}

// appendPart writes a length first, so that no value can pass for two.
func appendPart[S string | []byte](key []byte, part S) []byte {
	return append(binary.AppendUvarint(key, uint64(len(part))+1), part...)
}

// appendValues adds the lines of each field in a list of names.
func appendValues(key []byte, request *exchange.Header, names string) []byte {
	for name := range strings.SplitSeq(names, ",") {
		for value := range request.Values(name) {
			key = appendPart(key, value)
		}
		key = append(key, 0)
	}
	return key
}

// parseVary returns the names in Vary as one list, unless no request could match them.
func parseVary(reply *exchange.Header) (names string, ok bool) {
	var list []string
	for name := range reply.Elements("Vary") {
		if string(name) == "*" || len(list) == maxVaryNames {
			return "", false
		}
		list = append(list, strings.ToLower(string(name)))
	}
	return strings.Join(list, ","), true
}

// selector picks the requests for a resource that one reply can serve (RFC 9111 §4.1).
type selector struct {
	partition    string
	vary, values string
}

// selectorFor returns the selector that the request has under that Vary.
func (r *request) selectorFor(vary string) selector {
	if vary != r.selector.vary {
		r.selector.vary, r.selector.values = vary, ""
		if vary != "" {
			r.selector.values = string(appendValues(nil, &r.ex.Request.Header, vary))
		}
	}
	return r.selector
}

func (r *request) matches(s selector) bool {
	return s.partition == r.selector.partition && r.selectorFor(s.vary).values == s.values
}

// changedBy returns the resources that a successful write makes out of date (RFC 9111 §4.4).
func changedBy(hostname, target []byte, reply *exchange.Header) []string {
	names := []string{nameOf(hostname, target)}
	for _, field := range [...]string{"Location", "Content-Location"} {
		value := reply.Get(field)
		if value == nil {
			continue
		}
		base, err := url.ParseRequestURI(string(target))
		if err != nil {
			break
		}
		if other, err := base.Parse(string(value)); err == nil && (other.Host == "" || exchange.EqualFold(hostname, other.Hostname())) {
			names = append(names, nameOf(hostname, []byte(other.RequestURI())))
		}
	}
	return names
}
