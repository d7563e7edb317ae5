package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/replica"
)

type tokens struct{ full, read string }

// heldBy says which token a request has, itself or through a session. At most one is true.
func (t *tokens) heldBy(r *http.Request) (full, read bool) {
	holds := func(token string) bool { return matches(bearer(r), token) || hasSession(r, token) }
	full = holds(t.full)
	return full, !full && holds(t.read)
}

// guard admits the holder of a token or, where there is none, local clients.
func (s *Server) guard(next http.Handler) http.Handler {
	return handle(func(w http.ResponseWriter, r *http.Request) error {
		err := s.admit(r)
		if err == nil {
			next.ServeHTTP(w, r)
		}
		return err
	})
}

func (s *Server) admit(r *http.Request) error {
	tokens := s.tokens.Load()
	full, read := tokens.heldBy(r)
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case full:
	case read:
		if !reads {
			return refuse(forbidden, "this token may only read: send the admin token")
		}
	case reads && (r.URL.EscapedPath() == replica.AskPath || r.URL.EscapedPath() == replica.TrafficPath) && s.options.Roster.Admits(bearer(r)):
	case tokens.full != "":
		return refuse(unauthorized, `send the admin token as "Authorization: Bearer TOKEN"`)
	case !isLocal(r):
		return refuse(forbidden, "without a token, the admin API answers only local clients that call it localhost or a loopback address, and not through a proxy: set token in the admin block")
	}
	return nil
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func matches(given, token string) bool {
	// Digests have one length, so the time taken does not tell the token's.
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return token != "" && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// isLocal also checks the names, because a web page can make a local browser
// call loopback, or have its own name resolve there. And a proxy on this
// machine, such as Sluice itself, makes any client look local.
func isLocal(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	origin := r.Header.Get("Origin")
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host) && (origin == "" || origin == "http://"+r.Host) && !isEmbedded(r)
}

// isEmbedded reports whether a page of another origin loads the answer into itself, as
// an image, a script or a frame. Browsers send no Origin for those.
func isEmbedded(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "none" && site != "same-origin" && r.Header.Get("Sec-Fetch-Dest") != "document"
}

func isLoopback(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
