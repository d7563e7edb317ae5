package route

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Match narrows a location to the requests that meet all its conditions.
type Match struct {
	Methods []string                `setting:"methods"`
	Headers map[string]ValuePattern `setting:"headers"`
	Query   map[string]ValuePattern `setting:"query"`
	Cookies map[string]ValuePattern `setting:"cookies"`
}

// ValuePattern is a value itself, "*" for any, or a regular expression that starts with "^".
type ValuePattern string

// AnyValue matches whatever is present.
const AnyValue ValuePattern = "*"

func (p ValuePattern) isRegexp() bool { return strings.HasPrefix(string(p), "^") }

// Regexp returns nil unless the pattern is a regular expression.
func (p ValuePattern) Regexp() (*Regexp, error) {
	if !p.isRegexp() {
		return nil, nil
	}
	return CompileRegexp(string(p))
}

// Condition asks for one part of a request to match a pattern.
type Condition struct {
	Key     Key
	Pattern ValuePattern
}

// Conditions returns all but the methods, in an order and a spelling that do not vary.
func (m *Match) Conditions() []Condition {
	var conditions []Condition
	for kind, patterns := range map[KeyKind]map[string]ValuePattern{HeaderKey: m.Headers, QueryKey: m.Query, CookieKey: m.Cookies} {
		for name, pattern := range patterns {
			if kind == HeaderKey {
				name = strings.ToLower(name)
			}
			conditions = append(conditions, Condition{Key{kind, name}, pattern})
		}
	}
	slices.SortFunc(conditions, func(a, b Condition) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return conditions
}

// Specificity orders the locations of one path: the greater is tried first. A nil match has none.
func (m *Match) Specificity() int {
	if m == nil {
		return 0
	}
	return min(len(m.Methods), 1) + len(m.Headers) + len(m.Query) + len(m.Cookies)
}

// Hides reports that m, written before other for the same path, leaves it no request.
func (m *Match) Hides(other *Match) bool {
	if m == nil || other == nil || m.Specificity() < other.Specificity() || len(m.Methods) > 0 && len(other.Methods) == 0 {
		return false
	}
	for _, method := range other.Methods {
		if !slices.Contains(m.Methods, method) && (method != "HEAD" || !slices.Contains(m.Methods, "GET")) {
			return false
		}
	}
	equal := func(a, b string) bool { return a == b }
	return implied(m.Headers, other.Headers, strings.EqualFold) && implied(m.Query, other.Query, equal) && implied(m.Cookies, other.Cookies, equal)
}

// implied reports that a request which meets all of given meets all of wanted.
func implied(wanted, given map[string]ValuePattern, sameName func(a, b string) bool) bool {
	for name, pattern := range wanted {
		met := false
		for otherName, other := range given {
			met = met || sameName(name, otherName) && (pattern == AnyValue || pattern == other)
		}
		if !met {
			return false
		}
	}
	return true
}

// Key is equal for two matches with the same conditions, and empty for nil.
func (m *Match) Key() string {
	if m == nil {
		return ""
	}
	parts := slices.Compact(slices.Sorted(slices.Values(m.Methods)))
	for _, c := range m.Conditions() {
		parts = append(parts, fmt.Sprintf("%s=%q", c.Key, c.Pattern))
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// summary is as distinct as Key, but has a digest in place of the values, which may be secret.
func (m *Match) summary() string {
	parts := slices.Compact(slices.Sorted(slices.Values(m.Methods)))
	conditions := m.Conditions()
	for _, c := range conditions {
		parts = append(parts, c.Key.String())
	}
	if len(conditions) > 0 {
		digest := sha256.Sum256([]byte(m.Key()))
		parts = append(parts, hex.EncodeToString(digest[:6]))
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// Validate reports the first setting that cannot work.
func (m *Match) Validate() error {
	if m.Methods != nil && len(m.Methods) == 0 {
		return invalid("methods", "is empty, and so matches nothing: name a method, or leave it out")
	}
	if m.Specificity() == 0 {
		return invalid("match", "has no condition: set methods, headers, query or cookies, or remove the block")
	}
	for _, method := range m.Methods {
		if !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method) || method == "CONNECT" || method == "*" {
			return invalid("methods", `must hold methods in capitals, such as "GET", not %q`, method)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if concernsConnection(name) {
			return invalid("headers", "cannot match %q, which concerns one connection and is removed first", name)
		}
	}
	for _, c := range m.Conditions() {
		setting := map[KeyKind]string{HeaderKey: "headers", QueryKey: "query", CookieKey: "cookies"}[c.Key.Kind]
		if c.Key.Name == "" || c.Key.Kind != QueryKey && !httpguts.ValidHeaderFieldName(c.Key.Name) {
			return invalid(setting, "has %q, which no request can have as a name", c.Key.Name)
		}
		if _, err := c.Pattern.Regexp(); err != nil {
			return invalid(setting, "has a value for %q that is not a regular expression in RE2 syntax, with lookarounds and backreferences: %v", c.Key.Name, err)
		}
	}
	return nil
}

// concernsConnection reports a header that no handler sees.
func concernsConnection(name string) bool {
	switch strings.ToLower(name) {
	case "connection", "content-length", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade":
		return true
	}
	return false
}
