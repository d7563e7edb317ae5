package blocks

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// expression is a block's regular expression, with the names under which templates know its groups.
type expression struct {
	*route.Regexp
	groups []string
}

func newExpression(text string) (expression, error) {
	compiled, err := route.CompileRegexp(text)
	if err != nil {
		return expression{}, err
	}
	e := expression{Regexp: compiled}
	for i, name := range compiled.SubexpNames()[1:] {
		e.groups = append(e.groups, cmp.Or(name, strconv.Itoa(i+1)))
	}
	return e, nil
}

// unmatchable refuses a request, since neither outcome of a match that was given up is safe to assume.
func unmatchable(cause error) error {
	return &exchange.Error{Status: http.StatusInternalServerError, Type: "proxy_internal_error", Message: "a regular expression took too long", Cause: cause}
}
