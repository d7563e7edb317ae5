package router

import (
	"net/http"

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

func submatches(r *exchange.Request, re *route.Regexp, text []byte) []int {
	spans, _ := re.FindCharging(text, &r.Backtracked) // a failure leaves the request [Undecided]
	return spans
}
