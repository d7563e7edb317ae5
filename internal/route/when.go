package route

import "cmp"

// When lets a block act only on some requests. The others pass on.
type When struct {
	// Value is a template, in which the path and its parts are decoded.
	Value string `setting:"value,required"`
	// Matches is a regular expression, which may match any part of Value.
	Matches string `setting:"matches,required"`
	// Unless makes the block act where Value does not match.
	Unless bool `setting:"unless"`
}

// Validate reports the first setting that cannot work. A nil When has none.
func (w *When) Validate() error {
	switch {
	case w == nil:
		return nil
	case w.Value == "":
		return invalid("value", `is empty: give a template, such as "{header:User-Agent}"`)
	}
	_, err := groupsOf("matches", w.Matches)
	return cmp.Or(err, checkPlaceholderCount("value", w.Value))
}

// captures checks Value against a location's captures, and returns those that the block itself has.
func (w *When) captures(available []string) ([]string, error) {
	if w == nil {
		return available, nil
	}
	groups, err := groupsOf("matches", w.Matches)
	if w.Unless || len(groups) == 0 {
		groups = available
	}
	return groups, cmp.Or(err, checkPlaceholders("value", w.Value, available))
}

// value returns the template that is tested, if there is one.
func (w *When) value() string {
	if w == nil {
		return ""
	}
	return w.Value
}

// groupsOf returns the captures of the expression in a setting.
func groupsOf(setting, expression string) ([]string, error) {
	compiled, err := CompileRegexp(expression)
	if err != nil {
		return nil, invalid(setting, "is not a valid regular expression: %v", err)
	}
	return compiled.Groups(), nil
}

// AlwaysAnswers reports whether a block passes on no request, and so stands in for upstreams.
func AlwaysAnswers(settings BlockSettings) bool {
	switch s := settings.(type) {
	case *Redirect:
		return s.When == nil
	case *Respond:
		return s.When == nil
	}
	return false
}
