package nginx

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

// Path is a path of an Ingress, or a location of a snippet.
type Path struct {
	Text string
	kind pathKind
	// verbatim keeps its kind where the host's paths are regular expressions.
	verbatim bool
	// overRegexps is set for "^~": where it is the longest prefix, no expression is tried.
	overRegexps bool
}

type pathKind uint8

const (
	stringPrefix pathKind = iota
	segmentPrefix
	exact
	expression // its text starts with "^"
)

// Root is the path that takes what no other does.
func Root() Path { return Path{Text: "/", kind: segmentPrefix} }

// Exact returns a path that matches nothing else, on any host.
func Exact(text string) Path { return Path{Text: text, kind: exact, verbatim: true} }

// PathOf reads a path of an Ingress.
func PathOf(written networkingv1.HTTPIngressPath) Path {
	path := Path{Text: cmp.Or(written.Path, "/")}
	switch pathType := written.PathType; {
	case pathType != nil && *pathType == networkingv1.PathTypeExact:
		path.kind = exact
	case pathType != nil && *pathType == networkingv1.PathTypePrefix, path.Text == "/":
		path.kind = segmentPrefix
	}
	return path
}

// Verbatim returns a path that means the same on any host.
func (p Path) Verbatim() Path {
	p.verbatim = true
	return p
}

// Layout is how the paths of one host are matched, which depends on all of them.
type Layout struct {
	// Regexps is set once any Ingress of the host asks for regular expressions.
	Regexps bool
	// midSegment is set if a prefix may end within a segment, which only an expression can say.
	midSegment bool
	prefixes   []Path
	// texts has those of the prefixes, as each path may look for another.
	texts map[string]bool
}

// Add takes note of a path. With asksRegexps, its Ingress has use-regex or rewrites it.
func (l *Layout) Add(p Path, asksRegexps bool) {
	l.Regexps = l.Regexps || asksRegexps
	l.midSegment = l.midSegment || p.kind == stringPrefix && (!strings.HasSuffix(p.Text, "/") || p.verbatim && p.Text != "/")
	if p.kind == stringPrefix || p.kind == segmentPrefix {
		if l.texts == nil {
			l.texts = map[string]bool{}
		}
		l.prefixes, l.texts[p.Text] = append(l.prefixes, p), true
	}
}

// extends reports whether another prefix of the host lies within p.
func (l Layout) extends(p Path) bool {
	return slices.ContainsFunc(l.prefixes, func(other Path) bool {
		return other != p && (other.verbatim || !l.Regexps) && strings.HasPrefix(other.Text, p.Text)
	})
}

// takesStem reports whether a prefix that ends with a slash also gets the path without it, to redirect that.
func (l Layout) takesStem(p Path) bool {
	return !p.verbatim && !l.texts[strings.TrimSuffix(p.Text, "/")]
}

// Placed is a path as Sluice matches it.
type Placed struct {
	Path    route.Path
	Pattern route.Pattern
	text    string
	rank    int
}

// Compare puts the path that nginx would try first before the other. Sluice tries expressions in their order.
func (p Placed) Compare(other Placed) int {
	return cmp.Or(cmp.Compare(other.rank, p.rank), strings.Compare(other.text, p.text))
}

// Place spells a path for its host. With asksRegexps unset, one that is no valid expression stands for its very characters.
func (l Layout) Place(p Path, asksRegexps bool) (Placed, error) {
	stem := regexp.QuoteMeta(strings.TrimRight(p.Text, "/"))
	switch {
	case p.kind == expression:
		return place(route.Path{Text: p.Text}, "", math.MaxInt-1)
	case p.overRegexps && !l.extends(p):
		return place(route.Path{Text: "^" + regexp.QuoteMeta(p.Text)}, p.Text, math.MaxInt)
	case p.Text == "/" && (!p.overRegexps || !l.Regexps) && (p.kind != exact || l.Regexps && !p.verbatim):
		return place(route.Path{Text: "/", Literal: true}, p.Text, 0)
	case l.Regexps && !p.verbatim:
		placed, err := place(route.Path{Text: "^(?i)" + endAsPCRE(p.Text)}, p.Text, len(p.Text))
		if err != nil && !asksRegexps {
			return place(route.Path{Text: "^(?i)" + regexp.QuoteMeta(p.Text)}, p.Text, len(p.Text))
		}
		return placed, err
	case p.kind == exact:
		return place(route.Path{Text: escapePath(p.Text), Literal: true, Exact: true}, p.Text, len(p.Text))
	case l.Regexps:
		// nginx would let every expression of the host hide this prefix, and its rule with it.
		return place(route.Path{Text: "^(?i)" + regexp.QuoteMeta(p.Text)}, p.Text, math.MaxInt/2+len(p.Text))
	case !l.midSegment:
		return place(route.Path{Text: escapePath(p.Text), Literal: true}, p.Text, len(p.Text))
	case p.kind == segmentPrefix || strings.HasSuffix(p.Text, "/") && l.takesStem(p):
		return place(route.Path{Text: "^" + stem + "(?:/|$)"}, p.Text, len(strings.TrimRight(p.Text, "/"))+1)
	}
	return place(route.Path{Text: "^" + regexp.QuoteMeta(p.Text)}, p.Text, len(p.Text))
}

// Cover returns what stands in for a path that cannot be placed: all that lies under prefix, which ends with a slash.
// Only where the path may have restricted access does it come before the valid paths that it would have come before.
func (l Layout) Cover(p Path, prefix string, restricted bool) Placed {
	path, rank := route.Path{Text: "^(?i)" + regexp.QuoteMeta(strings.TrimSuffix(prefix, "/"))}, 0
	if restricted {
		rank = len(p.Text)
	} else if !l.Regexps || prefix == "/" {
		path = route.Path{Text: prefix, Literal: true}
	}
	placed, err := place(path, prefix, rank)
	if err != nil {
		return l.Cover(p, "/", restricted)
	}
	return placed
}

func place(path route.Path, text string, rank int) (Placed, error) {
	pattern, err := path.Parse()
	if err == nil {
		err = path.CheckTenant()
	}
	if err != nil {
		return Placed{}, fmt.Errorf("it cannot be matched: %w", err)
	}
	return Placed{path, pattern, text, rank}, nil
}

// endTokens finds the anchors for the end of a text, and what may hold their characters without being one.
var endTokens = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\$`)

// endAsPCRE lets "$" match before a final line feed, or else "%0A" would take a path past its rule.
func endAsPCRE(expression string) string {
	if !strings.ContainsAny(expression, "$Z") {
		return expression
	}
	return endTokens.ReplaceAllStringFunc(expression, func(token string) string {
		if token == "$" || token == `\Z` {
			return `\n?$`
		}
		return token
	})
}

// escapePath keeps the meaning that nginx gives a location: its characters are compared with the decoded path.
func escapePath(text string) string {
	return strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(text)
}
