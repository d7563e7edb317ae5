package config

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inHost puts text on line 2, in a host that is otherwise valid.
func inHost(text string) string { return `host "a" {;` + text + `;respond {};}` }

// inLocation puts text on line 3.
func inLocation(text string) string { return `host "a" {;location "/" {;` + text + `;};}` }

func TestEachMistakeGetsOneMessageAtItsLine(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "a")
	_, otherKey := newPair(t, tomorrow(), "a")
	enter(t, files{"a.pem": chain, "a.key": key, "other.key": otherKey, "empty": "", "binary": "\xff", "wide": "a\x00b\x00", "dir/a.hcl": site("A")})
	const certificate = `certificate {;pem = "a.pem";key = "a.key";};`
	const up = `;upstream "u:1" {}`
	for _, c := range []struct{ text, at, want string }{
		{`servr {}`, ":1", `Did you mean "server"?`},
		{`SERVER {}`, ":1", `Did you mean "server"?`},
		{`logging {;colour = true;}`, ":2", `Use one of: access_log, format, level.`},
		{`host {}`, ":1", `Missing name`},
		{`server {};server {}`, ":2", `server block at c.hcl:1 already`},
		{`account "a" { namespaces = [] }`, ":1", `nothing could be done`},
		{`account "A b" {}`, ":1", `the name of an account`},
		{`hub { join_token = "short" }`, ":1", `at least 16 characters`},
		{"hub {\njoin_token = \"0123456789abcdef\"\nbridge_ports = \"20-10\"\n}", ":3", `is not a range of ports`},
		{"hub {\njoin_token = \"0123456789abcdef\"\nnamespace = \"a\"\n}", ":3", `no effect without a kubernetes block`},
		{"hub {\njoin_token = \"0123456789abcdef\"\nbridge_address = \"a:1\"\n}", ":3", `must be an IP address without a port`},
		{"node {\nname = \"a\"\nhub = \"hub.test\"\njoin_token = \"0123456789abcdef\"\nlisten = \":1\"\n}", ":5", `no effect with router_mode = "edge"`},
		{"node {\nname = \"a\"\nhub = \"hub.test\"\njoin_token = \"0123456789abcdef\"\ntags = [\"a=b\"]\n}", ":5", `could match no service`},
		{"node {\nname = \"a\"\nhub = \"hub.test\"\njoin_token = \"0123456789abcdef\"\nupstream_routers = [\"a\"]\n}", ":5", `names this node itself`},
		{"node {\nname = \"a\"\nhub = \"hub.test\"\njoin_token = \"0123456789abcdef\"\nrouter_mode = \"hub\"\n}", ":5", `must be "edge", "interior" or "none"`},
		{"tcp \"a\" {\nlisten = \":1\"\nupstream \"service://a\" {}\n}", ":1", `only a router can reach`},
		{`kubernetes { compatibility = "nginx" }`, ":1", `compatibility must be "ingress-nginx", not "nginx"`},
		{`kubernetes { default_certificate = "a/b" }`, ":1", `default_certificate has no effect without compatibility`},
		{"kubernetes {\ncompatibility = \"ingress-nginx\"\nnginx_configmap = \"b\"\n}", ":3", `nginx_configmap must name a ConfigMap with its namespace`},
		{"kubernetes {\ncompatibility = \"ingress-nginx\"\nnamespaces = [\"a\"]\nnginx_default_backend = \"b/c\"\n}", ":4", `add "b" to namespaces`},
		{`kubernetes { publish_service = "sluice" }`, ":1", `must name a Service with its namespace`},
		{`kubernetes { publish_address = ["lb.example.com:80"] }`, ":1", `without a port`},
		{`kubernetes { wildcard_namespaces = ["Shop"] }`, ":1", `wildcard_namespaces must hold names of lower-case letters`},
		{"kubernetes {\npublish_nodes = \"a/b\"\npublish_address = [\"192.0.2.1\"]\n}", ":3", `cannot stand beside publish_nodes`},
		{"kubernetes {\npublish_service = \"a/b\"\nwrite_status = false\n}", ":2", `has no effect with write_status = false`},

		{`server { idle_timeout = 30 }`, ":1", `give a number with a unit`},
		{`server { drain_timeout = "-1s" }`, ":1", `is negative`},
		{`server {;head_timeout = "0s";}`, ":2", `head_timeout must be longer than zero`},
		{`server { trusted_proxies = "10.0.0.1" }`, ":1", `expected a list`},
		{`server { trusted_proxies = ["::1", "x"] }`, ":1", `item 2: "x" is not an IP address`},
		{`logging { format = "x${1e99999999}" }`, ":1", `out of range`},
		{`logging { level = debug }`, ":1", `put text in double quotes`},
		{`logging { level = "info+2" }`, ":1", `is not one of "debug"`},
		{`logging { format = "xml" }`, ":1", `must be "json" or "text"`},
		{`logging { format = env("NOT_SET_ANYWHERE") }`, ":1", `NOT_SET_ANYWHERE is not set`},
		{`logging { format = env("A", "b", "c") }`, ":1", `at most one default`},
		{`logging { format = file("missing") }`, ":1", `cannot read "missing"`},
		{`logging { format = file("binary") }`, ":1", `save it as UTF-8`},
		{`admin {;listen = ":7555";}`, ":2", `set a token`},
		{`admin { token = "a b" }`, ":1", `only visible ASCII`},
		{`admin { token = "" }`, ":1", `would protect nothing`},
		{`admin { token = file("empty") }`, ":1", `would protect nothing`},
		{`kubernetes { namespaces = ["Shop"] }`, ":1", `lower-case`},
		{`kubernetes { ingress_class = "" }`, ":1", `lower-case`},

		{`include = ["missing.hcl"]`, ":1", `cannot read "missing.hcl"`},
		{`include = ["dir"]`, ":1", `it is a directory`},
		{`include = ["**/*.hcl"]`, ":1", `"**" is not supported`},
		{`include = ["[a"]`, ":1", `syntax error in pattern`},

		{site("a:80"), ":1", `leave out the port`},
		{`host "a" {}`, ":1", `nothing to serve`},
		{site("a") + site("A."), ":4", `belongs to the host at c.hcl:1`},
		{site("b") + inHost(`aliases = ["b"]`), ":5", `belongs to the host at c.hcl:1`},
		{site("a") + inHost(`listen = [":80"]`), ":4", `belongs to the host at c.hcl:1`},
		{inHost(`aliases = ["A"]`), ":2", `a name of this host already`},
		{inHost(`listen = []`), ":2", `listen is empty`},
		{inHost(`listen = [8080]`), ":2", `must be an address with a port`},
		{inHost(`listen = [":1", ":1"]`), ":2", `twice`},
		{inHost(`respond {}`), ":3", `respond block at c.hcl:2 already`},
		{inHost(`tls = true`), ":2", `needs a certificate`},
		{inHost(`tls = false;self_signed = true`), ":2", `certificate unused`},
		{inHost(`tls = false;` + certificate), ":2", `certificate unused`},
		{inHost(`self_signed = true;` + certificate), ":2", `no effect beside a certificate`},
		{inHost(`certificate { pem = "a.pem" }`), ":2", `certificate needs key`},
		{inHost(`certificate {;pem = "a.pem";key = "other.key";}`), ":4", `key does not match`},
		{inHost(`certificate {;pem = "empty";key = "a.key";}`), ":3", `"empty" is empty`},
		{inHost(`certificate {;pem = "";key = "a.key";}`), ":3", `it is empty`},

		{inHost(`location "/x/:a" {};location "/x/:b/" {}`), ":3", `same requests as "/x/:a" at c.hcl:2`},
		{inHost(`location "x" {}`), ":2", `must start with "/"`},
		{inHost(`location "/" {` + up + `;}`), ":3", `the host's respond or redirect block`},
		{inLocation(``), ":2", `nothing to answer with`},
		{inLocation(`upstrem "u:1" {}`), ":3", `Did you mean "upstream"?`},
		{inLocation(`respond {}` + up), ":4", `upstream has no effect`},
		{inLocation(`respond {};balance = "hash"`), ":4", `balance has no effect`},
		{inLocation(`respond {};timeouts {}`), ":4", `timeouts has no effect`},
		{inLocation(`cache { priority = 0 };ip_filter { deny = ["::1"] }` + up), ":2", `would not guard cached replies`},
		{inLocation(`respond { priority = 101 }`), ":3", `from 0 to 100`},
		{inLocation(`hash_by = "client_ip"` + up), ":3", `without balance = "hash"`},
		{inLocation(`health_check {;status = 200;}` + up), ":4", `no effect on a TCP check`},
		{inLocation(`upstream "http://U:1" {}` + up), ":4", `listed at c.hcl:3 already`},
		{inLocation(`upstream "u" {}`), ":3", `needs a host and a port`},
		{inLocation(`upstream "u:1" { weight = 0 }`), ":3", `from 1 to 1000`},
		{inLocation(`upstream "HTTP://u" {;tls {};}`), ":4", `contradicts http://`},
		{inLocation(`upstream "h2c://u" {;tls {};}`), ":4", `contradicts h2c://`},
		{inLocation(`upstream "h2c://u" { protocol = "http1" }`), ":3", `contradicts h2c://`},
		{inLocation(`upstream "u:1" {;tls {;ca = "a.key";};}`), ":5", `no "CERTIFICATE"`},
		{inLocation(`upstream "unix:/s" {;tls {};}`), ":4", `set server_name`},
		{inLocation(`upstream "unix:/` + strings.Repeat("s", 107) + `" {}`), ":3", `longer than the 107 bytes`},

		{`server {;http_address = ":1";https_address = ":1";}`, ":3", `cannot serve HTTPS`},
		{`server { http_address = ":443" };kubernetes {}`, ":1", `serves HTTPS by default`},
		{`admin {};` + inHost(`listen = [":7555"]`), ":3", `the admin listener`},
		{site("b") + inHost(`listen = [":80"];self_signed = true`), ":5", `cannot serve HTTPS`},
		{site("b") + inHost(`listen = ["127.0.0.1:80"]`), ":5", `overlaps ":80"`},
		{inHost(`listen = ["localhost:1", "127.0.0.1:1"]`), ":2", `overlaps`},
		{`server { http_address = "" };` + site("a"), ":2", `switched off at c.hcl:1`},
		{`server { https_address = "" };` + inHost(`self_signed = true`), ":2", `https_address, which is switched off`},
		{`kubernetes {};server {;http_address = "";https_address = "";}`, ":1", `both are switched off`},

		{"\xff\xfeh\x00", ":1", `UTF-16`},
		{"h\x00o\x00", ":1", `UTF-16`},
		{";# caf\xe9;", ":2", `0xE9 is not UTF-8`},
		{`logging { level = “info” }`, ":1", `Curly quotes`},
		{"logging {;level = <<EOT \ninfo\nEOT;}", ":2", `a heredoc opens with "<<EOT" at the very end of a line`},
		{`logging { format = file("wide") }`, ":1", `UTF-16`},
		{"logging\u00a0{}", ":1", `U+00A0`},
		{`include = ` + strings.Repeat("[", 100_000), ":1", `at most 64 deep`},
	} {
		_, err := loadText(t, c.text)
		var invalid *Error
		if assert.ErrorAs(t, err, &invalid, c.want) {
			assert.Equal(t, "c.hcl"+c.at, invalid.First.Origin, err)
			assert.Contains(t, invalid.First.Message, c.want)
			assert.Equal(t, 1, strings.Count("\n"+err.Error(), "\nc.hcl"), err)
		}
	}

	_, err := loadText(t, `include = ["dir/*"];`+site("a"))
	assert.ErrorContains(t, err, `dir/a.hcl:1: "a" belongs to the host at c.hcl:2`)
}

