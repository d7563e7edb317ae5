package blocks

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// limitRule says whom a limit counts, and how it refuses.
type limitRule struct {
	key     route.RateLimitKey
	exempt  addressSet
	refusal exchange.Error
	// With two seeds, no value that a client sends can stand for another's address.
	addressSeed, valueSeed maphash.Seed
}

func newLimitRule(key route.RateLimitKey, exempt route.Networks, status int, message string) limitRule {
	return limitRule{
		key:         key,
		exempt:      newAddressSet(exempt),
		refusal:     exchange.Error{Status: cmp.Or(status, http.StatusTooManyRequests), Type: "http_request_denied", Message: message},
		addressSeed: maphash.MakeSeed(),
		valueSeed:   maphash.MakeSeed(),
	}
}

// hash identifies the request's key. A request that has none is counted by its address.
func (b *limitRule) hash(ex *exchange.Exchange) uint64 {
	switch {
	case b.key.Location:
		return 0
	case b.key.Kind != route.ClientIPKey && !repeatsKey(&ex.Request, b.key.Key):
		if value := upstream.KeyOf(ex, b.key.Key); len(value) > 0 {
			return maphash.Bytes(b.valueSeed, value)
		}
	}
	return maphash.Comparable(b.addressSeed, subscriberOf(ex.ClientIP))
}

// subscriberOf drops the half of an IPv6 address that its owner may choose freely (RFC 4291 §2.5.4).
func subscriberOf(addr netip.Addr) [16]byte {
	ip := addr.As16()
	if !addr.Is4() {
		clear(ip[8:])
	}
	return ip
}

// repeatsKey reports that the upstream may read another value than the first, which would be counted.
func repeatsKey(request *exchange.Request, key route.Key) bool {
	count := 0
	switch key.Kind {
	case route.HeaderKey:
		return isRepeated(&request.Header, key.Name)
	case route.CookieKey:
		for range request.Cookies(key.Name) {
			count++
		}
	case route.QueryKey:
		for pair := range bytes.SplitSeq(request.RawQuery(), []byte("&")) {
			if name, _, _ := bytes.Cut(pair, []byte("=")); spellsParameter(name, key.Name) {
				count++
			}
		}
	default:
	}
	return count > 1
}

func spellsParameter(sent []byte, name string) bool {
	if !bytes.ContainsAny(sent, "%+") {
		return string(sent) == name
	}
	decoded, _ := url.QueryUnescape(string(sent)) // a broken escape spells no name
	return decoded == name
}

// isRepeated reports whether several fields have that name, in any spelling.
func isRepeated(header *exchange.Header, name string) bool {
	count := 0
	for i := range header.Fields {
		if exchange.LooksLike(header.Fields[i].Name, name) {
			count++
		}
	}
	return count > 1
}
