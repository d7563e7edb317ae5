package route

import (
	"cmp"
	"net/http"
)

// Respond answers requests itself, in place of upstreams.
type Respond struct {
	Status      int    `setting:"status"`
	Body        string `setting:"body"`
	ContentType string `setting:"content_type"`
	When        *When  `setting:"when"`
}

func newRespond() *Respond {
	return &Respond{Status: http.StatusOK, ContentType: "text/plain; charset=utf-8"}
}

// Validate implements [BlockSettings].
func (r *Respond) Validate() error {
	switch r.Status {
	case http.StatusNoContent, http.StatusResetContent, http.StatusNotModified:
		if r.Body != "" {
			return invalid("body", "cannot be sent with status %d: remove it, or choose another status", r.Status)
		}
	}
	return cmp.Or(checkRange("status", r.Status, 200, 599), checkFieldValue("content_type", r.ContentType), r.When.Validate())
}

// CheckCaptures implements [CaptureUser].
func (r *Respond) CheckCaptures(available []string) error {
	_, err := r.When.captures(available)
	return err
}
