package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// conditional reads an if.
func (r *snippetReader) conditional(d directive) error {
	c, err := parseCondition(d.args)
	if err != nil {
		return err
	}
	whens, err := r.whens(c)
	if err != nil {
		return err
	}
	if len(whens) > 1 && slices.ContainsFunc(d.block, func(d directive) bool { return slices.Contains(lateDirectives, d.name) }) {
		return unsupportedf("several ifs set its variable, so only return, rewrite and set are supported within it")
	}
	r.restricts = r.restricts || len(whens) == 0 // it may hold at another location
	variables := r.scope
	if c.isRegexp {
		if variables, err = r.after(c.operand); err != nil {
			return err
		}
		for _, name := range variables.captures { // a named group sets that variable, for good
			delete(r.own, strings.ToLower(name))
			delete(r.flags, strings.ToLower(name))
		}
		if r.capturesLost = true; c.negated {
			variables = r.withCaptures(nil)
		}
	}
	if r.flags[strings.ToLower(c.variable)] != nil {
		variables = r.withCaptures(nil)
		variables.capturesLost, variables.shadowed = true, true
	}
	for _, when := range whens {
		inner := *r
		inner.when, inner.scope = when, variables
		inner.readAll(d.block)
	}
	return nil
}

// condition compares a variable with operand, which is a regular expression whatever the operator.
type condition struct {
	variable, operand string
	// isRegexp is set for "~" and its kin. Otherwise the operand has no anchors, and stands for the whole value.
	isRegexp, negated bool
}

func parseCondition(args []string) (condition, error) {
	args = slices.Clone(args)
	first, opens := strings.CutPrefix(args[0], "(")
	args[0] = first
	last, closes := strings.CutSuffix(args[len(args)-1], ")")
	if !opens || !closes {
		return condition{}, unsupportedf("its condition must stand in parentheses")
	}
	if args[len(args)-1] = last; last == "" {
		args = args[:len(args)-1]
	}
	if len(args) > 0 && args[0] == "" {
		args = args[1:]
	}
	if len(args) != 1 && len(args) != 3 || !strings.HasPrefix(args[0], "$") {
		return condition{}, unsupportedf("its condition must be a variable, alone or compared by =, !=, ~, ~*, !~ or !~*")
	}
	c := condition{variable: args[0][1:], operand: "0?", negated: true}
	if len(args) == 1 {
		return c, nil
	}
	var operator string
	switch operator, c.negated = strings.CutPrefix(args[1], "!"); {
	case operator == "~":
		c.operand, c.isRegexp = args[2], true
	case operator == "~*":
		c.operand, c.isRegexp = "(?i)"+args[2], true
	case operator != "=":
		return c, unsupportedf("the operator %.10s is not supported", args[1])
	case variableSyntax.MatchString(args[2]):
		return c, unsupportedf("it compares two variables, which is not supported")
	default:
		c.operand = regexp.QuoteMeta(args[2])
	}
	return c, nil
}

func (c condition) expression() string {
	if c.isRegexp {
		return c.operand
	}
	return "^" + c.operand + "$"
}

// holdsFor tests a value that is the same for every request.
func (c condition) holdsFor(value string) (bool, error) {
	compiled, err := route.CompileRegexp(c.expression())
	if err != nil || compiled.Backtracks() {
		return false, unsupportedf("%.80q is not a simple regular expression, which this variable needs", c.operand)
	}
	matches, err := compiled.Match([]byte(value))
	return matches != c.negated, err
}

