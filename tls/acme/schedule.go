package acme

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
)

const (
	// Each back-off is four times the last, as Let's Encrypt allows a name five failed validations an hour.
	firstBackoff = time.Minute
	maxBackoff   = 4 * time.Hour
	// maxAccountBackoff is short, because it holds back every name, and a try costs the CA little.
	maxAccountBackoff = 5 * time.Minute
	// maxRetryAfter is the longest window of Let's Encrypt's limits.
	maxRetryAfter  = 7 * 24 * time.Hour
	maxErrorLength = 1000
)

// schedule says when to turn to the CA next. It is stored, so it holds for all replicas and across restarts.
type schedule struct {
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
	Failures    int       `json:"failures,omitempty"`
	Error       string    `json:"error,omitempty"`
}

// failed returns the schedule after one more failure. Only the CA's word makes it wait more than longest.
func (s schedule) failed(o *outcome, longest time.Duration) schedule {
	wait := min(firstBackoff<<(2*min(max(s.Failures, 0), 8)), longest)
	asked, _ := retryAfter(o)
	reason := o.err.Error()
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxErrorLength)], "")
	return schedule{NextAttempt: o.at.Add(max(wait, asked)), Failures: s.Failures + 1, Error: reason}
}

// afterForAccount returns the account's schedule after an outcome.
func (s schedule) afterForAccount(o *outcome) schedule {
	if _, forAll := retryAfter(o); forAll || o.name == "" {
		return s.failed(o, maxAccountBackoff)
	}
	if s.NextAttempt.After(o.at) {
		return s // a later holder has been told to wait
	}
	return schedule{}
}

// longestBackoff leaves a short-lived certificate several tries before it expires.
func longestBackoff(current *tls.Certificate, now time.Time) time.Duration {
	if current == nil || now.After(current.Leaf.NotAfter) {
		return maxBackoff
	}
	return min(max(current.Leaf.NotAfter.Sub(current.Leaf.NotBefore)/24, firstBackoff), maxBackoff)
}

// renewalTime is at two thirds of the lifetime. A certificate that is dated far
// back still lasts half of what it has left, so that it is not ordered in a loop.
func renewalTime(leaf *x509.Certificate, issued time.Time) time.Time {
	return later(leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore)/3), issued.Add(leaf.NotAfter.Sub(issued)/2))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// retryAfter returns how long the CA asks to be left alone (RFC 8555 §6.6), and whether about every name.
func retryAfter(o *outcome) (wait time.Duration, forAll bool) {
	problem, ok := errors.AsType[*acme.Error](o.err)
	if !ok {
		return 0, false
	}
	value := problem.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		wait = time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	} else if date, err := http.ParseTime(value); err == nil {
		wait = min(date.Sub(o.at), maxRetryAfter)
	}
	_, limited := acme.RateLimit(problem)
	busy := problem.StatusCode == http.StatusTooManyRequests || problem.StatusCode == http.StatusServiceUnavailable
	return wait, (limited || busy) && !concerns(problem, o.name)
}

// concerns reports a problem that is about one name or its domain. ACME has no
// field for the scope of a limit, so this goes by what the CA's text mentions.
func concerns(problem *acme.Error, name string) bool {
	detail := strings.ToLower(problem.Detail)
	words := strings.FieldsFunc(detail, func(r rune) bool { return strings.ContainsRune(" \n\"'`,;()[]", r) })
	return len(problem.Subproblems) > 0 || strings.Contains(detail, "exact set") || slices.ContainsFunc(words, func(word string) bool {
		word = strings.TrimRight(word, ".:")
		return word == name || strings.Contains(word, ".") && strings.HasSuffix(name, "."+word)
	})
}

// candidate is a name that is due.
type candidate struct {
	name string
	// expires is zero unless it is a renewal.
	expires  time.Time
	resolves bool
	failures int
}

func (c candidate) class() int {
	switch {
	case !c.expires.IsZero():
		return 0
	case c.resolves:
		return 1
	}
	return 2
}

// byUrgency puts renewals first, then names that resolve, then the rest.
func byUrgency(a, b candidate) int {
	return cmp.Or(cmp.Compare(a.class(), b.class()), a.expires.Compare(b.expires), cmp.Compare(a.failures, b.failures), cmp.Compare(a.name, b.name))
}
