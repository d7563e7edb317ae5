package cache

import (
	"bytes"
	"iter"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

const (
	// absent is the value of a directive that was not given.
	absent time.Duration = -1
	// forever is the greatest number of seconds that counts (RFC 9111 §1.2.2).
	forever = 1 << 31 * time.Second
)

// directives are the Cache-Control of a request or of a reply (RFC 9111 §5.2).
type directives struct {
	noStore, noCache, private, public, mustRevalidate, onlyIfCached bool

	maxAge, sharedMaxAge, maxStale, minFresh time.Duration
	staleWhileRevalidate, staleIfError       time.Duration
}

// parseDirectives settles every doubt toward less caching: a list of fields
// after private or no-cache is ignored, and of two numbers the smaller counts.
func parseDirectives(header *exchange.Header) directives {
	d := directives{maxAge: absent, sharedMaxAge: absent, maxStale: absent, staleWhileRevalidate: absent, staleIfError: absent}
	if header.Get("Cache-Control") == nil {
		d.noCache = header.HasElement("Pragma", "no-cache")
	}
	for element := range members(header, "Cache-Control") {
		name, value, hasValue := bytes.Cut(element, []byte("="))
		span := parseSeconds(bytes.Trim(value, `"`))
		switch string(bytes.ToLower(exchange.TrimSpace(name))) {
		case "no-store":
			d.noStore = true
		case "no-cache":
			d.noCache = true
		case "private":
			d.private = true
		case "public":
			d.public = true
		case "must-revalidate", "proxy-revalidate":
			d.mustRevalidate = true
		case "only-if-cached":
			d.onlyIfCached = true
		case "max-age":
			lower(&d.maxAge, span)
		case "s-maxage":
			lower(&d.sharedMaxAge, span)
		case "max-stale":
			if !hasValue {
				span = forever
			}
			lower(&d.maxStale, span)
		case "min-fresh":
			d.minFresh = max(d.minFresh, span)
		case "stale-while-revalidate":
			lower(&d.staleWhileRevalidate, span)
		case "stale-if-error":
			lower(&d.staleIfError, span)
		}
	}
	return d
}

func lower(directive *time.Duration, span time.Duration) {
	if *directive == absent || span < *directive {
		*directive = span
	}
}

// parseSeconds returns zero for anything but digits.
func parseSeconds(text []byte) (span time.Duration) {
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0
		}
		span = min(min(span, forever/10+time.Second)*10+time.Duration(c-'0')*time.Second, forever)
	}
	return span
}

// members is [exchange.Header.Elements] for lists with quoted strings. A quote
// that is never closed is an ordinary character, so that it hides no directive.
func members(header *exchange.Header, name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := range header.Values(name) {
			for quotes := true; len(rest) > 0; {
				end := 0
				for ; end < len(rest) && rest[end] != ','; end++ {
					if quotes && rest[end] == '"' {
						n := closingQuote(rest[end:])
						end, quotes = end+n, n > 0
					}
				}
				if member := exchange.TrimSpace(rest[:end]); len(member) > 0 && !yield(member) {
					return
				}
				rest = rest[min(end+1, len(rest)):]
			}
		}
	}
}

// closingQuote returns where the quoted string that opens text ends, or zero.
func closingQuote(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return 0
}
