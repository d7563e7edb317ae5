package nginx

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

const (
	ofLocation = "configuration-snippet"
	ofServer   = "server-snippet"
	ofAuth     = "auth-snippet"
)

// snippetCases have a part of the note, after what follows from it.
var snippetCases = []struct{ annotation, text, want string }{
	{ofLocation, `proxy_set_header l5d-dst-override $service_name.$namespace.svc:$service_port; grpc_set_header l5d-dst-override $service_name;`, "served"},
	{ofLocation, `proxy_set_header Proxy-Connection keep-alive; proxy_http_version 1.1; proxy_ssl_name web.shop.svc;`, "served"},
	{ofLocation, `proxy_set_header X-User $user; auth_request_set $user $upstream_http_x_user;`, "served"},
	{ofLocation, `set $cors ""; if ($http_origin ~ \.example\.com$) { set $cors 1; } if ($cors) { add_header Access-Control-Allow-Origin $http_origin; }`, "served"},
	{ofLocation, `limit_except GET { deny all; } if ($arg_a = 1) { return 403; } if ($cookie_a) { rewrite ^ /b redirect; }`, "served"},
	{ofServer, `location ~* "^/realms/[^/]+/metrics" { return 403; } location ^~ /a/ { internal; } location = /a.txt { return 200 a; }`, "served"},
	{ofAuth, `proxy_set_header X-Forwarded-Method $request_method;`, "served"},

	{ofLocation, `proxy_set_header Accept-Encoding ""; sub_filter a b;`, "warns left out"},
	{ofLocation, `rewrite ^/a /b break; return 403;`, "warns an earlier rewrite"},
	{ofServer, `more_set_headers "X-Service: $service_name";`, "warns from one location to the next"},
	{ofServer, `rewrite ^/.well-known/a /index.php/a last; rewrite ^/.well-known/b /public.php?b;`, "warns 307"},
	{ofServer, `rewrite ^/old/(.*) /new/$1;`, "warns 307"},

	{ofServer, `rewrite ^/(.*) /public/$1 last;`, "closes rewritten again"},
	{ofServer, `rewrite ^/ab?/(.*) /a/$1 last;`, "closes rewritten again"},
	{ofServer, `rewrite ^/a|/b(.*) /b/$1 last;`, "closes rewritten again"},
	{ofServer, `rewrite ^/index /nice permanent; rewrite ^/nice /index last;`, "closes rewritten again"},
	{ofServer, `rewrite ^/nice /index last; rewrite ^/index /nice permanent;`, "closes rewritten again"},
	{ofLocation, `if ($uri ~ a) { return 403; } if ($1 = b) { return 403; }`, "closes depends on whether"},
	{ofLocation, `if ($server_port = 8443) { return 403; }`, "closes $scheme"},
	{ofLocation, `if ($http_transfer_encoding) { return 411; }`, "closes the connection"},
	{ofLocation, `if ($arg_q ~ %3C) { return 403; }`, "closes $args"},
	{ofLocation, `if ($http_a) { set $deny 0; } if ($deny) { return 403; }`, "closes before the if"},
	{ofLocation, `set $deny 1; if ($http_a) { set $deny 0; } if ($http_b) { set $deny 0; } if ($deny) { return 403; }`, "closes at once"},
	{ofLocation, `set $deny 0; if ($http_a) { set $deny 1; } if ($http_b) { set $deny 0; } if ($deny) { return 403; }`, "closes at once"},
	{ofLocation, `set $a 0; if ($http_a) { set $a "${a}1"; } proxy_set_header X-A $a;`, "closes $a is not supported"},
	{ofLocation, `set $a 0; if ($uri ~ (?<a>x)) { } if ($a) { return 403; }`, "closes $a is not supported"},
	{ofLocation, `set $a $host$host;` + strings.Repeat(`set $a $a$a;`, 40), "closes 32 KiB"},
	{ofLocation, `limit_except GET { allow 10.0.0.1; deny all; }`, "closes deny all"},
	{ofLocation, `if ($http_a) { deny all; }`, "closes within if"},
	{ofLocation, `return 200 $host;`, "closes a body"},
	{ofAuth, `proxy_no_cache $http_authorization;`, "closes remembered"},
}

func TestSnippetsAreFollowedOrClose(t *testing.T) {
	for _, c := range snippetCases {
		findings := readAtRoot(nil, c.annotation, c.text, "auth-url", "http://auth.example.com/").Findings
		f := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Key == Prefix+c.annotation })]
		follows, note, _ := strings.Cut(c.want, " ")
		assert.Equal(t, Finding{f.Key, f.Verdict, f.Note, follows == "closes", follows == "warns"}, f, c.text)
		assert.Contains(t, f.Note, note, c.text)
	}
}

func TestIfsCannotMultiplyWithoutBound(t *testing.T) {
	text := "set $a 0;" + strings.Repeat("if ($http_a) { set $a 1; }", maxCases) + strings.Repeat("if ($a) { return 403; }", maxActions/maxCases+1)
	_, err := readSnippet(text, inLocation, scope{place: &Place{}}, nil)
	assert.ErrorContains(t, err, "more than 2000 returns")
}

func TestASnippetThatKeepsSomebodyOutRestricts(t *testing.T) {
	for text, restricts := range map[string]bool{
		`if ($cookie_session = "") { rewrite ^ /login redirect; }`: true,
		`if ($server_name = admin.example.com) { return 403; }`:    true,
		`limit_except GET { deny all; }`:                           true,
		`rewrite ^/admin /denied last;`:                            true,
		`if ($host = old.example.com) { rewrite ^ /a redirect; }`:  false,
		`add_header X-A 1;`:                                        false,
	} {
		restricting, _ := Unread(prefixed(ofLocation, text))
		assert.Equal(t, restricts, len(restricting) > 0, text)
	}
}

func FuzzSnippet(f *testing.F) {
	for _, c := range snippetCases {
		f.Add(c.text)
	}
	f.Add(`allow 10.0.0.0/9; deny 10.0.0.0/8; expires 1d; more_set_headers -s 404 "A: $1"; proxy_cookie_path ~(a) /$1; rewrite ^/(a) /$1?b=$rest break;`)
	settings := ReadSettings(nil, nil, false, unseen{})
	f.Fuzz(func(t *testing.T, text string) {
		check := func(blocks []route.Block, captures []string) {
			for _, block := range blocks {
				require.NoError(t, block.Settings.Validate(), block.Name)
				if user, ok := block.Settings.(route.CaptureUser); ok {
					require.NoError(t, user.CheckCaptures(captures), block.Name)
				}
			}
			require.NoError(t, route.CheckTenant(&route.Location{Blocks: blocks}, nil))
		}
		at := Place{Namespace: "shop", Ingress: "web", Host: "example.com", Path: "/(a)(?<rest>.*)", Captures: []string{"1", "rest"}, Regexps: true, Service: "web", Port: "80"}
		for _, annotation := range []string{ofLocation, ofAuth, ofServer, ofServer} { // the last has the server's rules
			rules := Read(prefixed(annotation, text, "auth-url", "http://auth.example.com/"), at, settings, unseen{})
			check(rules.Location.Blocks, at.Captures)
			for _, answer := range rules.Answers {
				placed, err := Layout{}.Place(answer.Path, true)
				require.NoError(t, err)
				check(answer.Blocks, placed.Pattern.Captures())
			}
			at.Server = rules.Server
		}
	})
}
