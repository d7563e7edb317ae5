package nginx

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// requestVariables gives the template for each variable that stands for a part of the request.
var requestVariables = map[string]string{
	"host": "{host}", "server_name": "{host}",
	"http_host": "{authority}", "best_http_host": "{authority}", "this_host": "{authority}",
	"scheme": "{scheme}", "pass_access_scheme": "{scheme}", "pass_x_forwarded_proto": "{scheme}",
	"server_port": "{port}", "pass_port": "{port}", "pass_server_port": "{port}",
	"request_uri": "{uri}", "escaped_request_uri": "{escaped_uri}",
	"uri": "{path}", "document_uri": "{path}",
	"args": "{query}", "query_string": "{query}",
	"request_method": "{method}", "server_protocol": "{protocol}", "msec": "{time}",
	"remote_addr": "{client_ip}", "binary_remote_addr": "{client_ip}", "the_real_ip": "{client_ip}",
	"req_id": "{request_id}", "request_id": "{request_id}",
	"request": "{method} {uri} {protocol}", "content_type": "{header:Content-Type}", "content_length": "{header:Content-Length}",
	"proxy_add_x_forwarded_for": "{header:X-Forwarded-For}", "full_x_forwarded_for": "{header:X-Forwarded-For}",
}

// placeVariables gives those that are the same for every request of a location.
var placeVariables = map[string]func(*Place) string{
	"namespace":           func(p *Place) string { return p.Namespace },
	"ingress_name":        func(p *Place) string { return p.Ingress },
	"service_name":        func(p *Place) string { return p.Service },
	"service_port":        func(p *Place) string { return p.Port },
	"location_path":       func(p *Place) string { return p.Path },
	"proxy_upstream_name": func(p *Place) string { return p.Namespace + "-" + p.Service + "-" + p.Port },
}

var (
	// A capture has one digit, and "$is_args$args" is taken as one variable.
	variableSyntax = regexp.MustCompile(`\$(?:(?:is_args|\{is_args\})\$(?:(?:args|query_string)\b|\{(?:args|query_string)\})|\d|\w+|\{\w+\})`)
	// placeholderLike matches the text that a template would not take for text.
	placeholderLike = regexp.MustCompile(`\{[\w*.:-]+\}`)
)

// maxExpanded bounds a value, which could otherwise double with each "set".
const maxExpanded = 32 << 10

// scope is what variables mean at one place.
type scope struct {
	place *Place
	// captures names the groups of the last regular expression that matched.
	captures []string
	// capturesLost is set once an expression has run that may or may not have replaced the numbered ones.
	capturesLost bool
	// shadowed is set where a block's own groups hide the location's, which a variable may hold.
	shadowed bool
	// own holds the templates of the variables that a snippet has set.
	own map[string]string
}

// template spells a value with variables as a [route.Template].
func (s scope) template(text string) (string, error) {
	var out strings.Builder
	for {
		at := variableSyntax.FindStringIndex(text)
		if at == nil {
			return out.String() + literal(text), nil
		}
		before, name, after := text[:at[0]], strings.Trim(text[at[0]+1:at[1]], "{}"), text[at[1]:]
		value, err := s.variable(name)
		switch {
		case err != nil:
			return "", err
		case strings.HasSuffix(before, "{") && strings.HasPrefix(after, "}"):
			return "", unsupportedf("$%.60s stands alone between braces: put a space beside it", name)
		case out.Len() > maxExpanded:
			return "", errors.New("a value comes to more than 32 KiB: shorten it")
		}
		out.WriteString(literal(before) + value)
		text = after
	}
}

func literal(text string) string {
	if !strings.Contains(text, "{") {
		return text
	}
	return placeholderLike.ReplaceAllString(text, "{$0}")
}

