package blackbox

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func basicCredentials(pair string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}

func TestBasicAuthAdmitsOnlyItsUser(t *testing.T) {
	t.Parallel()
	block := harness.Block("basic_auth", `user = "ops"`, `pass = "pä:ss"`, `realm = "the \"lab\""`, `user_header = "Remote-User"`)
	authPairs(block).Run(t, func(t *testing.T, p *harness.Pair) {
		right := basicCredentials("ops:pä:ss")
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{strings.Replace(right, "Basic ", "bASIC  ", 1)}}, ok(""))
		assert.Equal(t, "ops", got.Fields.Get("Remote-User"))
		assert.False(t, got.Fields.Has("Authorization"))

		for _, wrong := range []string{
			"Accept: */*", "Authorization: Basic", right + "!", strings.Replace(right, "Basic", "Bearer", 1), "Proxy-" + right,
			basicCredentials("ops"), basicCredentials("ops:"), basicCredentials("ops:pä:ss "), basicCredentials("OPS:pä:ss"), basicCredentials(":pä:ss"),
		} {
			reply := p.Client.Get("/", wrong)
			assertOwnReply(t, http.StatusUnauthorized, reply)
			assert.Equal(t, `Basic realm="the \"lab\"", charset="UTF-8"`, reply.Fields.Get("WWW-Authenticate"))
		}
		assertIdentityIsNotForged(t, p, right, "Remote-User")
		assertOwnReply(t, http.StatusBadRequest, p.Client.Get("/", right, basicCredentials("root:")))
	})
}

func TestBasicAuthFollowsItsFile(t *testing.T) {
	t.Parallel()
	entry := func(user, password string) string {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		require.NoError(t, err)
		return user + ":" + string(hash) + "\r\n"
	}
	upstream := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("X-Forwarded-User")+" "+r.Header.Get("Authorization"))
	}))
	s := harness.New(t)
	s.WriteFile("users", "\ufeff"+entry("one", "first")+entry("two", "second"))
	s.Start(harness.Site("app.test", upstream.HCL(), harness.Block("basic_auth", `htpasswd = "users"`, "keep_authorization = true")))

	assert.Equal(t, "one Basic b25lOmZpcnN0", s.Get("app.test/", basicCredentials("one:first")).Fields.Get("Seen"))
	assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", basicCredentials("two:first")).Status)

	s.WriteFile("users", entry("one", "changed"))
	harness.Await(t, "the new password works", func() bool { return s.Get("app.test/", basicCredentials("one:changed")).Status == http.StatusOK })
	assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", basicCredentials("one:first")).Status)
	assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", basicCredentials("two:second")).Status)
}

func TestBasicAuthRepliesAreNotCached(t *testing.T) {
	t.Parallel()
	block := harness.Block("basic_auth", `user = "ops"`, `pass = "pass"`) + "\ncache {}"
	harness.Pairs{Clients: []wire.Protocol{wire.HTTP1}, Upstreams: []wire.Protocol{wire.HTTP1}, Location: block}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, body := range []string{"first", "second"} {
			_, reply := p.Exchange(wire.Message{Fields: wire.Fields{basicCredentials("ops:pass")}},
				wire.Message{Status: http.StatusOK, Fields: wire.Fields{"Cache-Control: max-age=60"}, Body: body})
			assert.Equal(t, body, reply.Body)
		}
	})
}
