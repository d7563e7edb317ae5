package route

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Template is text in which "{name}" stands for a part of the request.
type Template []TemplatePart

// TemplatePart is a piece of text, or one placeholder.
type TemplatePart struct {
	Variable Variable
	// Text is the text itself, or the placeholder's name.
	Text string
}

// Variable says what a part of a [Template] stands for.
type Variable uint8

// The variables.
const (
	VarText Variable = iota
	VarHost
	VarPort
	VarAuthority
	VarPath
	VarQuery
	VarArgs
	VarURI
	VarEscapedURI
	VarScheme
	VarMethod
	VarProtocol
	VarTime
	VarClientIP
	VarRequestID
	VarCapture
	VarHeader
	VarCookie
	VarParameter
)

// variableNames lists the names from [VarHost] on.
func variableNames() []string {
	return []string{
		"host", "port", "authority", "path", "query", "args", "uri", "escaped_uri",
		"scheme", "method", "protocol", "time", "client_ip", "request_id",
	}
}

// Argument returns the NAME of a placeholder such as {header:NAME}.
func (p TemplatePart) Argument() string {
	_, name, _ := strings.Cut(p.Text, ":")
	return name
}

// variableOf takes every name that is not built in for a capture's.
func variableOf(name string) Variable {
	if i := slices.Index(variableNames(), name); i >= 0 {
		return VarHost + Variable(i)
	}
	kind, argument, _ := strings.Cut(name, ":")
	if i := slices.Index([]string{"header", "cookie", "query"}, kind); i >= 0 && argument != "" {
		return VarHeader + Variable(i)
	}
	return VarCapture
}

// ParseTemplate takes text apart. "{{name}}" is the text "{name}", and braces
// that hold anything but a name are text too, so JSON needs no escapes.
func ParseTemplate(text string) Template {
	var t Template
	for len(text) > 0 {
		part, length := cutTemplatePart(text)
		t, text = append(t, part), text[length:]
	}
	return t
}

func cutTemplatePart(text string) (part TemplatePart, length int) {
	if n := placeholderLength(text); n > 0 {
		name := text[1 : n-1]
		return TemplatePart{variableOf(name), name}, n
	}
	if n := placeholderLength(text[1:]); n > 0 && text[0] == '{' && strings.HasPrefix(text[1+n:], "}") {
		return TemplatePart{Text: text[1 : 1+n]}, n + 2
	}
	if next := strings.IndexByte(text[1:], '{'); next >= 0 {
		text = text[:1+next]
	}
	return TemplatePart{Text: text}, len(text)
}

// placeholderLength measures the placeholder that text starts with, if any. It
// accepts more than a name can hold, so that "{client-ip}" is refused, not sent.
func placeholderLength(text string) int {
	inner, opens := strings.CutPrefix(text, "{")
	end := strings.IndexFunc(inner, func(c rune) bool { return !isIdentifier(string(c)) && !strings.ContainsRune("*-.:", c) })
	if !opens || end < 1 || inner[end] != '}' {
		return 0
	}
	return end + len("{}")
}

func (t Template) uses(variables ...Variable) bool {
	return slices.ContainsFunc(t, func(p TemplatePart) bool { return slices.Contains(variables, p.Variable) })
}

// checkPlaceholders reports a name in a template that has no meaning beside those captures, or two.
func checkPlaceholders(setting, template string, captures []string) error {
	for _, part := range ParseTemplate(template) {
		switch captured := slices.Contains(captures, part.Text); {
		case part.Variable == VarCapture && !captured:
			return invalid(setting, "uses {%s}, which is not one of {%s}: write {{%[1]s}} for the text itself",
				part.Text, strings.Join(slices.Concat([]string{"header:NAME", "cookie:NAME", "query:NAME"}, variableNames(), captures), "}, {"))
		case part.Variable != VarCapture && part.Variable != VarText && captured:
			return invalid(setting, "uses {%s}, which names both a part of the request and a capture of this location: rename the capture", part.Text)
		}
	}
	return nil
}

