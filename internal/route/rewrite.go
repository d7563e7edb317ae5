package route

import (
	"cmp"
	"errors"
	"strings"
)

// Rewrite changes the target and the Host that upstreams get. All settings but
// StripPrefix are templates.
type Rewrite struct {
	StripPrefix string `setting:"strip_prefix"`
	AddPrefix   string `setting:"add_prefix"`
	// Path replaces the whole path. A query in it goes before the client's.
	Path string `setting:"path"`
	Host string `setting:"host"`
	When *When  `setting:"when"`
}

func newRewrite() *Rewrite { return &Rewrite{} }

// Stripped returns the segments of StripPrefix, which are literals and parameters.
func (r *Rewrite) Stripped() ([]Segment, error) {
	if r.StripPrefix == "" {
		return nil, nil
	}
	if r.StripPrefix[0] != '/' || strings.ContainsAny(r.StripPrefix, "*{}") {
		return nil, invalid("strip_prefix", `must be whole segments, such as "/api" or "/users/:id": use path for anything else`)
	}
	pattern, err := Path{Text: r.StripPrefix}.Parse()
	switch {
	case err != nil:
		return nil, invalid("strip_prefix", "is not valid: %v", err)
	case len(pattern.Segments) == 0:
		return nil, invalid("strip_prefix", "strips nothing: remove it")
	}
	return pattern.Segments, nil
}

// Validate implements [BlockSettings].
func (r *Rewrite) Validate() error {
	path, query, _ := strings.Cut(r.Path, "?")
	switch {
	case *r == Rewrite{When: r.When}:
		return errors.New("rewrite would change nothing: give it strip_prefix, add_prefix, path or host")
	case r.Path != "" && r.StripPrefix+r.AddPrefix != "":
		return invalid("path", "replaces the whole path, so strip_prefix and add_prefix would have no effect: remove them, or it")
	case r.Path != "" && path == "", strings.Contains(r.Path, "#"):
		return invalid("path", `must be a path with an optional query, such as "/search?q={id}"`)
	case ParseTemplate(query).uses(VarQuery):
		return invalid("path", "needs no {query}, because the client's query is always kept: remove it")
	case strings.ContainsAny(r.AddPrefix, "?#"):
		return invalid("add_prefix", "cannot hold a query or a fragment: use path to add a query")
	case r.AddPrefix == "/":
		return invalid("add_prefix", "adds nothing: remove it")
	}
	_, err := r.Stripped()
	if err == nil && r.Host != "" {
		err = checkHostTemplate("host", r.Host)
	}
	return cmp.Or(err, r.When.Validate(),
		checkURLText("add_prefix", r.AddPrefix), checkPathTemplate("add_prefix", r.AddPrefix),
		checkURLText("path", r.Path), checkPathTemplate("path", path),
	)
}

// CheckCaptures implements [CaptureUser].
func (r *Rewrite) CheckCaptures(available []string) error {
	available, err := r.When.captures(available)
	return cmp.Or(err,
		checkPlaceholders("add_prefix", r.AddPrefix, available),
		checkPlaceholders("path", r.Path, available),
		checkPlaceholders("host", r.Host, available),
	)
}
