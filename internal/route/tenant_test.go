package route

import (
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Nothing here connects anywhere.

func TestTenantAddressesAreJudgedByWhereTheyLead(t *testing.T) {
	for kind, addresses := range map[string]string{
		"unspecified": "0.0.0.0 0.1.2.3 :: ::%lo ::ffff:0.0.0.0 64:ff9b::",
		"loopback":    "127.0.0.1 127.255.0.9 ::1 ::1%lo ::ffff:127.0.0.1 ::ffff:127.0.0.1%lo ::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::7f00:1 2002:7f00:1::5",
		"link-local":  "169.254.169.254 169.254.0.1 fe80::1 fe80::1%eth0 febf::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 224.0.0.1 ff02::1",
		"metadata":    "fd00:ec2::254 fd00:0ec2:0::0254%eth0 fd20:ce::254 168.63.129.16 ::ffff:100.100.100.200 64:ff9b::c000:c0 fd00:c1::a9fe:a9fe",
		"":            "10.0.0.1 100.100.100.201 192.0.2.1 169.253.0.1 128.0.0.1 fd00::1 2001:db8::7f00:1 ::ffff:10.0.0.1 64:ff9b::c000:201",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := CheckTenantAddress(netip.MustParseAddr(address)); kind == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, kind, address)
			}
		}
	}
	assert.Error(t, CheckTenantAddress(netip.Addr{}))
}

func tenantBlock[S BlockSettings](settings S, change func(S)) *Location {
	change(settings)
	return &Location{Blocks: []Block{{Name: "block", Settings: settings}}}
}

func TestTenantBlocksNameNoForbiddenAddress(t *testing.T) {
	for setting, with := range map[string]func(url string) *Location{
		"url": func(u string) *Location {
			return tenantBlock(newForwardAuth(), func(s *ForwardAuth) { s.URL = u + "/a?b" })
		},
		"upstream":       func(u string) *Location { return tenantBlock(newMirror(), func(s *Mirror) { s.Upstream = u }) },
		"jwks_url":       func(u string) *Location { return tenantBlock(newJWT(), func(s *JWT) { s.JWKSURL = u + "/keys" }) },
		"issuer":         func(u string) *Location { return tenantBlock(newOAuth2(), func(s *OAuth2) { s.Issuer = u }) },
		"github_url":     func(u string) *Location { return tenantBlock(newOAuth2(), func(s *OAuth2) { s.GitHubURL = u }) },
		"github_api_url": func(u string) *Location { return tenantBlock(newOAuth2(), func(s *OAuth2) { s.GitHubAPIURL = u }) },
	} {
		for url := range strings.FieldsSeq("http://127.0.0.1 HTTPS://[::1]:8 http://169.254.0.1 http://[::ffff:7f00:1] http://LocalHost.:1 http://a.localhost") {
			assert.ErrorContains(t, CheckTenant(with(url), nil), "block: "+setting+" is refused", url)
		}
		for url := range strings.FieldsSeq("http://10.0.0.1 https://auth.shop.svc:8 http://notlocalhost") {
			assert.NoError(t, CheckTenant(with(url), nil))
		}
	}
	for upstream := range strings.FieldsSeq("127.0.0.1:1 localhost:1 :1 [::1]:1 h2c://0.0.0.0 unix:/run/a.sock unix://run/a.sock") {
		assert.Error(t, CheckTenant(tenantBlock(newMirror(), func(s *Mirror) { s.Upstream = upstream }), nil), upstream)
	}
}

func TestTenantPlaceholdersHideNoAddressAndNoCost(t *testing.T) {
	check := func(change func(*ForwardAuth)) error { return CheckTenant(tenantBlock(newForwardAuth(), change), nil) }
	for target := range strings.FieldsSeq("{uri} :80{path} /{header:A} ?a={host}") {
		assert.ErrorContains(t, check(func(s *ForwardAuth) { s.URL = "http://127.0.0.1" + target }), "url is refused", target)
		assert.NoError(t, check(func(s *ForwardAuth) { s.URL = "http://10.0.0.1" + target }), target)
	}
	many := strings.Repeat("{path}", 9)
	for _, change := range []func(*ForwardAuth){
		func(s *ForwardAuth) { s.URL = "http://a/" + many },
		func(s *ForwardAuth) { s.Signin = many },
		func(s *ForwardAuth) { s.Headers = map[string]string{"A": many} },
		func(s *ForwardAuth) { s.Cache = &AuthCache{Key: many} },
	} {
		assert.ErrorContains(t, check(change), "at most 8 times")
	}
	slow := Htpasswd("u:$5$rounds=200001$a$" + strings.Repeat("a", 43))
	assert.ErrorContains(t, CheckTenant(tenantBlock(newBasicAuth(), func(s *BasicAuth) { s.Htpasswd = slow }), nil), "at most 200000")
}