func TestAllErrorsAreShownWithTheirSource(t *testing.T) {
	enter(t, files{"more.hcl": "\nservr {}"})

	_, err := loadText(t, `include = ["more.hcl"];logging {;  level = "loud";};`+inLocation(`upstream "u:1" { weight = 0 }`))

	assert.EqualError(t, err, `c.hcl:3: level: "loud" is not one of "debug", "info", "warn" and "error"
     3 | level = "loud"
c.hcl:7: weight must be from 1 to 1000, not 0
     7 | upstream "u:1" { weight = 0 }
more.hcl:2: Unsupported block type: Blocks of type "servr" are not expected here. Did you mean "server"?
     2 | servr {}`)
}

func TestErrorsNeverShowASecret(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "a")
	_, otherKey := newPair(t, tomorrow(), "a")
	enter(t, files{"a.pem": chain, "a.key": key, "other.key": otherKey})
	encoded := base64.StdEncoding.EncodeToString([]byte(otherKey))
	t.Setenv("ENCODED_KEY", encoded)
	secrets := slices.Concat([]string{"hunter2", encoded[:40]}, strings.Split(otherKey, "\n")[1:4])
	withKey := func(value string) string { return inHost(`certificate {;pem = "a.pem";key = ` + value + `;}`) }

	for _, text := range []string{
		`admin { token = "hunter2 x" }`,
		`admin { token = hunter2 }`,
		`admin { token = ["hunter2"] }`,
		`admin { token "hunter2" }`,
		`admin { tokn = "hunter2" }`,
		`admin {;token: "hunter2";}`,
		`admin {;token =;"hunter2";}`,
		`admin {;token = "hunter2;}`,
		`admin {;token = "${hunter2}";}`,
		`admin {;token = "x";token = "hunter2";}`,
		`admin {;listen = ":1;token = "hunter2";}`,
		`admin { listen = ":1" token = "hunter2" }`,
		`admin {};admin { token = "hunter2" }`,
		`admin = { "token" = "hunter2" }`,
		`{"admin": {"token": "hunter2"}}`,
		`store { url = "mysql://:hunter2@db" }`,
		`store { url = "redis://:hunter2/@db" }`,
		`store { url = "hunter2" }`,
		`admin { read_token = "hunter2" }`,
		`lets_encrypt { eab_key = "hunter2" }`,
		`lets_encrypt { directory = "https://u:hunter2@ca" }`,
		`docker { endpoint = "ssh://u:hunter2@engine" }`,
		inHost(`basic_auth { pass = "hunter2" }`),
		inLocation(`upstream "ftp://u:hunter2@db" {}`),
		withKey(`"` + strings.ReplaceAll(otherKey, "\n", `\n`) + `"`),
		withKey(`"` + strings.ReplaceAll(otherKey, "\n", ` `) + `"`),
		withKey(`"` + otherKey + `"`),
		withKey(otherKey),
		withKey("<<EOT\n" + otherKey + "EOT"),
		withKey(`env("ENCODED_KEY")`),
		withKey(`file(file("other.key"))`),
		`include = ["other.key"]`,
	} {
		_, err := loadText(t, text)
		require.Error(t, err, text)
		for _, secret := range secrets {
			assert.NotContains(t, err.Error(), secret)
		}
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	contents := files{"big": ""}
	for i := range maxIncludeDepth + 2 {
		contents[fmt.Sprint(i)] = fmt.Sprintf(`include = ["%d"]`, i+1)
	}
	enter(t, contents)
	require.NoError(t, os.Truncate("big", maxFileSize+1))

	_, err := Load("big")
	assert.EqualError(t, err, `big: cannot read "big": it is larger than the limit of 16 MiB`)
	_, err = Load("0")
	assert.ErrorContains(t, err, "includes can nest at most 16 deep")
	_, err = Load(os.DevNull)
	assert.ErrorContains(t, err, "not a regular file")
	_, err = loadText(t, strings.Repeat("x {};", maxErrorsShown+7))
	assert.ErrorContains(t, err, "\nand 7 more errors")

	full := newReader()
	full.total = maxTotalSize + 1
	_, err = full.read("0")
	assert.ErrorContains(t, err, "256 MiB in all")
}
