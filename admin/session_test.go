package admin

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// login holds the two halves of a session, as fields of a request.
type login struct{ cookie, proof string }

func (f *fixture) loginWith(token string) login {
	w := f.do("POST "+sessionPath, "", "Authorization: Bearer "+token)
	require.Equal(f.t, http.StatusOK, w.Code)
	var answer session
	require.NoError(f.t, json.Unmarshal(w.Body.Bytes(), &answer))
	cookie, _, _ := strings.Cut(w.Header().Get("Set-Cookie"), ";")
	return login{"Cookie: " + cookie, proofField + ": " + answer.Proof}
}

func withTokens(t *testing.T) *fixture {
	f := newFixture(t)
	f.SetTokens("full", "read")
	return f
}

func TestLoginSetsAGuardedCookie(t *testing.T) {
	f := withTokens(t)
	for origin, secure := range map[string]bool{"http://localhost": false, "https://localhost": true} {
		w := f.do("POST "+sessionPath, "", "Authorization: Bearer full", "Origin: "+origin)
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		require.NoError(t, err)
		assert.Regexp(t, `^\d+\.[A-Z2-7]{26}$`, cookie.Value)
		cookie.Value, cookie.Raw = "", ""
		assert.Equal(t, &http.Cookie{Name: "sluice_session", Path: "/api/", MaxAge: 12 * 3600, HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure}, cookie)
	}
	assert.Contains(t, f.do("DELETE "+sessionPath, "").Header().Get("Set-Cookie"), "Max-Age=0")
}

func TestOnlyATokenLogsIn(t *testing.T) {
	f := withTokens(t)
	l := f.loginWith("full")
	for _, fields := range [][]string{nil, {"Authorization: Bearer "}, {"Authorization: Bearer ful"}, {l.cookie, l.proof}} {
		w := f.do("POST "+sessionPath, "", fields...)
		assertReply(t, w, 401)
		assert.Empty(t, w.Header().Get("Set-Cookie"))
	}
	f.SetTokens("", "")
	assertReply(t, f.do("POST "+sessionPath, "", "Authorization: Bearer "), 401)
}

func TestASessionHasTheRightsOfItsTokenOnAnyReplica(t *testing.T) {
	f, other := withTokens(t), withTokens(t)
	full, read := f.loginWith("full"), f.loginWith("read")
	assertReply(t, other.do("GET "+sessionPath, "", full.cookie, full.proof), 200, `"canWrite":true`)
	assertReply(t, other.put("a.test", site("a"), full.cookie, full.proof), 201)
	assertReply(t, other.do("GET "+sessionPath, "", read.cookie, read.proof), 200, `"canWrite":false`)
	assertReply(t, other.put("a.test", site("b"), read.cookie, read.proof), 403, "only read")
}

// A request that another site forges has at most the cookie.
func TestHalfASessionOpensNothing(t *testing.T) {
	f := withTokens(t)
	l, another := f.loginWith("full"), f.loginWith("full")
	prolonged := strings.Replace(l.cookie, "=", "=9", 1)
	for _, e := range f.endpoints() {
		for _, fields := range [][]string{{l.cookie}, {l.proof}, {l.cookie, another.proof}, {prolonged, l.proof}} {
			assertReply(t, f.do(e.method+" "+e.path, "", fields...), 401)
		}
	}
	preflight := f.do("OPTIONS /api/v1/apply", "", "Origin: https://elsewhere.test", "Access-Control-Request-Method: POST")
	assert.Empty(t, preflight.Header().Get("Access-Control-Allow-Origin"))
}

// A server on another port can set a cookie of the same name, and with a longer path it comes first.
func TestAStrayCookieDoesNotHideTheSession(t *testing.T) {
	f := withTokens(t)
	l := f.loginWith("full")
	both := strings.Replace(l.cookie, "Cookie: ", "Cookie: sluice_session=stray; ", 1)
	assertReply(t, f.do("GET "+sessionPath, "", both, l.proof), 200)
}

func TestASessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withTokens(t)
		full, read := f.loginWith("full"), f.loginWith("read")
		status := func(l login) int { return f.do("GET "+sessionPath, "", l.cookie, l.proof).Code }

		f.SetTokens("full", "")
		assert.Equal(t, 401, status(read), "with its token")
		signedWithNothing := proofField + ": " + sign(strings.TrimPrefix(read.cookie, "Cookie: sluice_session="), "")
		assert.Equal(t, 401, status(login{read.cookie, signedWithNothing}))

		time.Sleep(sessionLifetime - time.Second)
		assert.Equal(t, 200, status(full))
		time.Sleep(time.Second)
		assert.Equal(t, 401, status(full), "with its time")
	})
}

func TestWithoutATokenTheConsoleIsForLocalClients(t *testing.T) {
	f := newFixture(t)
	assertReply(t, f.do("GET "+sessionPath, ""), 200, `"canWrite":true`)
	assertReply(t, f.do("GET "+sessionPath, "", "X-Forwarded-For: 192.0.2.1"), 403, "set token")
}

func TestTheConsolesFilesNeedNoToken(t *testing.T) {
	f := withTokens(t)
	page := f.do("GET /", "")
	assertReply(t, page, 200, "<title>Sluice</title>")
	policy := page.Header().Get("Content-Security-Policy")
	for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		assert.Contains(t, policy, directive)
	}
	assert.NotContains(t, policy, "unsafe")

	script := f.do("GET /static/main.js", "")
	assert.Equal(t, "text/javascript; charset=utf-8", script.Header().Get("Content-Type"))
	assertReply(t, f.do("GET /static/main.js", "", "If-None-Match: "+script.Header().Get("ETag")), 304)
	assertReply(t, f.do("GET /", "", "If-None-Match: "+script.Header().Get("ETag")), 200)
	for _, path := range []string{"/static/", "/static/lib", "/static/nothing.js", "/static/%2e%2e/console.go"} {
		assertReply(t, f.do("GET "+path, ""), 404)
	}
	assertReply(t, f.do("POST /", ""), 401)
}
