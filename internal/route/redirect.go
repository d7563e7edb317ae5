package route

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
)

// Redirect answers with a Location made from the template To.
type Redirect struct {
	To     string `setting:"to,required"`
	Status int    `setting:"status"`
	// KeepQuery appends the client's query to that of To, unless To names it already.
	KeepQuery bool  `setting:"keep_query"`
	When      *When `setting:"when"`
}

func newRedirect() *Redirect { return &Redirect{Status: http.StatusFound} }

// RedirectURL holds the templates for the parts of a URL, without the marks between them.
type RedirectURL struct {
	// Scheme and Host are empty for a redirect within the site.
	Scheme, Host, Path, Query, Fragment string
}

// redirectOrigin ends at any placeholder but those of the Host, so no path can add to the host's name.
var redirectOrigin = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*|\{scheme\})://((?:[^/?#{]|\{(?:host|authority|port)\})*)`)

// URL takes To apart.
func (r *Redirect) URL() RedirectURL {
	var u RedirectURL
	rest := r.To
	if origin := redirectOrigin.FindStringSubmatch(rest); origin != nil {
		u.Scheme, u.Host, rest = origin[1], origin[2], rest[len(origin[0]):]
	}
	rest, u.Fragment, _ = strings.Cut(rest, "#")
	u.Path, u.Query = splitTarget(rest)
	if r.KeepQuery && !ParseTemplate(u.Query).uses(VarQuery) {
		u.Query += "&{query}" // a redirect drops an "&" at either end
	}
	return u
}

// Validate implements [BlockSettings].
func (r *Redirect) Validate() error {
	u := r.URL()
	return cmp.Or(checkRedirectStatus(r.Status), checkURLText("to", r.To), u.checkOrigin(), checkPathTemplate("to", u.Path), r.When.Validate())
}

func checkRedirectStatus(status int) error {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return nil
	}
	return invalid("status", "must be 301, 302, 303, 307 or 308, not %d", status)
}

func (u RedirectURL) checkOrigin() error {
	first, _, _ := strings.Cut(u.Path, "/")
	switch {
	case u.Scheme == "" && (u.Path == "" || first != "" && first[0] != '{'):
		return invalid("to", `must be a URL such as "https://example.com{uri}", or a path such as "/new"`)
	case u.Scheme == "":
		return nil
	case first != "" && (u.Host == "" || strings.Contains(first, ".") || strings.TrimRight(u.Host, ".-:") != u.Host):
		return invalid("to", `has a placeholder in its host, where only {host} may stand, or {authority} or {port}, as a link could otherwise choose the site: put a "/" before it`)
	}
	return checkHostTemplate("to", u.Host)
}

// CheckCaptures implements [CaptureUser].
func (r *Redirect) CheckCaptures(available []string) error {
	available, err := r.When.captures(available)
	return cmp.Or(err, checkPlaceholders("to", r.To, available))
}
