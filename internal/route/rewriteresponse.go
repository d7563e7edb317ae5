package route

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// RewriteResponse changes the URLs and cookies in which an upstream names itself.
type RewriteResponse struct {
	// Location replaces a prefix of the URL in Location and Refresh.
	Location *Replacement `setting:"location"`
	// CookieDomain replaces a cookie's whole Domain.
	CookieDomain *Replacement `setting:"cookie_domain"`
	// CookiePath replaces a prefix of a cookie's Path. Its To may end in attributes.
	CookiePath *Replacement `setting:"cookie_path"`
}

// Replacement holds two templates. A From that starts with "^" is a regular
// expression instead, and To then replaces the whole of a value that matches.
type Replacement struct {
	From string `setting:"from,required"`
	To   string `setting:"to,required"`
}

func newRewriteResponse() *RewriteResponse { return &RewriteResponse{} }

// Validate implements [BlockSettings].
func (r *RewriteResponse) Validate() error {
	if *r == (RewriteResponse{}) {
		return errors.New("rewrite_response would change nothing: give it a location, cookie_domain or cookie_path block")
	}
	for _, replacement := range r.replacements() {
		if err := replacement.Validate(); err != nil {
			return err
		}
	}
	switch {
	case r.CookieDomain != nil && strings.Contains(r.CookieDomain.To, ";"):
		return invalid("cookie_domain", `cannot have ";" in to: add attributes with cookie_path`)
	case r.Location != nil:
		return r.Location.checkSite()
	}
	return nil
}

// CheckCaptures implements [CaptureUser].
func (r *RewriteResponse) CheckCaptures(available []string) error {
	for _, replacement := range r.replacements() {
		groups, err := replacement.groups()
		if !replacement.IsRegexp() {
			err = checkPlaceholders("from", replacement.From, available)
		}
		if len(groups) == 0 {
			groups = available
		}
		if err := cmp.Or(err, checkPlaceholders("to", replacement.To, groups)); err != nil {
			return err
		}
	}
	return nil
}

func (r *RewriteResponse) replacements() []*Replacement {
	return slices.DeleteFunc([]*Replacement{r.Location, r.CookieDomain, r.CookiePath}, func(r *Replacement) bool { return r == nil })
}

func (r *RewriteResponse) templates() (templates []string) {
	for _, replacement := range r.replacements() {
		if templates = append(templates, replacement.To); !replacement.IsRegexp() {
			templates = append(templates, replacement.From)
		}
	}
	return templates
}

// IsRegexp reports whether From is a regular expression.
func (r *Replacement) IsRegexp() bool { return strings.HasPrefix(r.From, "^") }

func (r *Replacement) groups() ([]string, error) {
	if !r.IsRegexp() {
		return nil, nil
	}
	return groupsOf("from", r.From)
}

// Validate reports the first setting that cannot work.
func (r *Replacement) Validate() error {
	switch {
	case r.From == "":
		return invalid("from", `is empty: give the text to replace, or a regular expression that starts with "^"`)
	case r.To == "":
		return invalid("to", `is empty: give the new text, such as "/"`)
	case ParseTemplate(r.To).uses(VarQuery, VarArgs, VarURI):
		return invalid("to", "cannot use {query}, {args} or {uri}: use {path}, {query:NAME} or {escaped_uri}")
	}
	_, err := r.groups()
	return cmp.Or(err, checkFieldValue("to", r.To), checkPlaceholderCount("from", r.From), checkPlaceholderCount("to", r.To))
}

// checkSite keeps what a link can choose out of the scheme and the host of a new URL.
func (r *Replacement) checkSite() error {
	groups, err := r.groups()
	var before strings.Builder
	for _, part := range ParseTemplate(r.To) {
		switch {
		case part.Variable == VarText:
			before.WriteString(part.Text)
		case slices.Contains([]Variable{VarScheme, VarHost, VarAuthority, VarPort}, part.Variable),
			part.Variable == VarCapture && slices.Contains(groups, part.Text):
			before.WriteString("x")
		case !strings.Contains(strings.Replace(before.String(), "//", "", 1), "/"):
			return invalid("location", `has {%s} before the path of to, where a link could choose the site: put a "/" before it`, part.Text)
		}
	}
	return err
}
