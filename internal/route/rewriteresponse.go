package route

import "errors"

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
	return nil
}
