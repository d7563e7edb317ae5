package blocks

import (
	"net/http"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// expression is a block's regular expression, with the names under which templates know its groups.
type expression struct {
	regexp *route.Regexp
	groups []string
}

func newExpression(text string) (expression, error) {
	compiled, err := route.CompileRegexp(text)
	if err != nil {
		return expression{}, err
	}
	return expression{compiled, compiled.Groups()}, nil
}

// errTooSlow refuses a request, since neither outcome of a match that was given up is safe to assume.
var errTooSlow = &exchange.Error{
	Status:  http.StatusInternalServerError,
	Type:    "proxy_internal_error",
	Message: "a regular expression took too long",
	Cause:   route.ErrMatchTimeout,
}

// match is find for a caller that needs no groups, and allocates nothing unless it backtracks.
func (e expression) match(ex *exchange.Exchange, text []byte) (bool, error) {
	if !e.regexp.Backtracks() {
		return e.regexp.Match(text)
	}
	spans, err := e.find(ex, text)
	return spans != nil, err
}

// find returns the spans of the match and its groups, or nil. All that backtracks for a request shares one allowance of time.
func (e expression) find(ex *exchange.Exchange, text []byte) ([]int, error) {
	spans, err := e.regexp.FindCharging(text, &ex.Request.Backtracked)
	if err != nil {
		return nil, errTooSlow
	}
	return spans, nil
}
