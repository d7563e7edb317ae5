package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A browser's session has two halves, and neither opens anything alone. The
// cookie, which no script can read, is an expiry and a random number. The proof,
// which only the console's origin can read, is the cookie signed with the token.
// So a forged request lacks the proof, and so does a server on another port of the
// same name, to which browsers send the cookie too. Nothing is stored: a session
// holds on every replica that has the token, and ends with that token.
const (
	sessionPath     = "/api/v1/session"
	proofField      = "Sluice-Proof"
	sessionLifetime = 12 * time.Hour
)

// session tells a caller what it may do.
type session struct {
	CanWrite bool `json:"canWrite"`
	// Proof is set only in the answer to a login.
	Proof string `json:"proof,omitempty"`
}

// sessionEndpoints are not behind the guard, as a reader may use them too.
func (s *Server) sessionEndpoints() []endpoint {
	return []endpoint{
		{http.MethodPost, sessionPath, nil, s.logIn},
		{http.MethodDelete, sessionPath, nil, logOut},
	}
}

func (s *Server) session(w http.ResponseWriter, r *http.Request) error {
	_, readOnly := s.tokens.Load().heldBy(r)
	return writeJSON(w, http.StatusOK, session{CanWrite: !readOnly})
}

// logIn takes the token itself, so that a session cannot renew itself. No other
// site can make a browser send an Authorization field, or a DELETE.
func (s *Server) logIn(w http.ResponseWriter, r *http.Request) error {
	tokens, given := s.tokens.Load(), bearer(r)
	canWrite := matches(given, tokens.full)
	if !canWrite && !matches(given, tokens.read) {
		return refuse(unauthorized, "this is neither the token nor the read_token of the admin block")
	}
	value := strconv.FormatInt(time.Now().Add(sessionLifetime).Unix(), 10) + "." + rand.Text()
	setSessionCookie(w, r, value, int(sessionLifetime.Seconds()))
	s.options.Log.Info("console login", "canWrite", canWrite, "client", r.RemoteAddr)
	return writeJSON(w, http.StatusOK, session{CanWrite: canWrite, Proof: sign(value, given)})
}

func logOut(w http.ResponseWriter, r *http.Request) error {
	setSessionCookie(w, r, "", -1)
	return writeJSON(w, http.StatusOK, session{})
}

func setSessionCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, MaxAge: maxAge, Path: "/api/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// TLS ends at a proxy in front of this listener, and the browser's Origin tells of it.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// cookieName has the port, so that the consoles behind two forwarded ports keep a session each.
func cookieName(r *http.Request) string {
	return "sluice_session" + (&url.URL{Host: r.Host}).Port()
}

func sign(cookie, token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("sluice console session " + cookie))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// hasSession reports whether a request has both halves of a current session that began with the token.
func hasSession(r *http.Request, token string) bool {
	// There may be several, as a server on another port can set one of the same name.
	return token != "" && slices.ContainsFunc(r.CookiesNamed(cookieName(r)), func(cookie *http.Cookie) bool {
		text, _, _ := strings.Cut(cookie.Value, ".")
		expiry, err := strconv.ParseInt(text, 10, 64)
		return err == nil && time.Now().Unix() < expiry && matches(r.Header.Get(proofField), sign(cookie.Value, token))
	})
}
