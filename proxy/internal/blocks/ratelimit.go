package blocks

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/limiter"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

var errRateLimited = &exchange.Error{Status: http.StatusTooManyRequests, Type: "http_request_denied", Message: "the rate limit is reached"}

type rateLimit struct {
	*limiter.Limiter
	key route.RateLimitKey
	// replicas counts those that share the limit. It is nil for a limit of this one alone.
	replicas func() int
	// With two seeds, no value that a client sends can stand for another's address.
	addressSeed, valueSeed maphash.Seed
}

func newRateLimit(settings *route.RateLimit, env Env) (Block, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	b := &rateLimit{Limiter: limiter.New(settings.Interval(), settings.Capacity(), &env.Budgets.RateLimit), key: settings.Key, addressSeed: maphash.MakeSeed(), valueSeed: maphash.MakeSeed()}
	if settings.Scope == route.PerCluster && env.Replicas != nil {
		b.replicas = env.Replicas
		b.replicas() // starts the counting, so that the first burst is divided too
	}
	return b, nil
}

func (b *rateLimit) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	shares := 1
	if b.replicas != nil {
		shares = b.replicas()
	}
	wait := b.Take(b.hash(ex), monotonic.Now(), shares)
	if wait == 0 {
		return next.Handle(ex)
	}
	ex.Fail(errRateLimited)
	ex.Response.Header.Add("Retry-After", strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10))
	return nil
}

// hash identifies the request's key. A request that has none is counted by its address.
func (b *rateLimit) hash(ex *exchange.Exchange) uint64 {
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