// constant returns the text of a template that has no placeholder.
func constant(template string) (string, bool) {
	var text strings.Builder
	for _, part := range route.ParseTemplate(template) {
		if part.Variable != route.VarText {
			return "", false
		}
		text.WriteString(part.Text)
	}
	return text.String(), true
}

func holds(template string, variables ...route.Variable) bool {
	return slices.ContainsFunc(route.ParseTemplate(template), func(p route.TemplatePart) bool { return slices.Contains(variables, p.Variable) })
}

func (s scope) variable(name string) (string, error) {
	if n, err := strconv.Atoi(name); err == nil {
		if s.capturesLost {
			return "", unsupportedf("$%d depends on whether the expression of an if or a rewrite has matched: keep it in a variable with set before that", n)
		}
		if n < 1 || n > len(s.captures) {
			return "", nil // as in nginx
		}
		return "{" + s.captures[n-1] + "}", nil
	}
	if slices.Contains(s.captures, name) {
		return "{" + name + "}", nil
	}
	lower := strings.ToLower(name)
	if template, ok := s.own[lower]; ok {
		if s.shadowed && holds(template, route.VarCapture) {
			return "", unsupportedf("$%.60s holds a capture, and cannot stand beside those of another expression", name)
		}
		return template, nil
	}
	if host := s.place.Host; lower == "server_name" && host != "" && !strings.Contains(host, "*") {
		return host, nil // also under an alias
	}
	if template, ok := requestVariables[lower]; ok {
		return template, nil
	}
	if value, ok := placeVariables[lower]; ok {
		if s.place.Path == "" {
			return "", unsupportedf("$%s differs from one location to the next: use it in an annotation other than server-snippet", lower)
		}
		return literal(value(s.place)), nil
	}
	switch family, rest, _ := strings.Cut(name, "_"); {
	case strings.HasPrefix(name, "is_args") && strings.Contains(name, "$"):
		return "{args}", nil
	case rest == "":
	case family == "http" && rest != "upgrade" && rest != "content_length" && slices.Contains(transportHeaders, strings.ToLower(fieldName(rest))):
		return "", unsupportedf("$%s concerns the connection, which Sluice manages itself: remove it", name)
	case family == "http":
		return "{header:" + fieldName(rest) + "}", nil
	case family == "cookie":
		return "{cookie:" + rest + "}", nil
	case family == "arg":
		return "{query:" + rest + "}", nil
	}
	return "", unsupportedf("the variable $%.60s is not supported: use one that the reference lists", name)
}

func fieldName(variable string) string { return strings.ReplaceAll(variable, "_", "-") }

// after returns the scope in which an expression has matched. One without groups empties the captures.
func (s scope) after(expression string) (scope, error) {
	captures, err := capturesOf(expression)
	return s.withCaptures(captures), err
}

func (s scope) withCaptures(captures []string) scope {
	s.captures, s.capturesLost, s.shadowed = captures, false, s.shadowed || len(captures) > 0
	return s
}

func capturesOf(expression string) ([]string, error) {
	compiled, err := route.CompileRegexp(expression)
	if err != nil {
		return nil, unsupportedf("%.80q is not a regular expression that Sluice can run: %v", expression, err)
	}
	return compiled.Groups(), nil
}

// hashKeys returns the parts of a request that a value depends on. Its text changes no request's place among the others.
func (s scope) hashKeys(text string) ([]route.Key, error) {
	template, err := s.template(text)
	if err != nil {
		return nil, err
	}
	var keys []route.Key
	for _, part := range route.ParseTemplate(template) {
		if part.Variable == route.VarText {
			continue
		}
		var key route.Key
		if key.UnmarshalText([]byte(strings.Replace(part.Text, "authority", "host", 1))) != nil {
			return nil, unsupportedf("only $request_uri, $uri, $host, $remote_addr and the variables of headers, cookies and arguments can be hashed")
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, unsupportedf("it has no variable, so every request would go to one pod: add one, such as $request_uri")
	}
	return keys, nil
}
