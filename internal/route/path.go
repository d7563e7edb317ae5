package route

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Path selects requests by their decoded, cleaned path.
type Path struct {
	// Text is the pattern as the user wrote it.
	Text string
	// Exact matches the path alone, not what lies under it.
	Exact bool
	// Literal gives ":", "*" and "^" no meaning, as Kubernetes' Prefix and Exact need.
	Literal bool
}

// SegmentKind orders the parts of a pattern, from the most specific to the least.
type SegmentKind uint8

// The kinds of segment.
const (
	LiteralSegment   SegmentKind = iota
	ParameterSegment             // ":name": any one segment that is not empty
	WildcardSegment              // a final "*": the rest of the path
)

// Segment is the part of a pattern between two slashes.
type Segment struct {
	Kind SegmentKind
	// Text is the decoded literal, or the name of the capture.
	Text string
}

// Pattern is a parsed [Path]: a regular expression, or else segments. Only an
// exact pattern keeps a final slash, as an empty last segment.
type Pattern struct {
	Regexp   *Regexp
	Segments []Segment
	Exact    bool
}

// Parse checks the pattern and takes it apart.
func (p Path) Parse() (Pattern, error) {
	if !p.Literal && strings.HasPrefix(p.Text, "^") {
		return p.parseRegexp()
	}
	rest, ok := strings.CutPrefix(p.Text, "/")
	if !ok {
		return Pattern{}, fmt.Errorf(`path %q must start with "/", or with "^" for a regular expression`, p.Text)
	}
	if strings.ContainsAny(rest, "?#") {
		return Pattern{}, fmt.Errorf(`path %q holds a query or a fragment, but only the path is matched: remove it, or write "%%3F" or "%%23" for the character itself`, p.Text)
	}
	pattern := Pattern{Exact: p.Exact}
	parts := strings.Split(rest, "/")
	for i, part := range parts {
		last := i == len(parts)-1
		if part == "" && (!last || !p.Exact) {
			continue
		}
		segment, err := p.parseSegment(part, last)
		if err != nil {
			return Pattern{}, err
		}
		if segment.Kind == ParameterSegment && slices.Contains(pattern.Segments, segment) {
			return Pattern{}, fmt.Errorf("path %q uses the parameter %q twice: rename one", p.Text, part)
		}
		pattern.Segments = append(pattern.Segments, segment)
	}
	return pattern, nil
}

func (p Path) parseRegexp() (Pattern, error) {
	if p.Exact {
		return Pattern{}, fmt.Errorf(`the regular expression %q cannot be exact: end it with "$" instead`, p.Text)
	}
	// A decoded path may hold a line feed, which must not slip past ".".
	re, err := CompileRegexp("(?s)" + p.Text)
	if err != nil {
		return Pattern{}, fmt.Errorf("path %q is not a regular expression in RE2 syntax, with lookarounds and backreferences: %s", p.Text, strings.Replace(err.Error(), "(?s)", "", 1))
	}
	if first := (p.Text + "/")[1]; isIdentifier(string(first)) && !strings.ContainsAny(p.Text, "|?*{") {
		return Pattern{}, fmt.Errorf(`the regular expression %q can never match, because paths start with "/": write "^/%s"`, p.Text, p.Text[1:])
	}
	return Pattern{Regexp: re}, nil
}

func (p Path) parseSegment(part string, last bool) (Segment, error) {
	switch {
	case p.Literal:
	case part == "*" && last && !p.Exact:
		return Segment{Kind: WildcardSegment, Text: "*"}, nil
	case strings.Contains(part, "*"):
		return Segment{}, fmt.Errorf(`path %q: "*" can only be the whole last segment of a path that is not exact, as in "/static/*"; start with "^" for a regular expression`, p.Text)
	case strings.HasPrefix(part, ":"):
		if !isIdentifier(part[1:]) {
			return Segment{}, fmt.Errorf(`path %q: name the parameter %q with letters, digits and "_", as in ":id"`, p.Text, part)
		}
		return Segment{Kind: ParameterSegment, Text: part[1:]}, nil
	}
	text, err := url.PathUnescape(part)
	if err != nil {
		return Segment{}, fmt.Errorf(`path %q holds a broken escape: write "%%25" for a percent sign`, p.Text)
	}
	if text == "." || text == ".." || strings.ContainsAny(text, "/\x00") {
		return Segment{}, fmt.Errorf("path %q can never match, because requests are decoded and cleaned first: write it without %q", p.Text, part)
	}
	return Segment{Text: text}, nil
}

func isIdentifier(s string) bool {
	return s != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// Captures returns the names of the parts of a path that the pattern takes, in
// order: parameters, "*", or the [Regexp.Groups].
func (p Pattern) Captures() []string {
	var names []string
	if p.Regexp != nil {
		names = p.Regexp.Groups()
	}
	for _, s := range p.Segments {
		if s.Kind != LiteralSegment {
			names = append(names, s.Text)
		}
	}
	return names
}

// LiteralPrefix returns the escaped path that all the pattern's matches lie under.
func (p Pattern) LiteralPrefix() string {
	var parts []string
	for _, s := range p.Segments {
		if s.Kind != LiteralSegment {
			break
		}
		parts = append(parts, url.PathEscape(s.Text))
	}
	return "/" + strings.Join(parts, "/")
}

// Key is equal for two patterns that claim the same requests, such as
// "/users/:id" and "/users/:name/".
func (p Pattern) Key() string {
	if p.Regexp != nil {
		return "~" + p.Regexp.String()
	}
	var key strings.Builder
	if p.Exact {
		key.WriteByte('=')
	}
	for _, s := range p.Segments {
		switch s.Kind {
		case LiteralSegment:
			key.WriteString("/'" + s.Text)
		case ParameterSegment:
			key.WriteString("/:")
		case WildcardSegment:
			if len(p.Segments) > 1 { // "/*" leaves nothing to "/"
				key.WriteString("/*")
			}
		}
	}
	return key.String()
}
