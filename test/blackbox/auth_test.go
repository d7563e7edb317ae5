package blackbox

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// authPairs runs a block with each client protocol, and both versions upstream.
func authPairs(block string) harness.Pairs {
	return harness.Pairs{Upstreams: []wire.Protocol{wire.HTTP1, wire.H2C}, Location: block}
}

// assertIdentityIsNotForged sends each name in every spelling, in the head and in the trailer.
func assertIdentityIsNotForged(t *testing.T, p *harness.Pair, credentials string, names ...string) {
	t.Helper()
	request := wire.Message{Method: http.MethodPost, Body: "upload", Fields: wire.Fields{credentials, "Trailer: X-Sum"}, Trailers: wire.Fields{"X-Sum: 1"}}
	for _, name := range names {
		for _, spelling := range []string{name, strings.ToUpper(name), strings.ReplaceAll(name, "-", "_"), strings.ReplaceAll(name, "-", ".")} {
			request.Fields = append(request.Fields, spelling+": forged", "Trailer: "+spelling)
			request.Trailers = append(request.Trailers, spelling+": forged")
		}
	}
	got, _ := p.Exchange(request, ok(""))
	assert.NotContains(t, fmt.Sprint(got.Fields, got.Trailers), "forged")
	assert.Equal(t, "upload", got.Body)
	assert.Equal(t, "1", got.Trailers.Get("X-Sum"))
}

func TestBadAuthSettingsAreRefusedAtTheirLine(t *testing.T) {
	t.Parallel()
	const (
		hs256    = `algorithms = ["HS256"]`
		rs256    = `algorithms = ["RS256"]`
		secret   = `secret = "confidential-0123456789abcdefghij"`
		issuer   = `issuer = "https://id.test"`
		audience = `audience = "api"`
		client   = `client_id = "app"`
		anyone   = `allow_anyone = true`
		github   = `provider = "github"`
		service  = `url = "http://auth.test"`
	)
	// The first setting of each case is the one at fault.
	cases := []struct {
		block, want string
		settings    []string
	}{
		{"basic_auth", "set pass too", []string{`user = "a"`}},
		{"basic_auth", "colon", []string{`user = "a:b"`, `pass = "confidential"`}},
		{"basic_auth", "is a hash", []string{`pass = "{SHA}confidentialAAAAAAAAAAAAAAA="`, `user = "a"`}},
		{"basic_auth", "line 1 holds no complete", []string{`htpasswd = "a:$6$confidential.$x"`}},
		{"basic_auth", "line 3 holds no complete", []string{`htpasswd = "# users\n\na:confidential\n"`}},
		{"basic_auth", "cannot stand beside", []string{`htpasswd = "a:confidential"`, `user = "a"`}},
		{"basic_auth", "line break", []string{`realm = "a\nb"`, `user = "a"`, `pass = "confidential"`}},
		{"basic_auth", "steers the request", []string{`user_header = "Content_Length"`, `user = "a"`, `pass = "confidential"`}},
		{"jwt", "which is not one of", []string{`algorithms = ["none"]`, secret}},
		{"jwt", "is empty", []string{`algorithms = []`, secret}},
		{"jwt", "needs keys or jwks_url", []string{`algorithms = ["HS256", "RS256"]`, secret}},
		{"jwt", "cannot be used with public keys", []string{hs256, `jwks_url = "https://id.test"`, issuer, audience}},
		{"jwt", "at least 32 bytes", []string{`secret = "confidential"`, hs256}},
		{"jwt", "needs issuer and audience", []string{`jwks_url = "https://id.test"`, rs256, issuer}},
		{"jwt", "no user or password", []string{`jwks_url = "https://a:confidential@id.test"`, rs256, issuer, audience}},
		{"jwt", "no signing key", []string{`keys = "{\"keys\": [{\"kty\": \"oct\", \"k\": \"confidential\"}]}"`, rs256}},
		{"jwt", "at most", []string{`leeway = "1h"`, secret, hs256}},
		{"jwt", "no effect", []string{`jwks_refresh = "1h"`, secret, hs256}},
		{"jwt", "sets already", []string{`claim_headers = { "X-A" = "a", "x_a" = "b" }`, secret, hs256}},
		{"jwt", "ca ", []string{`tls { ca = "not PEM\n" }`, `jwks_url = "https://id.test"`, rs256, issuer, audience}},
		{"oauth2", "must say who may enter", []string{`allow_emails = []`, issuer, client}},
		{"oauth2", "without effect", []string{anyone, `allow_groups = ["a"]`, issuer, client}},
		{"oauth2", "whole addresses", []string{`allow_emails = ["*@a.test"]`, issuer, client}},
		{"oauth2", "needs domains", []string{`allow_domains = ["@a.test"]`, issuer, client}},
		{"oauth2", "needs domains", []string{`allow_domains = ["*"]`, issuer, client}},
		{"oauth2", "must be a URL", []string{`issuer = "id.test"`, client, anyone}},
		{"oauth2", "openid", []string{`scopes = ["email"]`, issuer, client, anyone}},
		{"oauth2", "plain path", []string{`callback_path = "/a/../b"`, issuer, client, anyone}},
		{"oauth2", "must be a path", []string{`after_sign_out = "//a.test"`, issuer, client, anyone}},
		{"oauth2", "no effect with GitHub", []string{issuer, github, client, anyone}},
		{"oauth2", "read:org", []string{`scopes = []`, `allow_groups = ["a"]`, `client_secret = "confidential"`, github, client}},
		{"forward_auth", "must be a URL", []string{`url = "auth:4180"`}},
		{"forward_auth", "port from 1", []string{`url = "http://auth:99999/"`}},
		{"forward_auth", "must be a path", []string{`signin = "/a\r\nb"`, service}},
		{"forward_auth", "steers the request", []string{`response_headers = ["Host"]`, service}},
		{"forward_auth", "longer than zero", []string{`timeout = "0s"`, service}},
		{"forward_auth", "no effect", []string{`tls {}`, service}},
	}
	s := harness.New(t)
	// A few at a time, as a load reports only its first mistakes.
	for batch := range slices.Chunk(cases, 10) {
		for i, c := range batch {
			s.WriteFile(fmt.Sprintf("case%d.hcl", i), fmt.Sprintf("host \"h%d.test\" {\nrespond {}\n%s {\n%s\n}\n}\n", i, c.block, strings.Join(c.settings, "\n")))
		}
		s.WriteConfig(fmt.Sprintf(`include = ["case[0-%d].hcl"]`, len(batch)-1))
		result := s.Exec("check", "-c", harness.ConfigFile)
		assert.Equal(t, 1, result.Code)
		for i, c := range batch {
			assert.Regexp(t, fmt.Sprintf(`case%d\.hcl:4\b.*%s`, i, regexp.QuoteMeta(c.want)), result.Stderr)
		}
		assert.NotContains(t, result.Stderr, "confidential")
	}
}
