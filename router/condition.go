package router

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// conditions is a [route.Match], compiled. Every request meets a nil one.
type conditions struct {
	specificity int
	methods     []string
	values      []valueCondition
}

type valueCondition struct {
	route.Condition
	regexp *route.Regexp
}

func compileConditions(match *route.Match) (*conditions, error) {
	if match == nil {
		return nil, nil
	}
	c := &conditions{specificity: match.Specificity(), methods: match.Methods}
	if slices.Contains(c.methods, http.MethodGet) {
		// HEAD is GET without the body (RFC 9110 §9.3.2), and must not slip past its blocks.
		c.methods = append(slices.Clone(c.methods), http.MethodHead)
	}
	for _, condition := range match.Conditions() {
		re, err := condition.Pattern.Regexp()
		if err != nil {
			return nil, err
		}
		c.values = append(c.values, valueCondition{condition, re})
	}
	return c, nil
}

// Matcher returns a test of whether a request meets match. Its answer counts only unless [Undecided].
func Matcher(match *route.Match) (func(*exchange.Request) bool, error) {
	c, err := compileConditions(match)
	return c.metBy, err
}

func (c *conditions) rank() int {
	if c == nil {
		return 0
	}
	return c.specificity
}

func (c *conditions) metBy(r *exchange.Request) bool {
	if c == nil {
		return true
	}
	if !c.allows(r.Method) {
		return false
	}
	for i := range c.values {
		if !c.values[i].metBy(r) {
			return false
		}
	}
	return true
}

func (c *conditions) allows(method string) bool {
	return len(c.methods) == 0 || slices.Contains(c.methods, method)
}

// Unmet names the conditions of match that r does not meet, without their values, which may be secret.
func Unmet(match *route.Match, r *exchange.Request) (unmet []string, _ error) {
	c, err := compileConditions(match)
	if c == nil {
		return nil, err
	}
	if !c.allows(r.Method) {
		unmet = append(unmet, "method")
	}
	for _, value := range c.values {
		if !value.metBy(r) {
			unmet = append(unmet, value.Key.String())
		}
	}
	return unmet, nil
}

func (c *valueCondition) metBy(r *exchange.Request) bool {
	switch name := c.Key.Name; {
	case c.Key.Kind == route.CookieKey:
		return c.accepts(r, r.Cookie(name))
	case c.Key.Kind == route.QueryKey:
		return c.accepts(r, r.Query(name))
	case name == "host":
		return c.accepts(r, r.Hostname)
	}
	for value := range r.Header.Values(c.Key.Name) {
		if c.accepts(r, value) {
			return true
		}
	}
	return false
}

// accepts takes nil for a value that is absent.
func (c *valueCondition) accepts(r *exchange.Request, value []byte) bool {
	switch {
	case value == nil:
		return false
	case c.regexp != nil:
		return matches(r, c.regexp, value)
	}
	return c.Pattern == route.AnyValue || string(value) == string(c.Pattern)
}
