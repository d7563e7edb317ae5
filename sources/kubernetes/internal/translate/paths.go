package translate

import (
	"cmp"
	"fmt"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

func parsePath(written networkingv1.HTTPIngressPath) (path route.Path, key string, err error) {
	path = route.Path{Text: cmp.Or(written.Path, "/")}
	switch pathType := valueOr(written.PathType, networkingv1.PathTypeImplementationSpecific); pathType {
	case networkingv1.PathTypeExact:
		path.Literal, path.Exact = true, true
	case networkingv1.PathTypePrefix:
		path.Literal = true
	case networkingv1.PathTypeImplementationSpecific:
		// Other controllers read these as a regular expression. Taken letter
		// for letter, the path would match nothing and nobody would be told.
		if looksLikeRegexp(strings.TrimSuffix(path.Text, "/*")) {
			return route.Path{}, "", fmt.Errorf(`%q looks like a regular expression, which an Ingress cannot have: use ":name" for one segment and a final "/*" for the rest, or pathType Prefix to match these very characters`, path.Text)
		}
	default:
		return route.Path{}, "", fmt.Errorf("%q has the unknown pathType %q: use Exact, Prefix or ImplementationSpecific", path.Text, pathType)
	}
	pattern, err := path.Parse()
	return path, pattern.Key(), err
}

func looksLikeRegexp(text string) bool {
	return strings.ContainsAny(text, `*^$|()[]{}\`) || strings.Contains(text, ".+")
}

// enclosingPrefix returns the plain segments that an invalid path starts with,
// and a slash. All that its author can have meant lies under them.
func enclosingPrefix(text string) string {
	if before, _, found := strings.Cut(text, "|"); found && strings.Count(before, "(") == strings.Count(before, ")") {
		return "/" // each alternative is a whole path
	}
	text, _, _ = strings.Cut(text, "(/|$)") // the usual way to end a segment
	var prefix strings.Builder
	for segment := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		if segment == "" {
			continue
		}
		if _, err := (route.Path{Text: "/" + segment}).Parse(); err != nil || segment[0] == ':' || looksLikeRegexp(segment) {
			break
		}
		prefix.WriteString("/" + segment)
	}
	return prefix.String() + "/"
}
