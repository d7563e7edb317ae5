package route

import (
	"cmp"
	"math"
	"net/http"
)

// HTTPSRedirect sends a client that did not use HTTPS to the same URL with it.
type HTTPSRedirect struct {
	Status int `setting:"status"`
	// DropFinalSlash removes one "/" from the end of the whole target.
	DropFinalSlash bool `setting:"drop_final_slash"`
	// Port is that of the new URL. Zero stands for 443.
	Port int `setting:"port"`
}

func newHTTPSRedirect() *HTTPSRedirect { return &HTTPSRedirect{Status: http.StatusPermanentRedirect} }

// Validate implements [BlockSettings].
func (r *HTTPSRedirect) Validate() error {
	return cmp.Or(checkRedirectStatus(r.Status), checkRange("port", cmp.Or(r.Port, 1), 1, math.MaxUint16))
}
