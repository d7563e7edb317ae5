package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReadTokenOnlyReads(t *testing.T) {
	f := newFixture(t)
	f.SetTokens("full", "read")
	for _, e := range f.endpoints() {
		line := e.method + " " + strings.Replace(e.path, "{host}", "a.test", 1) + "?unknown" // which is refused once the guard is passed
		assertReply(t, f.do(line, ""), 401)
		assertReply(t, f.do(line, "", "Authorization: Bearer "), 401)
		assertReply(t, f.do(line, "", "Authorization: Bearer full"), 400)
		if e.method == http.MethodGet {
			assertReply(t, f.do(line, "", "Authorization: Bearer read"), 400)
		} else {
			assertReply(t, f.do(line, "", "Authorization: Bearer read"), 403, "only read")
		}
	}
	assertReply(t, f.do("GET /metrics", "", "Authorization: Bearer read"), 200)
	f.SetTokens("full", "")
	assertReply(t, f.do("GET /metrics", "", "Authorization: Bearer "), 401)
}

func TestWithoutATokenOnlyLocalClientsAreServed(t *testing.T) {
	f := newFixture(t)
	for _, field := range []string{"Origin: https://elsewhere.test", "Origin: null", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: http", "Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1", "Via: 1.1 front"} {
		assertReply(t, f.put("a.test", site("a"), field), 403)
	}
	for url, peer := range map[string]string{"http://elsewhere.test/metrics": "127.0.0.1:1", "http://localhost/metrics": "192.0.2.1:1"} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		r.RemoteAddr = peer
		assertReply(t, f.serve(r), 403)
	}
	assertReply(t, f.put("a.test", site("a"), "Origin: http://localhost"), 201)
}

// A browser sends no Origin for an image, a script or a frame.
func TestWithoutATokenAnotherPageMayOnlyLinkToTheAPI(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		site, destination string
		status            int
	}{
		{"cross-site", "script", 403},
		{"cross-site", "iframe", 403},
		{"same-site", "empty", 403}, // a page on another port
		{"cross-site", "document", 200},
		{"same-origin", "empty", 200},
		{"none", "document", 200},
	} {
		assert.Equal(t, c.status, f.do("GET /api/v1/status", "", "Sec-Fetch-Site: "+c.site, "Sec-Fetch-Dest: "+c.destination).Code, c)
	}
}

func TestWhatIsNotThereSaysWhy(t *testing.T) {
	f := newFixture(t)
	wrong := f.do("POST /api/v1/routes/a.test", "")
	assertReply(t, wrong, 405, "METHOD_NOT_ALLOWED")
	assert.Equal(t, "DELETE, GET, HEAD, PUT", wrong.Header().Get("Allow"))
	assertReply(t, f.do("POST /healthz", ""), 405)
	assertReply(t, f.do("GET /api/v1/nothing", ""), 404)
	for _, query := range []string{"stats?window=soon", "stats?window=-1s", "stats/stream?window=2h", "explain", "explain?url=a&header=b", "routes/a?format=xml"} {
		assertReply(t, f.do("GET /api/v1/"+query, ""), 400, "BAD_REQUEST")
	}
}
