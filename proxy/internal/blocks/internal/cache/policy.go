package cache

import (
	"bytes"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// identified reports whether a request says who makes it, so that its reply may be for nobody else.
func identified(ex *exchange.Exchange) bool {
	header := &ex.Request.Header
	return header.Get("Authorization") != nil || header.Get("Client-Cert") != nil || ex.Record.User != nil ||
		ex.Peer.TLS != nil && len(ex.Peer.TLS.PeerCertificates) > 0
}

// rewrittenForClient reports whether a block behind the cache has put the client's address
// into the URL. The upstream then has no reason to mark the reply as one for that client alone.
func rewrittenForClient(original *exchange.Request, fork *exchange.Exchange) bool {
	gained := func(before, after []byte) bool {
		return !bytes.Equal(before, after) && bytes.Contains(after, fork.ClientText())
	}
	return gained(original.Target, fork.Request.Target) || gained(original.Host, fork.Request.Host)
}

// bypasses reports whether a GET or HEAD is neither answered from the cache nor stored in it.
func bypasses(ex *exchange.Exchange, asked directives) bool {
	request := &ex.Request
	return asked.noStore || identified(ex) || request.Body != nil || request.Upgrade != nil ||
		request.Header.HasElement("Accept", "text/event-stream") ||
		// Only an origin can evaluate these (RFC 9111 §4.3.2).
		request.Header.Get("If-Match") != nil || request.Header.Get("If-Unmodified-Since") != nil
}

// statusClass says what it takes to store a reply of some status.
type statusClass uint8

const (
	// never: it is about one request, or about a moment.
	never statusClass = iota
	// whenAllowed: the reply must allow it.
	whenAllowed
	// byDefault: ttl is enough (RFC 9110 §15.1).
	byDefault
)

func classOf(status int) statusClass {
	switch status {
	case 200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501:
		return byDefault
	case 302, 303, 307, 403, 451:
		return whenAllowed
	}
	return never
}

// isFailure reports whether a stale reply may stand in for one of that status (RFC 5861 §4).
func isFailure(status int) bool {
	return status == 500 || status == 502 || status == 503 || status == 504
}

func isStream(reply *exchange.Header) bool {
	contentType := reply.Get("Content-Type")
	return exchange.HasPrefixFold(contentType, "text/event-stream") || exchange.HasPrefixFold(contentType, "multipart/x-mixed-replace") ||
		exchange.HasPrefixFold(contentType, "application/grpc") || exchange.EqualFold(reply.Get("X-Accel-Buffering"), "no")
}

// freshness says for how long a reply may be used.
type freshness struct {
	received             time.Time
	initialAge, lifetime time.Duration
	// whileRevalidating and ifError are how long it may be used once stale (RFC 5861).
	whileRevalidating, ifError time.Duration
	// strict forbids a client to ask for it once stale.
	strict bool
}

func (f freshness) age(now time.Time) time.Duration { return f.initialAge + now.Sub(f.received) }

// shareable reports whether the reply could serve a request that waited for it.
func (f freshness) shareable() bool { return f.initialAge < f.lifetime+f.whileRevalidating }

// arrival is the head of a reply to a GET, and how it came about.
type arrival struct {
	status              int
	header              *exchange.Header
	requested, received time.Time
	sentCookie          bool
}

// admit decides whether a reply is stored, and for how long (RFC 9111 §3, §4.2).
func admit(a arrival, settings *route.Cache) (f freshness, ok bool) {
	d := parseDirectives(a.header)
	date, dated := parseDate(a.header.Get("Date"))
	if !dated {
		date = a.received
	}
	statedAge, _, _ := bytes.Cut(a.header.Get("Age"), []byte(","))
	apparentAge := min(a.received.Sub(date).Truncate(time.Second), forever)
	f = freshness{received: a.received, initialAge: max(apparentAge, parseSeconds(exchange.TrimSpace(statedAge))+a.received.Sub(a.requested))}

	_, varies := parseVary(a.header)
	class := classOf(a.status)
	if class == never || d.noStore || d.private || !varies || a.header.Get("Set-Cookie") != nil || isStream(a.header) {
		return f, false
	}
	switch expires := a.header.Get("Expires"); {
	case d.sharedMaxAge != absent:
		f.lifetime = d.sharedMaxAge
	case d.maxAge != absent:
		f.lifetime = d.maxAge
	case expires != nil:
		if end, valid := parseDate(expires); valid {
			f.lifetime = min(max(end.Sub(date), 0), forever)
		}
	case class != byDefault && !d.public:
		return f, false
	case a.sentCookie && !d.public && !a.header.HasElement("Vary", "Cookie"):
		return f, false // nothing says that the reply is not for that cookie alone
	case settings.TTL > 0:
		f.lifetime = f.initialAge + settings.TTL
	case !d.noCache && !d.public:
		return f, false
	}
	if d.noCache {
		f.lifetime = 0
	}

	// A reply's own extension overrides what s-maxage implies (RFC 9111 §5.2.3). A setting does not.
	f.strict = d.noCache || d.mustRevalidate || d.sharedMaxAge != absent
	grace := func(stated, configured time.Duration) time.Duration {
		switch {
		case d.noCache || d.mustRevalidate:
			return 0
		case stated != absent:
			return stated
		case f.strict || f.lifetime == 0:
			return 0
		}
		return configured
	}
	f.whileRevalidating = grace(d.staleWhileRevalidate, settings.StaleWhileRevalidate)
	f.ifError = grace(d.staleIfError, settings.StaleIfError)
	return f, hasValidator(a.header) || f.initialAge < f.lifetime+max(f.whileRevalidating, f.ifError)
}

func hasValidator(reply *exchange.Header) bool {
	return reply.Get("ETag") != nil || reply.Get("Last-Modified") != nil
}

func parseDate(text []byte) (time.Time, bool) {
	if text == nil {
		return time.Time{}, false
	}
	date, err := http.ParseTime(string(text))
	return date, err == nil
}

// verdict is what a stored reply is good for.
type verdict uint8

const (
	// expired: it must be validated first.
	expired verdict = iota
	// declined: it is fresh, but not enough so for this request.
	declined
	usable
	// refreshable: it is usable, and should be validated in the background.
	refreshable
)

// judge weighs a stored reply against a request's directives (RFC 9111 §4.2, §5.2.1).
func judge(f freshness, asked directives, now time.Time) verdict {
	age := f.age(now)
	staleness := age - f.lifetime
	insists := asked.noCache || asked.maxAge != absent && age >= asked.maxAge || asked.minFresh > max(-staleness, 0)
	switch {
	case staleness < 0 && insists:
		return declined
	case staleness < 0:
		return usable
	case insists, asked.maxAge != absent && asked.maxStale == absent:
		return expired
	case asked.maxStale != absent && staleness > asked.maxStale:
		return expired
	case staleness < f.whileRevalidating:
		return refreshable
	case asked.maxStale != absent && !f.strict:
		return usable
	}
	return expired
}

// coversFailure reports whether a stored reply may be sent in place of an error (RFC 5861 §4).
func coversFailure(f freshness, asked directives, now time.Time) bool {
	allowed := f.ifError
	switch {
	case asked.staleIfError == absent && asked.noCache:
		return false
	case asked.staleIfError == absent:
	case f.strict:
		allowed = min(allowed, asked.staleIfError)
	default:
		allowed = asked.staleIfError
	}
	return allowed > 0 && f.age(now)-f.lifetime < allowed
}
