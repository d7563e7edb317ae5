package router

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// ErrUndecided is the reply to a request that is [Undecided].
var ErrUndecided = &exchange.Error{
	Status:  http.StatusInternalServerError,
	Type:    "proxy_internal_error",
	Message: "the request could not be routed in time",
	Cause:   route.ErrMatchTimeout,
}

// Undecided reports that regular expressions have used up the request's time. It
// must be refused, because the rule that it slipped past may be the one that guards it.
func Undecided(r *exchange.Request) bool { return r.Backtracked >= route.MatchTimeout }

func matches(r *exchange.Request, re *route.Regexp, text []byte) bool {
	if re.Backtracks() {
		return submatches(r, re, text) != nil
	}
	matched, _ := re.Match(text) // only backtracking fails
	return matched
}

// submatches charges the request for the time that it takes.
func submatches(r *exchange.Request, re *route.Regexp, text []byte) []int {
	if !re.Backtracks() {
		spans, _ := re.FindSubmatchIndex(text) // only backtracking fails
		return spans
	}
	if Undecided(r) {
		return nil
	}
	start := time.Now()
	spans, err := re.FindSubmatchIndex(text)
	if r.Backtracked += time.Since(start); err != nil {
		r.Backtracked = route.MatchTimeout
	}
	return spans
}