// maxPlaceholders bounds what one request can cost, as each may stand for most of its head.
const maxPlaceholders = 64

// checkPlaceholderCount refuses a setting whose templates could make a huge message of a small one.
func checkPlaceholderCount(setting string, templates ...string) error {
	count := 0
	for _, template := range templates {
		for _, part := range ParseTemplate(template) {
			if part.Variable != VarText {
				count++
			}
		}
	}
	if count > maxPlaceholders {
		return invalid(setting, "holds %d placeholders: use at most %d", count, maxPlaceholders)
	}
	return nil
}

// checkURLText makes sure that a template's own text may stand in a URL. As each
// escape is whole, none can be completed by what a client sends.
func checkURLText(setting, template string) error {
	for _, part := range ParseTemplate(template) {
		if part.Variable != VarText {
			continue
		}
		for _, c := range part.Text {
			if c <= ' ' || c > '~' || strings.ContainsRune(`\{}`, c) {
				return invalid(setting, "holds %q, which cannot stand in a URL: in a path or a query, write %q", c, url.PathEscape(string(c)))
			}
		}
		if decoded, err := url.PathUnescape(part.Text); err != nil || strings.Contains(decoded, "\x00") {
			return invalid(setting, `holds a broken escape: write "%%25" for a percent sign`)
		}
	}
	return checkPlaceholderCount(setting, template)
}

// checkPathTemplate refuses a path that is ambiguous whatever the request.
func checkPathTemplate(setting, path string) error {
	t := ParseTemplate(path)
	switch {
	case t.uses(VarQuery, VarURI, VarArgs):
		return invalid(setting, `has {query}, {args} or {uri} within its path: use {path} there, and put the query after a "?"`)
	case strings.HasPrefix(path, "//"):
		return invalid(setting, `has a path that starts with "//": write one slash, or a whole URL where one is allowed`)
	case len(t) > 0 && path[0] != '/' && t[0].Variable != VarPath && t[0].Variable != VarCapture:
		return invalid(setting, `has a path that does not start with "/": add one`)
	}
	decoded, _ := url.PathUnescape(path) // checkURLText reports a broken escape
	for segment := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return invalid(setting, "holds the dot segment %q: write the path that it leads to", segment)
		}
	}
	return nil
}

// splitTarget cuts a template into those of a path and a query. A final {uri} or {args} brings the client's query.
func splitTarget(target string) (path, query string) {
	if path, query, found := strings.Cut(target, "?"); found {
		return path, query
	}
	if start, ok := strings.CutSuffix(target, "{uri}"); ok {
		return start + "{path}", "{query}"
	}
	if start, ok := strings.CutSuffix(target, "{args}"); ok {
		return start, "{query}"
	}
	return target, ""
}

// checkHostTemplate accepts a name or an address, with an optional port.
func checkHostTemplate(setting, template string) error {
	var sample strings.Builder
	for _, part := range ParseTemplate(template) {
		switch part.Variable {
		case VarText:
			sample.WriteString(part.Text)
		case VarHost, VarCapture, VarHeader:
			sample.WriteString("x")
		case VarAuthority:
			sample.WriteString("x:1")
		case VarPort:
			sample.WriteString("1")
		default:
			return invalid(setting, "cannot use {%s} in a host's name", part.Text)
		}
	}
	host := sample.String()
	u, err := url.Parse("//" + host)
	if err != nil || u.Host != host || !httpguts.ValidHostHeader(host) || !namesOneHost(u.Hostname()) ||
		strings.Contains(u.Hostname(), ":") != strings.HasPrefix(host, "[") {
		return invalid(setting, `needs a host in ASCII with an optional port, such as "example.com" or "[::1]:8080", not %q`, template)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); strings.HasSuffix(host, ":"+u.Port()) && (err != nil || port == 0) {
		return invalid(setting, "needs a port from 1 to 65535 after the colon of %q", template)
	}
	return checkPlaceholderCount(setting, template)
}
