package route

import (
	"cmp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Split is one group's share of a location's requests.
type Split struct {
	Name string
	// Weight may be zero, which keeps a group checked but sends it nothing, unless a [Steer] names it.
	Weight  int `setting:"weight"`
	Backend BackendID
	// Backup gets requests only when no other split has an upstream to offer. Its weight is ignored.
	Backup bool `setting:"backup"`
}

// Steer sends the requests that meet Match to the split of that name.
type Steer struct {
	Match *Match
	Split string
}

// Validate reports the first setting that cannot work.
func (s *Split) Validate() error { return checkRange("weight", s.Weight, 0, 1_000_000) }

// Retry says when a request that reached an upstream is sent to another. It
// never covers a method that is not idempotent.
type Retry struct {
	// Attempts is zero for the default.
	Attempts  int   `setting:"attempts"`
	Statuses  []int `setting:"statuses"`
	OnTimeout bool  `setting:"on_timeout"`
}

// SetDefaults fills in the fields that are zero.
func (r *Retry) SetDefaults() { r.Attempts = cmp.Or(r.Attempts, 3) }

// Validate reports the first setting that cannot work.
func (r *Retry) Validate() error {
	if r.Attempts == 1 && (len(r.Statuses) > 0 || r.OnTimeout) {
		return invalid("attempts", "of 1 leaves no room for the retries that statuses or on_timeout ask for")
	}
	for _, status := range r.Statuses {
		if err := checkRange("statuses", status, 400, 599); err != nil {
			return err
		}
	}
	return checkRange("attempts", r.Attempts, 1, 10)
}

// Sticky keeps a client on one upstream, with a cookie.
type Sticky struct {
	Cookie string `setting:"cookie"`
	// Path is empty for the literal start of the location's own.
	Path string `setting:"path"`
	// MaxAge is zero for a cookie that ends with the browser's session.
	MaxAge   time.Duration `setting:"max_age"`
	SameSite SameSite      `setting:"same_site"`
	// Domain is empty for a cookie of the request's host alone.
	Domain string `setting:"domain"`
	// Secure marks the cookie so over plain HTTP too.
	Secure bool `setting:"secure"`
}

// SetDefaults fills in what a user may leave out.
func (s *Sticky) SetDefaults() { *s = Sticky{Cookie: "sluice_sticky", SameSite: "lax"} }

// Validate reports the first setting that cannot work.
func (s *Sticky) Validate() error {
	switch {
	case !httpguts.ValidHeaderFieldName(s.Cookie):
		return invalid("cookie", `must be a name such as "route", not %q`, s.Cookie)
	case s.Path != "" && (!isOriginForm(s.Path) || strings.Contains(s.Path, ";")):
		return invalid("path", `must start with "/" and hold no ";", space or control character`)
	case strings.HasPrefix(s.Cookie, "__Host-") && s.Path != "/":
		return invalid("cookie", `starts with "__Host-", which browsers accept only with path = "/"`)
	case strings.Trim(strings.ToLower(s.Domain), "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
		return invalid("domain", `must be a domain such as "example.com", not %q`, s.Domain)
	case strings.HasPrefix(s.Cookie, "__Host-") && s.Domain != "":
		return invalid("cookie", `starts with "__Host-", which browsers accept only without a domain`)
	case s.MaxAge != 0 && s.MaxAge < time.Second:
		return invalid("max_age", `must be at least "1s"`)
	}
	return nil
}

// SameSite is the cookie attribute of that name.
type SameSite string

// SameSiteUnset leaves the attribute out.
const SameSiteUnset SameSite = "unset"

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *SameSite) UnmarshalText(text []byte) error {
	return oneOf(s, text, "lax", "strict", "none", SameSiteUnset)
}
