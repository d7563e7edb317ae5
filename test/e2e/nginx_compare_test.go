//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSluiceAnswersAsNginxDoes(t *testing.T) {
	page, err := os.ReadFile("../../docs/ingress-nginx-annotations.md")
	require.NoError(t, err)
	reference := strings.Join(strings.Fields(string(page)), " ")
	hosts := slices.Concat(comparedOrder(), comparedRandomOrder(), comparedRewrites(), comparedHeaders(), comparedVariables(), comparedConditions(), comparedAccess(), comparedLocations())
	sluice := startCompared(t, hosts)
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			for _, r := range h.requests {
				theirs, ours := r.outcome(t, comparedAddress, h.name+".test"), r.outcome(t, sluice, h.name+".test")
				what := fmt.Sprint(r.line, " ", r.fields)
				if r.reason == "" {
					_ = assert.Equal(t, theirs, ours, what) && assert.Contains(t, ours, r.want, what)
					continue
				}
				assert.Contains(t, theirs, r.ofNginx, "nginx: %s", what)
				assert.Contains(t, ours, r.want, "Sluice: %s", what)
				assert.NotEqual(t, theirs, ours, what)
				assert.Positive(t, strings.Count(reference, r.reason), "the reference says %q", r.reason)
			}
		})
	}
}

func alike(line, want string, fields ...string) comparedRequest {
	return comparedRequest{line: line, want: want, fields: fields}
}

func (r comparedRequest) butNginx(outcome, reason string) comparedRequest {
	r.ofNginx, r.reason = outcome, reason
	return r
}

func comparedSite(name string, notes comparedNotes, requests ...comparedRequest) comparedHost {
	return comparedHost{name, []comparedIngress{{notes: notes}}, requests}
}

func comparedSnippet(name, snippet string, requests ...comparedRequest) comparedHost {
	return comparedSite(name, comparedNotes{"configuration-snippet": snippet}, requests...)
}

const (
	keepsEscapes = "keep the client's own escapes and slashes"
	dotTakesAll  = "`.` matches a line feed too"
)

func comparedOrder() []comparedHost {
	return []comparedHost{
		{"segments", []comparedIngress{{paths: []string{"Prefix /", "Prefix /a", "Exact /a", "Prefix /a/b", "Exact /c", "Prefix /d/", "Exact /e/", "String /f/"}}}, []comparedRequest{
			alike("/a", "pod2"), alike("/a/", "pod1"), alike("/ab", "pod0"), alike("/A", "pod0"), alike("/a/b", "pod3"), alike("/a/bc", "pod1"),
			alike("/c", "pod4"), alike("/c/", "pod0"), alike("/c?x", "pod4"), alike("/c;x", "pod0"), alike("/d/x", "pod5"), alike("/e/", "pod6"),
			alike("//a//b", "pod3 //a//b"), alike("/%61%2Fb", "pod3 /%61%2Fb"), alike("/a%3Fb", "pod0"), alike("/a%00", "400"),
			alike("/../a", "pod2 /a ").butNginx("400", "Dot segments are resolved"),
			alike("/d?x=1", "301 < Location: /d/?x=1"), alike("/f", "301 < Location: /f/"), alike("/fx", "pod0"),
			alike("/e", "pod0").butNginx("301", "An `Exact` path that ends with a slash"),
			alike("/x/../a/b", "pod3 /a/b").butNginx("pod3 /x/../a/b", "Dot segments are resolved"),
			alike("/x/..%2Fa/b", "400").butNginx("pod3", "Dot segments are resolved"),
		}},
		{"strings", []comparedIngress{{paths: []string{"String /a", "String /a/", "Prefix /ab", "String /abc", "Exact /abcd", "String /x.y", "String /b/"}}}, []comparedRequest{
			alike("/a", "pod0"), alike("/ax", "pod0"), alike("/a/", "pod1"), alike("/ab", "pod2"), alike("/ab/c", "pod2"), alike("/abx", "pod0"),
			alike("/abc/", "pod3"), alike("/abcd", "pod4"), alike("/abcde", "pod3"), alike("/x.y", "pod5"), alike("/xzy", "404"), alike("/b", "301"),
		}},
		{"regexps", []comparedIngress{
			{[]string{`String /api/(?!internal)`, `String /api/v[0-9]+/users$`, `String /.*\.(css|js)$`, `String /one|/two`}, comparedNotes{"use-regex": "true"}},
			{paths: []string{"Prefix /", "Exact /exact", "Prefix /api"}},
		}, []comparedRequest{
			alike("/api/x", "pod0"), alike("/API/x", "pod0"), alike("/api/Internal", "pod6"), alike("/apix", "pod6"), alike("/api/v12/users", "pod1"),
			alike("/api/v12/users/", "pod0"), alike("/api/v1/users%0A", "pod1"), alike("/x/a.CSS", "pod2"), alike("/api/a.js", "pod0"),
			alike("/x/two", "pod3"), alike("/x/one", "pod4"), alike("/EXACTLY", "pod5"),
			alike("/a%0Ab.css", "pod2").butNginx("pod4", dotTakesAll),
		}},
	}
}