// whens returns tests of the request, of which one holds just when the condition does.
func (r *snippetReader) whens(c condition) ([]*route.When, error) {
	if flag := r.flags[strings.ToLower(c.variable)]; flag != nil {
		return flag.whens(c)
	}
	value, err := r.template("$" + c.variable)
	if err != nil {
		return nil, err
	}
	if text, ok := constant(value); ok {
		if holds, err := c.holdsFor(text); err == nil && !holds {
			return nil, nil
		} else if err == nil && text == "" {
			return []*route.When{{Value: "{method}", Matches: "^"}}, nil // as a value cannot be empty
		}
	}
	when := &route.When{Value: value, Matches: c.expression(), Unless: c.negated}
	var part route.TemplatePart
	if parts := route.ParseTemplate(value); len(parts) == 1 {
		part = parts[0]
	}
	// nginx takes the first of a name in any case, and does not decode its value.
	switch name := regexp.QuoteMeta(part.Argument()); {
	case part.Variable == route.VarPort:
		return portWhens(c)
	case !c.isRegexp && part.Variable == route.VarParameter:
		when.Value, when.Matches = "{query}", firstPair("(?i:"+name+")=", c.operand, "&")
	case !c.isRegexp && part.Variable == route.VarCookie:
		when.Value, when.Matches = "{header:Cookie}", firstPair(" *(?i:"+name+") *= *", c.operand, ";")
	case holds(value, route.VarPort):
		return nil, errPort
	case holds(value, route.VarParameter) && strings.Contains(c.operand, "%"):
		return nil, unsupportedf("it looks for an escape in an argument, which is tested decoded: test $args instead")
	case c.isRegexp && holds(value, route.VarPath, route.VarCapture):
		when.Matches = endAsPCRE(when.Matches)
	}
	return []*route.When{when}, nil
}

// firstPair matches a list whose first item that starts with key has the value. One that is missing is empty.
func firstPair(key, value, separator string) string {
	others := fmt.Sprintf("^(?>(?:(?!%s)[^%s]*(?:%[2]s|$))*)", key, separator)
	pair := fmt.Sprintf("(?>%s)%s(?:%s|$)", key, value, separator)
	if value == "" || value == "0?" {
		return others + "(?:" + pair + "|$)"
	}
	return others + pair
}

var errPort = unsupportedf("a client can name any port in its Host: test $scheme instead")

// portWhens tests the scheme, as ingress-nginx has one port for each, and {port} is the client's word.
func portWhens(c condition) ([]*route.When, error) {
	plain, err := c.holdsFor("80")
	secure, _ := c.holdsFor("443")
	if err != nil || plain == secure || strings.Contains(c.operand, "(") {
		return nil, errPort
	}
	return []*route.When{{Value: "{scheme}", Matches: "^http$", Unless: secure}}, nil
}

// flagVariable is one that an if has set. It has the value of the last case that holds.
type flagVariable struct {
	otherwise string
	cases     []flagCase
}

type flagCase struct {
	when  *route.When
	value string
}

// maxCases bounds the blocks that one if becomes, which could otherwise double with each variable.
const maxCases = 16

// assign gives a variable a template. Within an if it makes the variable a flag, which only another if can read.
func (r *snippetReader) assign(name, template string) error {
	if r.when == nil {
		r.own[name] = template
		delete(r.flags, name)
		return nil
	}
	if _, known := r.own[name]; !known && r.flags[name] == nil {
		return unsupportedf("$%.60s may have a value from elsewhere: set it before the if too", name)
	}
	before, wasConstant := constant(r.own[name])
	value, isConstant := constant(template)
	if delete(r.own, name); r.flags[name] == nil {
		r.flags[name] = &flagVariable{otherwise: before}
	}
	flag := r.flags[name]
	if !wasConstant || !isConstant || len(flag.cases) == maxCases {
		return unsupportedf("a variable that is set within if can only have fixed texts, and at most %d", maxCases)
	}
	flag.cases = append(flag.cases, flagCase{r.when, value})
	return nil
}

func (f *flagVariable) whens(c condition) ([]*route.When, error) {
	usually, err := c.holdsFor(f.otherwise)
	if err != nil {
		return nil, err
	}
	var exceptions []*route.When
	for _, set := range f.cases {
		if holds, _ := c.holdsFor(set.value); holds != usually {
			exceptions = append(exceptions, new(*set.when))
		} else if len(exceptions) > 0 {
			return nil, errCombined
		}
	}
	if usually {
		if len(exceptions) != 1 {
			return nil, errCombined
		}
		exceptions[0].Unless = !exceptions[0].Unless
	}
	return exceptions, nil
}

var errCombined = unsupportedf("it needs several conditions to hold at once, which is not supported")
