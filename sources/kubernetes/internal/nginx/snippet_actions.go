package nginx

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

func (r *snippetReader) conditional(d directive) error {
	args := slices.Clone(d.args)
	first, opens := strings.CutPrefix(args[0], "(")
	args[0] = first
	last, closes := strings.CutSuffix(args[len(args)-1], ")")
	if !opens || !closes {
		return unsupportedf("its condition must stand in parentheses")
	}
	if args[len(args)-1] = last; last == "" {
		args = args[:len(args)-1]
	}
	if len(args) > 0 && args[0] == "" {
		args = args[1:]
	}
	inner := *r
	var err error
	if inner.when, err = r.condition(args); err != nil {
		return err
	}
	after, err := r.after(inner.when.Matches)
	if err != nil {
		return err
	}
	if !inner.when.Unless {
		inner.scope = after
	}
	inner.readAll(d.block)
	return nil
}

func (r *snippetReader) condition(args []string) (*route.When, error) {
	if len(args) != 1 && len(args) != 3 || !strings.HasPrefix(args[0], "$") {
		return nil, unsupportedf("its condition must be a variable, alone or compared by =, !=, ~, ~*, !~ or !~*")
	}
	value, err := r.template(args[0])
	if err != nil || len(args) == 1 {
		return &route.When{Value: value, Matches: "^0?$", Unless: true}, err
	}
	operator, unless := strings.CutPrefix(args[1], "!")
	when := &route.When{Value: value, Matches: args[2], Unless: unless}
	switch operator {
	case "~":
	case "~*":
		when.Matches = "(?i)" + args[2]
	case "=":
		if when.Matches = exactly(args[2]); variableSyntax.MatchString(args[2]) {
			return nil, unsupportedf("it compares two variables, which is not supported")
		}
	default:
		return nil, unsupportedf("the operator %.10s is not supported", args[1])
	}
	return when, nil
}

// answer reads a return.
func (r *snippetReader) answer(args []string) error {
	if len(args) == 1 && isAbsolute(args[0]) {
		args = []string{"302", args[0]}
	}
	status, err := strconv.Atoi(args[0])
	if err != nil || len(args) > 2 {
		return errArguments
	}
	text := strings.Join(args[1:], "")
	// A redirect keeps somebody out only if it depends on who they are.
	r.restricts = r.restricts || !isRedirect(status) || r.when != nil && !slices.Contains([]string{"{host}", "{authority}", "{scheme}"}, r.when.Value)
	if isRedirect(status) {
		to, err := r.template(text)
		r.actions = append(r.actions, &route.Redirect{To: to, Status: status, When: r.when})
		return err
	}
	if variableSyntax.MatchString(text) {
		return unsupportedf("a body cannot hold variables")
	}
	const hangUp = 444
	if status == hangUp {
		status, err = http.StatusForbidden, differsf("444 answers 403 instead of closing the connection")
	}
	if status == http.StatusNoContent {
		text = ""
	}
	r.actions = append(r.actions, &route.Respond{Status: status, Body: text, ContentType: cmp.Or(r.contentType, "text/html"), When: r.when})
	return err
}

func notFound() *route.Respond {
	return &route.Respond{Status: http.StatusNotFound, Body: "404 Not Found\n", ContentType: "text/plain; charset=utf-8"}
}

func isAbsolute(target string) bool {
	return slices.ContainsFunc([]string{"http://", "https://", "$scheme"}, func(start string) bool { return strings.HasPrefix(target, start) })
}

func (r *snippetReader) rewrite(args []string) error {
	if len(args) < 2 || len(args) > 3 {
		return errArguments
	}
	when, variables, target, err := r.rewriteCondition(args[0], args[1])
	if err != nil {
		return err
	}
	flag := strings.Join(args[2:], "")
	status := map[string]int{"permanent": http.StatusMovedPermanently, "redirect": http.StatusFound}[flag]
	if status != 0 || isAbsolute(target) {
		redirect, err := variables.redirect(target, cmp.Or(status, http.StatusFound))
		redirect.When = when
		r.actions = append(r.actions, redirect)
		return err
	}
	if flag != "break" || r.level != inLocation {
		return unsupportedf(`it would look for a location anew, which is not supported: end it with "break" in configuration-snippet, or make it a redirect`)
	}
	rewrite, err := variables.rewrite(target)
	rewrite.When = when
	r.rewrites = append(r.rewrites, rewrite)
	return err
}

// rewriteCondition makes one condition of a rewrite's expression and the if around it, which it can if the expression takes any path.
func (r *snippetReader) rewriteCondition(expression, target string) (_ *route.When, _ scope, newTarget string, _ error) {
	if r.when == nil {
		variables, err := scope{place: r.place, own: r.own}.after(expression)
		return &route.When{Value: "{path}", Matches: expression}, variables, target, err
	}
	switch strings.TrimSuffix(strings.TrimPrefix(expression, "^"), "$") {
	case "", "/", ".*", "/.*":
		if !strings.HasSuffix(expression, "$") || strings.Contains(expression, "*") {
			return r.when, scope{place: r.place, own: r.own}, target, nil
		}
	case "(.*)", "(/.*)":
		return r.when, scope{place: r.place, own: r.own}, strings.ReplaceAll(target, "$1", "${uri}"), nil
	case "/(.*)":
		if target = strings.ReplaceAll(target, "/$1", "${uri}"); !strings.Contains(target, "$1") {
			return r.when, scope{place: r.place, own: r.own}, target, nil
		}
	}
	return nil, scope{}, "", unsupportedf("within if, its expression must match every path, as ^ and ^(.*)$ do")
}

// redirect reads the target of a rewrite, to which nginx appends the query unless it ends with "?".
func (s scope) redirect(target string, status int) (*route.Redirect, error) {
	target, drops := strings.CutSuffix(target, "?")
	to, err := s.template(target)
	return &route.Redirect{To: to, Status: status, KeepQuery: !drops}, err
}

func (s scope) rewrite(target string) (*route.Rewrite, error) {
	if strings.HasSuffix(target, "?") {
		return &route.Rewrite{}, unsupportedf(`a final "?" would drop the query, which Sluice always keeps`)
	}
	path, err := s.template(target)
	if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "{") {
		path = "/" + path
	}
	return &route.Rewrite{Path: path}, err
}

// replacement reads the arguments of proxy_redirect and its kin. It returns nil for "off".
func (s scope) replacement(args []string) (*route.Replacement, error) {
	if len(args) == 1 && args[0] == "off" {
		return nil, nil
	} else if len(args) != 2 {
		return nil, unsupportedf("it needs what to replace, and what to put there")
	}
	from, err := s.template(args[0])
	if expression, ok := strings.CutPrefix(args[0], "~"); ok {
		expression, anyCase := strings.CutPrefix(expression, "*")
		from, s.captures = anywhere(expression, anyCase), nil
		s, err = s.after(from)
	}
	to, toErr := s.template(args[1])
	if err = cmp.Or(err, toErr); err != nil {
		return nil, err
	}
	return &route.Replacement{From: from, To: to}, nil
}
