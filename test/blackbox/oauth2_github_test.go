package blackbox

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/login"
	"github.com/sluice/sluice/test/internal/wire"
)

// gitHubEnterprise scripts the web flow and the REST API for one user, whose teams fill more than a page.
func gitHubEnterprise(t *testing.T) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /login/oauth/authorize", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "user:email read:org", r.FormValue("scope"))
		back := url.Values{"code": {r.FormValue("code_challenge")}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	mux.HandleFunc("POST /login/oauth/access_token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
		if r.FormValue("client_secret") != "secret" || r.FormValue("code") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			fmt.Fprint(w, "error=incorrect_client_credentials") // with status 200
			return
		}
		fmt.Fprint(w, "access_token=token&token_type=bearer")
	})
	const filler = `{"slug": "filler", "organization": {"login": "Corp"}}`
	for path, pages := range map[string][]string{
		"/user":        {`{"login": "Staff", "email": "profile@claimed.test"}`},
		"/user/emails": {`[{"email": "staff@claimed.test"}, {"email": "staff@corp.test", "verified": true}, {"email": "staff@home.test", "verified": true, "primary": true}]`},
		"/user/orgs":   {`[{"login": "Corp"}]`},
		"/user/teams":  {"[" + strings.Repeat(filler+",", 99) + filler + "]", `[{"slug": "ops", "organization": {"login": "Corp"}}]`},
	} {
		mux.HandleFunc("GET /api/v3"+path, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
			if r.FormValue("page") == "2" {
				fmt.Fprint(w, pages[1])
			} else {
				fmt.Fprint(w, pages[0])
			}
		})
	}
	return mux
}

func TestOAuth2SignsInAtGitHub(t *testing.T) {
	t.Parallel()
	gitHub, upstream := harness.Serve(t, wire.HTTP1, gitHubEnterprise(t)), oauth2Upstream(t)
	site := func(name, secret, list string) string {
		return harness.Site(name, upstream, harness.Block("oauth2", `provider = "github"`, harness.Set("github_url", "http://"+gitHub.Address+"/"),
			`client_id = "app"`, harness.Set("client_secret", secret), list))
	}
	s := harness.Start(t,
		site("org.test", "secret", `allow_groups = ["corp"]`),
		site("team.test", "secret", `allow_groups = ["Corp/Ops"]`),
		site("domain.test", "secret", `allow_domains = ["corp.test"]`),
		site("bare-team.test", "secret", `allow_groups = ["ops"]`),
		site("unverified.test", "secret", `allow_domains = ["claimed.test"]`),
		site("wrong-secret.test", "wrong", oauth2Anyone),
	)
	for _, scheme := range []string{"http://", "https://"} {
		b := login.NewBrowser(t, s, "")
		assert.Regexp(t, `^Staff\|staff@home.test\|corp,.*,corp/ops\|\|$`, b.Open(scheme+"org.test").Body)
		assert.Equal(t, http.StatusOK, b.Open(scheme+"team.test").Status)
		assert.Contains(t, b.Open(scheme+"domain.test").Body, "|staff@corp.test|")
		assert.Equal(t, http.StatusForbidden, b.Open(scheme+"bare-team.test").Status)
		assert.Equal(t, http.StatusForbidden, b.Open(scheme+"unverified.test").Status)
		assert.Equal(t, http.StatusBadGateway, b.Open(scheme+"wrong-secret.test").Status)
	}
	s.AwaitLog("sign-in failed", "incorrect_client_credentials")
}