func TestTenantLimitsAdmitTheirBoundAndNoMore(t *testing.T) {
	block := func(l *Location) error { return CheckTenant(l, nil) }
	for message, check := range map[string]func(over int) error{
		"max_in_flight must be at most 8192": func(over int) error { return CheckTenant(&Location{}, &Backend{MaxInFlight: 8192 + over}) },
		"interval must be at least 1s": func(over int) error {
			return CheckTenant(&Location{}, &Backend{HealthCheck: &HealthCheck{Interval: time.Second - time.Duration(over)}})
		},
		"max_in_flight must be at most 1024": func(over int) error {
			return block(tenantBlock(newMirror(), func(s *Mirror) { s.MaxInFlight = 1024 + over }))
		},
		"timeout must be at most 1m": func(over int) error {
			return block(tenantBlock(newForwardAuth(), func(s *ForwardAuth) { s.Timeout = time.Minute + time.Duration(over) }))
		},
		"jwks_refresh must be at least 1m": func(over int) error {
			return block(tenantBlock(newJWT(), func(s *JWT) { s.JWKSRefresh = time.Minute - time.Duration(over) }))
		},
		"bcrypt cost of 13": func(over int) error {
			hash := []string{"u:$2y$12$", "u:$2y$13$"}[over] + strings.Repeat("a", 53)
			return block(tenantBlock(newBasicAuth(), func(s *BasicAuth) { s.Htpasswd = Htpasswd(hash) }))
		},
		"at most 8 times": func(over int) error {
			return block(tenantBlock(newHeaders(), func(s *Headers) {
				s.Request.Set, s.Response.Add = map[string]string{"A": "{uri}{host}"}, map[string]string{"B": strings.Repeat("{path}", 7+over)}
			}))
		},
		"at most 8 times in": func(over int) error {
			value := "{args}{escaped_uri}{authority}{cookie:a}{query:a}" + strings.Repeat("{header:A}", 3+over)
			return block(tenantBlock(newRespond(), func(s *Respond) { s.When = &When{Value: value, Matches: "a"} }))
		},
		"matches can have at most 500 steps": func(over int) error {
			return block(tenantBlock(newRewrite(), func(s *Rewrite) { s.When = &When{Value: "{path}", Matches: []string{"a{400}", "a{600}"}[over]} }))
		},
		"from can have at most 500 steps": func(over int) error {
			return block(tenantBlock(newRewriteResponse(), func(s *RewriteResponse) { s.CookiePath = &Replacement{[]string{"^a{400}", "^a{600}"}[over], "/"} }))
		},
		"at most 32 KiB": func(over int) error {
			return block(tenantBlock(newRedirect(), func(s *Redirect) { s.To = strings.Repeat("a", 32<<10+over) }))
		},
		"at most 500 steps": func(over int) error {
			return block(&Location{Match: &Match{Headers: map[string]ValuePattern{"A": "^a{240}", "B": []ValuePattern{"^b{240}", "^b{270}"}[over]}}})
		},
	} {
		require.NoError(t, check(0), message)
		assert.ErrorContains(t, check(1), message)
	}
	assert.NoError(t, CheckTenant(&Location{}, NewBackend()))
}

func TestBudgetsThatAreLeftOutFitTheMemory(t *testing.T) {
	var b Budgets
	b.SetDefaults()
	assert.Equal(t, Budgets{
		Cache: 256 * MiB, BufferMemory: 64 * MiB, BufferDisk: 4 * GiB, Mirror: 32 * MiB, Compress: 256 * MiB, RateLimit: 64 * MiB, Providers: 64 * MiB,
	}, b.Within(math.MaxInt64))

	small := b.Within(120 * MiB)
	assert.InDelta(t, int64(40*MiB), int64(small.Cache+small.BufferMemory+small.Mirror+small.Compress+small.RateLimit+small.Providers), 6)

	b.Cache, b.Mirror = 256*MiB, 0
	small.Cache, small.Mirror = 256*MiB, 0
	assert.Equal(t, small, b.Within(120*MiB), "what is written stands")
}
