package nginx

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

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
	template, err := r.template(text)
	if err != nil {
		return err
	}
	if isRedirect(status) {
		return r.act(&route.Redirect{To: template, Status: status, When: r.when})
	}
	text, ok := constant(template)
	if r.restricts = true; !ok {
		return unsupportedf("a body cannot hold a part of the request")
	}
	const hangUp = 444
	if status == hangUp {
		status, err = http.StatusForbidden, differsf("444 answers 403 instead of closing the connection")
	}
	if status == http.StatusNoContent {
		text = ""
	}
	return cmp.Or(r.act(&route.Respond{Status: status, Body: text, ContentType: cmp.Or(r.contentType, "text/html"), When: r.when}), err)
}

// maxActions bounds the blocks that every request passes, of which one if can make many.
const maxActions = 2000

func (r *snippetReader) act(action route.BlockSettings) error {
	if len(r.actions) >= maxActions {
		return unsupportedf("the snippet comes to more than %d returns and redirects: shorten it", maxActions)
	}
	r.actions = append(r.actions, action)
	// A redirect keeps somebody out only if it depends on who they are.
	r.restricts = r.restricts || r.when != nil && !slices.Contains([]string{"{host}", "{authority}", "{scheme}"}, r.when.Value)
	if len(r.rewrites) > 0 {
		return &remarkError{Differs, "it also answers the requests that an earlier rewrite has ended with break", warning}
	}
	return nil
}

// limitMethods reads a limit_except. Another method reaches no return or rewrite of the location.
func (r *snippetReader) limitMethods(d directive) error {
	if r.level == inServer || r.level == inHTTP {
		return errUnknownDirective
	}
	if len(d.block) != 1 || d.block[0].name != "deny" || !slices.Equal(d.block[0].args, []string{"all"}) {
		return unsupportedf(`only "deny all" is supported within it`)
	}
	var methods []string
	for _, method := range d.args {
		if methods = append(methods, exactly(strings.ToUpper(method))); strings.EqualFold(method, http.MethodGet) {
			methods = append(methods, exactly(http.MethodHead))
		}
	}
	when := &route.When{Value: "{method}", Matches: strings.Join(methods, "|"), Unless: true}
	refusal := &route.Respond{Status: http.StatusForbidden, ContentType: "text/html", When: when}
	r.actions, r.restricts = slices.Insert(r.actions, 0, route.BlockSettings(refusal)), true
	return nil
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
	if r.capturesLost = true; err != nil {
		return err
	}
	var remark error
	flag := strings.Join(args[2:], "")
	status := map[string]int{"permanent": http.StatusMovedPermanently, "redirect": http.StatusFound}[flag]
	switch {
	case status != 0 || isAbsolute(target):
	case flag == "break" && r.level == inLocation:
		rewrite, err := variables.rewrite(target)
		rewrite.When = when
		r.rewrites = append(r.rewrites, rewrite)
		return err
	default:
		// Only the client's next request passes the rules of the location that the new path lies in.
		status, r.detours, r.restricts = http.StatusTemporaryRedirect, append(r.detours, target), true
		remark = &remarkError{Differs, "it answers 307 with the new path, where nginx would look for a location anew", warning}
	}
	redirect, err := variables.redirect(target, cmp.Or(status, http.StatusFound))
	redirect.When = when
	return cmp.Or(err, r.checkDetours(args[0], remark != nil), r.act(redirect), remark)
}

// maxDetours bounds the work of comparing each with every rewrite.
const maxDetours = 32

// checkDetours adds the expression of a rewrite, and makes sure that no client is sent round in circles.
func (r *snippetReader) checkDetours(expression string, isDetour bool) error {
	source, err := route.CompileRegexp(expression)
	if err != nil {
		return err
	}
	r.sources = append(r.sources, source)
	if len(r.detours) > maxDetours ||
		slices.ContainsFunc(r.detours, func(target string) bool { return mayMatch(source, target) }) ||
		isDetour && slices.ContainsFunc(r.sources, func(other *route.Regexp) bool { return mayMatch(other, r.detours[len(r.detours)-1]) }) {
		return unsupportedf(`looking for a location anew is not supported where the new path may be rewritten again: end it with "break" in configuration-snippet, or make it a redirect`)
	}
	return nil
}

// mayMatch is false only if no path that a rewrite's target stands for matches.
func mayMatch(source *route.Regexp, target string) bool {
	path, _, _ := strings.Cut(target, "?")
	if start, _, varies := strings.Cut(path, "$"); varies || source.Backtracks() {
		required := literalStart.FindStringSubmatch(source.String())
		return required == nil || strings.HasPrefix(start, required[1]) || strings.HasPrefix(required[1], start)
	}
	matches, _ := source.Match([]byte(path)) // only backtracking fails
	return matches
}

// literalStart finds the text that every match of an expression starts with.
var literalStart = regexp.MustCompile(`^\^([\w/-]*)(?:[^|?*{][^|]*)?$`)

// rewriteCondition makes one condition of a rewrite's expression and the if around it, which it can if the expression takes any path.
func (r *snippetReader) rewriteCondition(expression, target string) (_ *route.When, _ scope, newTarget string, _ error) {
	if r.when == nil {
		variables, err := r.after(expression)
		return &route.When{Value: "{path}", Matches: endAsPCRE(expression)}, variables, target, err
	}
	switch strings.TrimSuffix(strings.TrimPrefix(expression, "^"), "$") {
	case "", "/", ".*", "/.*":
		if !strings.HasSuffix(expression, "$") || strings.Contains(expression, "*") {
			return r.when, r.withCaptures(nil), target, nil
		}
	case "(.*)", "(/.*)":
		return r.when, r.withCaptures(nil), strings.ReplaceAll(target, "$1", "${uri}"), nil
	case "/(.*)":
		if target = strings.ReplaceAll(target, "/$1", "${uri}"); !strings.Contains(target, "$1") {
			return r.when, r.withCaptures(nil), target, nil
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
		from = anywhere(expression, anyCase)
		s, err = s.after(from)
	}
	to, toErr := s.template(args[1])
	if err = cmp.Or(err, toErr); err != nil {
		return nil, err
	}
	return &route.Replacement{From: from, To: to}, nil
}
