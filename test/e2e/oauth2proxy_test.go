//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/login"
	"github.com/sluice/sluice/test/internal/wire"
)

// startOAuth2Proxy runs one with the flags of the manual.
func startOAuth2Proxy(t *testing.T, address, issuer string) (stop func()) {
	var output bytes.Buffer
	cmd := exec.Command("oauth2-proxy", "--http-address="+address,
		"--provider=oidc", "--oidc-issuer-url="+issuer, "--client-id="+login.ClientID, "--client-secret="+login.ClientSecret,
		"--code-challenge-method=S256", "--insecure-oidc-skip-nonce=false", "--cookie-secret="+strings.Repeat("k", 32), "--email-domain=corp.test",
		"--reverse-proxy", "--set-xauthrequest", "--whitelist-domain=*.test", "--upstream=static://202", "--skip-provider-button")
	cmd.Stdout, cmd.Stderr = &output, &output
	require.NoError(t, cmd.Start(), "make e2e installs it and puts it on PATH")
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("the output of oauth2-proxy:\n%s", &output)
		}
	})
	harness.Await(t, "oauth2-proxy listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return stop
}

func TestForwardAuthWorksWithOAuth2Proxy(t *testing.T) {
	provider := harness.NewEndpoint(t, wire.HTTP1)
	provider.Serve(t, login.Provider{Users: map[string]login.User{
		"staff": {Email: "staff@corp.test", Groups: []string{"dev", "ops"}},
		"guest": {Email: "guest@other.test"},
	}}.Handler(t, provider))
	service := harness.ReserveAddress(t)
	stop := startOAuth2Proxy(t, service, login.Issuer(provider))
	app := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["X-Auth-Request-Email"], r.Header["X-Auth-Request-Groups"])
	}))
	host := func(name, path string, lines ...string) string {
		return harness.Host(name,
			harness.Location("/oauth2", harness.Block(fmt.Sprintf("upstream %q", service))),
			harness.Location("/", app.HCL(), harness.Block("forward_auth", append(lines,
				harness.Set("url", "http://"+service+path), `response_headers = ["X-Auth-Request-Email", "X-Auth-Request-Groups"]`)...)),
		)
	}
	s := harness.Start(t,
		host("signin.test", "/oauth2/auth", `signin = "/oauth2/start"`),
		host("redirecting.test", "/"),
		host("admins.test", "/oauth2/auth?allowed_groups=admins", `signin = "/oauth2/start"`),
		host("api.test", "/oauth2/auth"),
	)

	staff, forged := login.NewBrowser(t, s, "staff"), "X-Auth-Request-Email: forged"
	for _, address := range []string{"https://signin.test/a?b=c&d=e", "https://redirecting.test/a?b=c&d=e"} {
		page := staff.Open(address, forged)
		assert.Equal(t, address, page.URL.String())
		assert.Equal(t, "[staff@corp.test] [dev,ops]", page.Body)
		assert.Equal(t, http.StatusForbidden, login.NewBrowser(t, s, "guest").Open(address).Status)
	}
	assert.Equal(t, http.StatusForbidden, staff.Open("https://admins.test/").Status)
	assert.Equal(t, http.StatusUnauthorized, s.Get("api.test/", forged).Status)

	stop()
	assert.Equal(t, http.StatusServiceUnavailable, staff.Step("https://signin.test/").Status)
}
