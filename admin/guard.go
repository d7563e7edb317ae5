package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guard admits the holder of the token or, where there is none, local clients.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := *s.token.Load(); {
		case token == "" && !isLocal(r):
			writeError(w, http.StatusForbidden, "FORBIDDEN", "without a token, the admin API answers only local clients that call it localhost or a loopback address: set token in the admin block")
		case token != "" && !bears(r, token):
			w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
			writeError(w, http.StatusUnauthorized, "UNAUTHORIZED", `send the admin token as "Authorization: Bearer TOKEN"`)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so the time taken does not tell the token's.
	a, b := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// isLocal also checks the names, because a web page can make a local browser
// call loopback, or have its own name resolve there.
func isLocal(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host) && (origin == "" || origin == "http://"+r.Host)
}

func isLoopback(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