// comparedRandomOrder draws paths and requests from so few pieces that most of them overlap.
func comparedRandomOrder() (hosts []comparedHost) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(most int, pieces ...string) string {
		var drawn []string
		for range 1 + random.IntN(most) {
			drawn = append(drawn, pieces[random.IntN(len(pieces))])
		}
		return "/" + strings.Join(drawn, "")
	}
	for i := range 12 {
		ingress, taken := comparedIngress{}, map[string]bool{}
		for len(ingress.paths) < 8 {
			kind, text := []string{"Exact", "Prefix", "String"}[random.IntN(3)], draw(3, "a", "b", "a/", "a/b")
			if i%3 == 0 {
				kind, text, ingress.notes = "String", draw(3, "a", "B", "a/", "[ab]+", "(?!b)", "(/|$)", "a?"), comparedNotes{"use-regex": "true"}
			}
			if stem := strings.TrimSuffix(text, "/"); !taken[stem] && (kind != "Exact" || stem == text) {
				taken[stem], ingress.paths = true, append(ingress.paths, kind+" "+text)
			}
		}
		host := comparedHost{name: fmt.Sprint("random", i), ingresses: []comparedIngress{ingress}}
		for range 60 {
			host.requests = append(host.requests, alike(draw(4, "a", "a", "b", "/", "a/", "A", "%62"), ""))
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func comparedRewrites() []comparedHost {
	target := func(path, to string) comparedIngress {
		return comparedIngress{[]string{"String " + path}, comparedNotes{"rewrite-target": to}}
	}
	return []comparedHost{
		{"targets", []comparedIngress{
			target("/app(/|$)(.*)", "/$2"), target("/fixed", "/"), target("/find/(.*)", "/search?q=$1"),
			target("/away/(.*)", "https://other.test/$1"), target("/swap/([^/]+)/([^/]+)", "/$2/$1/$3"),
		}, []comparedRequest{
			alike("/app", "pod0 / "), alike("/APP/X/y?a=1&b=%2F", "pod0 /X/y?a=1&b=%2F"), alike("/app/a%20b", "/a%20b"), alike("/app/a%3Fb%23c?d", "/a%3Fb%23c?d"),
			alike("/app/100%25", "/100%25"), alike("/app/%252e%252e/x", "/%252e%252e/x"), alike("/app/%C3%A9+;x=1", "/%C3%A9+;x=1"), alike("/app//x", "pod0 /x"),
			alike("/fixed/deep?x", "pod1 /?x"), alike("/find/a?b=c", "/search?q=a&b=c"), alike("/find/a%26b", "q=a%26b"), alike("/swap/a/b/c", "/b/a/ "),
			alike("/away/a?b", "302 < Location: https://other.test/a?b"),
			alike("/app/a%2Fb//%63", "/a%2Fb//%63").butNginx("/a/b/c", keepsEscapes),
			alike("/find/a&admin=1", "q=a%26admin%3D1").butNginx("q=a&admin=1", "it is escaped in a URL"),
			alike("/app/a%0Ab", "/a%0Ab").butNginx("pod0 /a ", dotTakesAll),
		}},
		comparedSnippet("rewrites", `
			rewrite ^(/docs)$ $1/ redirect;
			rewrite ^/old/(?<rest>.*) /new/$rest permanent;
			rewrite ^/bare /clean? redirect;
			rewrite ^/more /clean?a=1 redirect;
			rewrite ^/twice https://other.test$request_uri;
			rewrite ^/v1/(.*)$ /v2/$1 break;
			rewrite ^/v /never break;
			if ($http_x_move) { rewrite ^/(.*)$ https://other.test/$1 permanent; }`,
			alike("/docs?x", "302 < Location: /docs/?x"), alike("/docs/", "pod0"), alike("/old/a/b?c", "301 < Location: /new/a/b?c"),
			alike("/bare?x", "Location: /clean "), alike("/more?b=2", "/clean?a=1&b=2"), alike("/v1/a%20b?c", "pod0 /v2/a%20b?c"), alike("/v3", "pod0 /never"),
			alike("/a?b", "301 < Location: https://other.test/a?b", "X-Move: 1"),
			alike("/twice?a", "/twice?a ").butNginx("/twice?a?a", "never repeats the query"),
			alike("/v1/a", "301", "X-Move: 1").butNginx("pod0 /v2/a", "`break` does not stop a later"),
		),
		comparedSnippet("detours", `rewrite ^/moved/(.*) /here/$1 last;`,
			alike("/moved/a?b", "307 < Location: /here/a?b").butNginx("pod0 /here/a?b", "answers 307")),
		comparedSite("replies", comparedNotes{
			"proxy-redirect-from": "http://inner/", "proxy-redirect-to": "https://$host/app/", "proxy-cookie-domain": "inner outer.test", "proxy-cookie-path": "/ /app/",
		},
			alike("/", "Location: https://replies.test/app/a?b", "Reply-Status: 302", "Reply: Location: http://inner/a?b"),
			alike("/", "Location: http://inner.test/a", "Reply-Status: 302", "Reply: Location: http://inner.test/a"),
			alike("/", "url=https://replies.test/app/a", "Reply: Refresh: 5; url=http://inner/a"),
			alike("/", "Domain=outer.test; Path=/app/x; Secure | b=2 | c=3; Domain=x.inner",
				"Reply: Set-Cookie: a=1; Domain=INNER; Path=/x; Secure", "Reply: Set-Cookie: b=2", "Reply: Set-Cookie: c=3; Domain=x.inner"),
			alike("/", "Domain=outer.test", "Reply: Set-Cookie: a=1; Domain=.inner").butNginx("Domain=.outer.test", "loses a leading dot"),
		),
		comparedSite("patterns", comparedNotes{
			"proxy-redirect-from": `~*:8080(/.*)$`, "proxy-redirect-to": "https://outer.test$1", "proxy-cookie-domain": `~\.(\w+)\.local$ $1.test`,
			"configuration-snippet": `proxy_cookie_path ~^/in(/.*) "/out$1; SameSite=Lax";`,
		},
			alike("/", "Location: https://outer.test/a", "Reply-Status: 301", "Reply: Location: http://inner:8080/a"),
			alike("/", "domain=shop.test; path=/out/x; SameSite=Lax", "Reply: Set-Cookie: a=1; domain=a.shop.local; path=/in/x"),
		),
	}
}

func comparedHeaders() []comparedHost {
	statuses := comparedSnippet("statuses", `add_header X-Some 1; add_header X-All 2 always; more_set_headers -s "404 500" "X-Bad: 3";`)
	for _, status := range []int{200, 201, 202, 204, 206, 300, 301, 302, 303, 304, 307, 308, 400, 404, 500} {
		statuses.requests = append(statuses.requests, alike("/", "X-All: 2", fmt.Sprint("Reply-Status: ", status)))
	}
	own := func(path, snippet string) comparedIngress {
		return comparedIngress{[]string{"Prefix " + path}, comparedNotes{"configuration-snippet": snippet}}
	}
	return []comparedHost{
		statuses,
		comparedSnippet("added", `add_header X-A 1; add_header x-a 2; add_header X-Empty $http_x_none; add_header X-Json '{"a": {b}}';`,
			alike("/", `X-A: 0 | 1 | 2 < X-Json: {"a": {b}}`, "Reply: X-A: 0")),
		{"inherited", []comparedIngress{
			{notes: comparedNotes{"server-snippet": `add_header X-Server 1; more_set_headers "X-More: server" "X-Kept: 1"; proxy_hide_header X-A; proxy_set_header X-Never 1;`}},
			own("/adds", "add_header X-Own 1;"), own("/sets", `more_set_headers "X-More: own";`), own("/hides", "proxy_hide_header X-B;"),
		}, []comparedRequest{
			alike("/", "pod0 / < X-Kept: 1 < X-More: server < X-Server: 1", "Reply: X-A: 1"), alike("/adds", "X-Own: 1 ="),
			alike("/sets", "X-More: own < X-Server"), alike("/hides", "X-A: 1 < X-Kept", "Reply: X-A: 1", "Reply: X-B: 1"),
		}},
		comparedSnippet("more", `
			add_header X-Both added; more_set_headers "X-Both: set" "X-Gone:" "X-One: 1";
			more_clear_headers X-Debug-* X-Old; more_set_headers "X-Debug-Own: 1"; proxy_hide_header X-Hidden; add_header X-Hidden own;
			if ($http_x_if) { more_set_headers "X-Late: if"; }
			more_set_headers "X-Late: outside";`,
			alike("/", "X-Both: set | added < X-Debug-Own: 1 < X-Hidden: own < X-Late: outside < X-One: 1 =",
				"Reply: X-Gone: 1", "Reply: X-One: a", "Reply: X-One: b", "Reply: x-debug-a: 1", "Reply: X-Old: 1", "Reply: X-Hidden: pod"),
			alike("/", "X-Late: if", "X-If: 1"),
		),
		comparedSnippet("preflight", `
			if ($request_method = OPTIONS) { add_header Access-Control-Allow-Origin $http_origin; add_header Access-Control-Max-Age 5; return 204; }
			if ($uri ~ ^/other) { add_header X-Other 1; }
			add_header Access-Control-Allow-Origin *;`,
			alike("OPTIONS /", "204 < Access-Control-Allow-Origin: https://a.test < Access-Control-Max-Age: 5", "Origin: https://a.test"),
			alike("/", "Access-Control-Allow-Origin: * ="),
			alike("/other", "Origin: * < X-Other: 1").butNginx("/other < X-Other: 1", "adds to those outside it"),
		),
		comparedSnippet("sent", `
			proxy_set_header X-Set "a $http_x_set"; proxy_set_header X-Gone ""; proxy_set_header X-Copy $http_x_gone; proxy_set_header Upgrade $http_upgrade;
			more_set_input_headers "X-In: 1"; more_clear_input_headers X-Out; proxy_set_header X-Twice 1; proxy_set_header X-Twice 2;`,
			alike("/", "> X-Copy: c > X-In: 1 > X-Set: a b > X-Twice: 1 | 2 =", "X-Set: b", "X-Gone: c", "X-In: 0", "X-Out: 1", "X_Set: d"),
		),
		comparedSnippet("expires", "expires 1h;",
			alike("/", "Cache-Control: max-age=3600 =", "Reply: Cache-Control: no-store").butNginx("max-age=3600 < Expires", "`expires` sets only `Cache-Control`")),
	}
}

func comparedVariables() []comparedHost {
	echo := func(name, variables string, requests ...comparedRequest) comparedHost {
		return comparedSnippet(name, `proxy_set_header X-V "[`+variables+`]";`, requests...)
	}
	return []comparedHost{
		echo("origin", "$scheme $host $http_host $server_name $server_port $server_protocol $request_method $remote_addr",
			alike("PUT /", "[http origin.test origin.test origin.test 80 HTTP/1.1 PUT 127.0.0.9]", "From: 127.0.0.9"),
			alike("/", "[http origin.test ORIGIN.test. origin.test", "Host: ORIGIN.test."),
			alike("/", "origin.test 81", "Host: origin.test:81").butNginx("origin.test 80", "`$server_port` is the port in the client's `Host`")),
		echo("target", "$request_uri $uri $document_uri $args $query_string $is_args$args ${is_args}${args}",
			alike("/a/b?c=%20&d", "[/a/b?c=%20&d /a/b /a/b c=%20&d c=%20&d ?c=%20&d ?c=%20&d]"), alike("/a", "[/a /a /a    ]"), alike("/a?", "[/a? /a /a    ]"),
			alike("/a%20b", "[/a%20b /a%20b").butNginx("[/a%20b /a b", keepsEscapes)),
		echo("fields", "$http_x_a_b,$content_type,$content_length,$cookie_id,$arg_id,$request",
			alike("POST /?xid=0&id=a%20b&id=2", "[1,text/x,0,3,a%20b,POST /?xid", "X-A-B: 1", "Content-Type: text/x", "Content-Length: 0", "Cookie: xid=2; id=3; id=4"),
			alike("/", "[,,,,,GET / HTTP/1.1]"),
			alike("/?ID=1", "[,,,,,", "Cookie: ID=2").butNginx("[,,,2,1,", "the case of its name counts")),
		echo("chain", "$proxy_add_x_forwarded_for $http_x_forwarded_proto",
			alike("/", "[127.0.0.1 http]", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https").butNginx("[192.0.2.1, 127.0.0.1 https]", "only from a trusted proxy")),
		comparedSnippet("shapes", `if ($msec !~ "^\d{10}\.\d{3}$") { return 500; } if ($request_id !~ "^[0-9a-f]{32}$") { return 501; } if ($binary_remote_addr = "") { return 502; }`,
			alike("/", "200")),
		comparedSnippet("own", `proxy_set_header X-V $a; set $a 1; if ($a = 1) { add_header X-Was $a; } set $a "${a}2$host";`,
			alike("/", "> X-V: 12own.test < X-Was: 12own.test")),
		comparedSite("named", comparedNotes{"server-alias": "alias.test", "server-snippet": `if ($host = alias.test) { return 301 https://$server_name$request_uri; }`},
			alike("/a?b", "Location: https://named.test/a?b", "Host: alias.test"), alike("/", "200")),
		{"captures", []comparedIngress{{[]string{"String /(?<first>[a-z]+)/([0-9]+)"}, comparedNotes{"use-regex": "true", "configuration-snippet": `
			set $n $2; proxy_set_header X-V "$first $n";
			if ($arg_go = 1) { return 302 /$2/$1; }
			if ($uri ~ /7$) { return 302 /none/$1; }
			if ($uri ~ /8(.)$) { return 302 /$1; }`,
		}}}, []comparedRequest{alike("/a/1", "X-V: a 1"), alike("/a/1?go=1", "Location: /1/a"), alike("/a/7", "Location: /none/ "), alike("/a/89", "Location: /9")}},
	}
}

func comparedConditions() []comparedHost {
	return []comparedHost{
		comparedSnippet("conditions", `
			if ($uri ~ ^/admin$) { return 401; }
			if ($uri ~* "\.(env|git)(/|$)") { return 402; }
			if ($request_uri ~ ^/raw) { return 403; }
			if ($request_method !~ ^(GET|POST)$) { return 405; }
			if ($http_x_flag) { return 406; }
			if ( $http_user_agent = "a.b" ) { return 409; }
			if ($arg_debug) { return 410; }
			if ($arg_q = "a%20b") { return 411; }
			if ($cookie_role = guest) { return 412; }
			if ($arg_r ~ "^a.b$") { return 413; }
			if ($uri = /hang) { return 444; }`,
			alike("/", "200"), alike("/admin", "401"), alike("/%61dmin", "401"), alike("//admin", "401"), alike("/x/../admin", "401"), alike("/admin%0A", "401"),
			alike("/admin%0Ax", "200"), alike("/Admin", "200"), alike("/a/.GIT/x", "402"), alike("/a%0A/.env", "402"), alike("/raw", "403"), alike("/%72aw", "200"),
			alike("DELETE /", "405"), alike("/", "406", "X-Flag: 00"), alike("/", "200", "X-Flag: 0"), alike("/", "409", "User-Agent: a.b"), alike("/", "200", "User-Agent: axb"),
			alike("/?debug=1", "410"), alike("/?a&DEBUG=1", "410"), alike("/?debug&debug=1", "410"), alike("/?debug=0&debug=1", "200"), alike("/?debug=%30", "410"),
			alike("/?xdebug=1", "200"), alike("/?debug=", "200"), alike("/?q=a%20b", "411"), alike("/?q=a%20bc", "200"),
			alike("/", "412", "Cookie: a=1; Role=guest"), alike("/", "200", "Cookie: a=1;  role=x; role=guest"), alike("/?r=a-b", "413"),
			alike("/?r=a%2Db", "413").butNginx("200", "a regular expression sees an argument decoded"),
			alike("/hang", "403").butNginx("no reply", "444 answers 403"),
		),
		comparedSnippet("ports", `if ($server_port != 443) { return 403; }`, alike("/", "403"), alike("/", "403", "Host: ports.test:443")),
		comparedSnippet("returns", `
			default_type application/json; set $word ok;
			if ($uri = /body) { return 200 '{"status": "$word", "a": {b}}'; }
			if ($uri = /url) { return https://other.test$request_uri; }
			if ($uri = /path) { return 308 /new$is_args$args; }
			return 503;`,
			alike("/body", `application/json = {"status": "ok", "a": {b}}`), alike("/url?a=%20", "302 < Location: https://other.test/url?a=%20"),
			alike("/path?a", "308 < Location: /new?a"), alike("/path", "Location: /new "), alike("/", "503"),
		),
		comparedSite("phases", comparedNotes{
			"server-snippet": "if ($uri ~ ^/1) { return 401; }", "configuration-snippet": "if ($uri ~ ^/[12]) { return 402; } deny all;", "permanent-redirect": "https://other.test/",
		}, alike("/1", "401"), alike("/2", "402"), alike("/3", "301")),
		comparedSnippet("methods", `limit_except GET POST { deny all; } if ($uri = /early) { return 204; }`,
			alike("/", "200"), alike("HEAD /", "200"), alike("POST /", "200"), alike("DELETE /", "403"), alike("/early", "204"), alike("DELETE /early", "403")),
		comparedSnippet("flags", `
			set $block 0; set $open "";
			if ($uri ~ ^/private) { set $block 1; }
			if ($http_user_agent ~* bot) { set $block 1; }
			if ($block = 1) { return 403; }
			if ($http_x_key = secret) { set $open yes; }
			if ($open != yes) { return 401; }`,
			alike("/", "200", "X-Key: secret"), alike("/private", "403", "X-Key: secret"), alike("/", "403", "User-Agent: Bot"), alike("/", "401", "X-Key: guess")),
	}
}

func comparedAccess() []comparedHost {
	from := func(line string, last int, want string) comparedRequest {
		return alike(line, want, fmt.Sprint("From: 127.0.0.", last))
	}
	own := func(path string, notes comparedNotes) comparedIngress {
		return comparedIngress{[]string{"Prefix " + path}, notes}
	}
	return []comparedHost{
		comparedSnippet("order", "deny 127.0.0.3; allow 127.0.0.0/29; deny 127.0.0.0/28; allow 127.0.0.9; allow 127.0.0.16/30; deny all; allow all;",
			from("/", 2, "200"), from("/", 3, "403"), from("/", 9, "403"), from("/", 17, "200"), from("/", 20, "403")),
		{"levels", []comparedIngress{
			{notes: comparedNotes{"server-snippet": "allow 127.0.0.2; deny all; location /own { deny 127.0.0.2; } location /bare { }"}},
			own("/snippet", comparedNotes{"configuration-snippet": "deny 127.0.0.3;"}),
			own("/listed", comparedNotes{"whitelist-source-range": "127.0.0.4/31", "denylist-source-range": "127.0.0.5"}),
			own("/both", comparedNotes{"whitelist-source-range": "127.0.0.4", "configuration-snippet": "deny 127.0.0.4;"}),
		}, []comparedRequest{
			from("/", 2, "200"), from("/", 3, "403"), from("/snippet", 3, "403"), from("/snippet", 4, "200"), from("/listed", 2, "403"), from("/listed", 4, "200"),
			from("/listed", 5, "403"), from("/own", 2, "403"), from("/own", 3, "404"), from("/bare", 3, "403"),
			from("/both", 4, "403").butNginx("200", "They hold beside the source ranges of annotations"),
		}},
		{"burst", []comparedIngress{{[]string{"Prefix /a", "Prefix /b"}, comparedNotes{"limit-rpm": "1", "limit-burst-multiplier": "3"}}}, []comparedRequest{
			from("/a", 2, "200"), from("/b", 2, "200"), from("/a", 2, "200"), from("/b", 2, "200"), from("/a", 2, "503"), from("/b", 2, "503"), from("/a", 3, "200"),
		}},
	}
}

func comparedLocations() []comparedHost {
	return []comparedHost{
		{"locations", []comparedIngress{{[]string{"Prefix /", "Prefix /internal/open", "Prefix /a.php"}, comparedNotes{"server-snippet": `
			add_header X-Server 1 always;
			location = /robots.txt { return 200 "User-agent: *\nDisallow: /\n"; }
			location /health { default_type text/plain; add_header X-Own 1; return 200 ok; }
			location /internal { deny all; }
			location /dir/ { return 410; }
			location ^~ /static { return 411; }
			location /hidden { internal; }
			location ~ \.php$ { return 412; }
			location ~* /realms/[^/]+/metrics|\.bak { return 413; }
			location ~ ^/go/(.*)$ { return 301 https://other.test/$1; }
			rewrite ^/.well-known/finger /index/finger last;`,
		}}}, []comparedRequest{
			alike("/robots.txt", "text/plain < X-Server: 1 = User-agent"), alike("/robots.txt/", "pod0"), alike("/healthy", "X-Own: 1 = ok"),
			alike("/internal", "403"), alike("/internals", "403"), alike("//%69nternal/x", "403"), alike("/Internal", "pod0"), alike("/internal/open/x", "pod1"),
			alike("/dir/", "410"), alike("/dir", "pod0"), alike("/static/a.php", "411"), alike("/hidden", "404"), alike("/internal/open/a.php", "412"),
			alike("/x.php%0A", "412"), alike("/a%0A/x.php", "412"), alike("/x.PHP", "pod0"), alike("/auth/REALMS/a/metrics/x", "413"), alike("/x.bak.php", "412"),
			alike("/go/a/b?c", "Location: https://other.test/a/b "),
			alike("/a.php", "412").butNginx("pod2", "also for the very path of a `Prefix`"),
			alike("/.well-known/finger?a", "307 < Location: /index/finger?a").butNginx("pod0 /index/finger?a", "answers 307"),
		}},
		comparedSite("hiding", comparedNotes{"use-regex": "true", "server-snippet": `
			location ^~ /a { return 410; } location = /b { return 411; } location ~ ^/c { return 412; } location /d { deny all; }`},
			alike("/ax", "410"), alike("/A", "pod0"), alike("/b", "411"), alike("/bx", "pod0"), alike("/c", "412"),
			alike("/d", "403").butNginx("pod0", "its prefix is tried before them")),
	}
}
