package route

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// RateLimit admits Requests in each Per, for every value of Key.
type RateLimit struct {
	Requests int            `setting:"requests,required"`
	Per      time.Duration  `setting:"per"`
	Burst    RateLimitBurst `setting:"burst"`
	Key      RateLimitKey   `setting:"key"`
	Scope    RateLimitScope `setting:"scope"`
	// Status is that of a refusal. Zero stands for 429.
	Status int      `setting:"status"`
	Exempt Networks `setting:"exempt"`
	// Zone makes the blocks of one owner that name it, and have equal settings, count together.
	Zone string `setting:"zone"`
}

const (
	maxRateLimitRequests = 1_000_000_000
	maxRateLimitRefill   = 366 * 24 * time.Hour
)

func newRateLimit() *RateLimit { return &RateLimit{Per: time.Second, Scope: PerReplica} }

// Interval returns the time in which a client earns one request.
func (r *RateLimit) Interval() time.Duration { return r.Per / time.Duration(r.Requests) }

// Capacity returns how many requests a rested client may send at once.
func (r *RateLimit) Capacity() int { return cmp.Or(int(r.Burst), r.Requests) }

// Validate implements [BlockSettings].
func (r *RateLimit) Validate() error {
	if err := cmp.Or(checkRange("requests", r.Requests, 1, maxRateLimitRequests), checkPositive("per", r.Per), checkLimit(r.Key, r.Status)); err != nil {
		return err
	}
	switch {
	case r.Per > maxRateLimitRefill:
		return invalid("per", "must be at most a year")
	case r.Interval() == 0:
		return invalid("per", "leaves less than a nanosecond to each request: make it longer")
	}
	return checkRange("burst", r.Capacity(), 1, int(min(maxRateLimitRefill/r.Interval(), maxRateLimitRequests)))
}

// checkLimit checks what all kinds of limit have.
func checkLimit(key RateLimitKey, status int) error {
	if key.Kind == HeaderKey {
		if err := checkEndToEndField("key", key.Name); err != nil {
			return err
		}
	}
	if status == 0 {
		return nil
	}
	return checkRange("status", status, 400, 599)
}

// RateLimitBurst is a number of requests. Zero stands for [RateLimit.Requests], and cannot be written.
type RateLimitBurst int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *RateLimitBurst) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number of at least 1, which admits evenly spaced requests only", text)
	}
	*b = RateLimitBurst(n)
	return nil
}

// RateLimitKey says which requests are counted together. The zero value is the client's address.
type RateLimitKey struct {
	Key
	// Location counts all requests as one, whatever Key says.
	Location bool
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *RateLimitKey) UnmarshalText(text []byte) error {
	*k = RateLimitKey{Location: string(text) == "location"}
	if !k.Location && k.Key.UnmarshalText(text) != nil {
		return fmt.Errorf(`%q is not one of "client_ip", "location", "path", "header:NAME", "cookie:NAME" and "query:NAME"`, text)
	}
	return nil
}

// RateLimitScope says what a limit holds for.
type RateLimitScope string

// The scopes of a limit.
const (
	PerReplica RateLimitScope = "replica"
	PerCluster RateLimitScope = "cluster"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *RateLimitScope) UnmarshalText(text []byte) error {
	return oneOf(s, text, PerReplica, PerCluster)
}
