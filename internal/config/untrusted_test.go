package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

const sha1Entry = "ann:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="

// lines turns each ";" into a line break.
func lines(text string) string { return strings.ReplaceAll(text, ";", "\n") }

func parseStored(text string) (route.State, error) {
	return ParseHost("A.example.com", text, Untrusted{Source: route.Store, Origin: "stored"})
}

func parseLabel(text string) ([]route.Location, *route.Backend, error) {
	return ParseLocation("a.example.com", route.Path{Text: "/app"}, text, Untrusted{Source: route.Docker, Origin: "label"})
}

// meaningOf parses a stored host, and leaves out where its parts were written.
func meaningOf(t *testing.T, text string) route.State {
	t.Helper()
	state, err := parseStored(text)
	require.NoError(t, err, text)
	return withoutOrigins(state)
}

func withoutOrigins(state route.State) route.State {
	for _, host := range state.Hosts {
		host.Origin = ""
		for i := range host.Locations {
			host.Locations[i].Origin = ""
		}
	}
	return route.State{Hosts: state.Hosts, Backends: state.Backends}
}

func TestAStoredHostMeansTheSameInBothSyntaxes(t *testing.T) {
	native := lines(`aliases = ["b.example.com"];basic_auth { htpasswd = "` + sha1Entry + `" };location "/" {;upstream "u:1" { weight = 2 };};location "/r" {;respond { body = "$${a} 100%" };}`)
	state, err := parseStored(native)
	require.NoError(t, err)
	host := state.Hosts[0]
	assert.Equal(t, []string{"a.example.com", "b.example.com"}, host.Names())
	assert.Equal(t, []string{"stored", "stored:3"}, []string{host.Origin, host.Locations[0].Origin})
	assert.Equal(t, "${a} 100%", host.Locations[1].Blocks[0].Settings.(*route.Respond).Body)
	assert.Equal(t, map[route.BackendID]*route.Backend{"store:a.example.com/": route.NewBackend(route.Upstream{Address: "u:1", Weight: 2})}, state.Backends)

	assert.Equal(t, meaningOf(t, native), meaningOf(t, "\ufeff\r\n"+`{"aliases": ["b.example.com"], "basic_auth": {"htpasswd": "`+sha1Entry+`"},
		"location": {"/": {"upstream": {"u:1": {"weight": 2}}}, "/r": {"respond": {"body": "$${a} 100%"}}}}`))
}

func TestUntrustedValuesAreOnlyLiterals(t *testing.T) {
	for _, value := range []string{
		`env("HOME")`, `file("a")`, `name`, `a.b`, `[for x in [1] : x]`, `{for x in [1] : x => x}`, `[1][0]`, `[1][*]`, `true ? "a" : "b"`,
		`1 + 1`, `1 -1`, `!true`, `("a")`, `"${"a"}"`, `"%{if true}a%{endif}"`, "<<E\n${1}\nE\n", `{a = b}`, `{[1][0] = "b"}`, `[a]`, strings.Repeat("-", 200_000) + "1",
	} {
		text := "respond {\nbody = " + value + "\n}"
		_, err := parseStored(text)
		assert.ErrorContains(t, err, "no function, variable", value)
		_, _, err = parseLabel(text)
		assert.ErrorContains(t, err, "no function, variable", value)
	}
	for _, value := range []string{`"${env(\"HOME\")}"`, `"\u0024{1}"`, `"%{for x in [1]}a%{endfor}"`, `{"${1}": "a"}`, `["a\n${1}"]`} {
		_, err := parseStored("{\n\"respond\": {\"body\": " + value + "}}")
		assert.ErrorContains(t, err, "stored:2: outside the configuration file", value)
	}
}

func TestAStoredHostIsConfinedAndBounded(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "a.example.com")
	enter(t, files{"a.pem": chain + key})
	numbered := func(format string, n int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, c := range []struct{ text, at, want string }{
		{`respond {};certificate {;pem = "a.pem";key = "a.pem";}`, ":3", "only the configuration file can name a file"},
		{`respond {};listen = [":1"]`, ":2", "listen opens a port"},
		{`respond {};locked = true`, ":2", "works only there"},
		{`location "/" {;upstream "unix:/run/a" {};}`, ":2", "a unix socket"},
		{`respond {};mirror { upstream = "unix:/run/a" }`, ":2", "a unix socket"},
		{`include = ["a.pem"]`, ":1", "Unsupported argument"},
		{`host "a" {;respond {};}`, ":1", "between the braces"},
		{``, "", "nothing to serve"},
		{`respond {};basic_auth {;user = "u";pass = "(redacted)";}`, ":4", "stands for a stored secret"},
		{`{"respond": {}, "headers": {"request": {"set": {"A": "(redacted)"}}}}`, ":1", `"A" in set is "(redacted)"`},
		{`respond {};headers {;request { set = { A = "1", "A" = "2" } };}`, ":3", "set has a key twice"},
		{`(redacted)`, "", "the whole text is redacted"},
		{`{"respond": {},;"ip_filter": null}`, ":2", "null is not a value"},
		{`{;"respond": {},;"colour": 1}`, ":3", "Use one of"},
		{`// note;{"respond": {}}`, ":2", "JSON has no comments"},
		{`{;"respond": {},;}`, ":3", "is not JSON"},
		{`{"respond": {"body": 1e999999999}}`, ":1", "out of range"},

		{strings.Repeat(" ", maxUntrustedSize+1), "", "limit of 256 KiB"},
		{`aliases = ` + strings.Repeat("[", 100), ":1", "at most 64 deep"},
		{`{"aliases": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`, ":1", "at most 64 deep"},
		{strings.Repeat(`a {};`, maxBraces+1), ":5001", "at most 5000 blocks"},
		{numbered(`location "/%d" {};`, maxLocations+1), ":1001", "at most 1000 locations"},
		{`location "/" {;` + numbered(`group "%d" {};`, maxGroups+1) + `}`, ":102", "at most 100 groups"},
		{`location "/` + strings.Repeat("a", maxPathLength) + `" {}`, ":1", "at most 4096 bytes"},
		{`aliases = [` + numbered(`"a%d",`, maxListItems+1) + `]`, ":1", "at most 1000 items"},
		{`headers {;request { set = {` + numbered(`a%d = "",`, maxMapEntries+1) + `} };}`, ":2", "at most 256 entries"},
		{`respond { body = "` + strings.Repeat("$ ", maxSeams) + `" }`, ":1", "at most 10000 further lines"},
		{`{"respond": {"body": "` + strings.Repeat(`\n`, 2*maxSeams) + `"}}`, ":1", "at most 10000 further lines"},
		{`location "^/` + strings.Repeat("a{1000}", 101) + `" {}`, ":1", "at most 100000 parts"},
		{`location "/" {;match { query = { a = "^` + strings.Repeat("a{1000}", 101) + `" } };}`, ":2", "at most 100000 parts"},
	} {
		_, err := parseStored(lines(c.text))
		var invalid *Error
		if assert.ErrorAs(t, err, &invalid, c.want) {
			assert.Equal(t, "stored"+c.at, invalid.First.Origin, c.want)
			assert.Contains(t, invalid.First.Message, c.want)
		}
	}

	_, err := parseStored(lines(`respond {};ip_filter { deny = [` + numbered(`"::%d",`, 2*maxListItems) + `] }`))
	assert.NoError(t, err)
}

func TestOnlyTheOperatorNamesATCPService(t *testing.T) {
	const mirror = `mirror { upstream = "service://db" }`
	_, err := parseStored(lines(`location "/" {;upstream "service://db" {};` + mirror + `;}`))
	assert.NoError(t, err)
	for _, source := range []route.Source{route.Docker, route.Kubernetes} {
		for text, want := range map[string]string{
			mirror:                                  "the operator's to publish",
			`upstream "service://db" {}`:            "cannot be written here",
			`forward_auth { url = "service://db" }`: "url must be a URL",
		} {
			_, _, err := ParseLocation("a.example.com", route.Path{Text: "/"}, text, Untrusted{Source: source})
			assert.ErrorContains(t, err, want, text)
		}
	}
}

func TestErrorsInJSONNeverShowASecret(t *testing.T) {
	for _, text := range []string{`{"basic_auth": {"pass": hunter2}}`, `{"basic_auth": {"pas": "hunter2"}}`, lines(`{"basic_auth": {;"pass": "${hunter2}"}}`)} {
		_, err := parseStored(text)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestALocationMayStandOnOneLine(t *testing.T) {
	const split = `balance = "hash";rate_limit {;requests = 100;per = "1m";};headers {;request {;set = { A = "} b = {", B = "c" };remove = ["D"];};};timeouts {;idle = "5s";}`
	want, backend, err := parseLabel(lines(split))
	require.NoError(t, err)
	require.Len(t, want, 1)
	assert.Equal(t, route.Hash, backend.Balance)
	assert.Equal(t, 5*time.Second, want[0].Timeouts.Idle)
	assert.Len(t, want[0].Blocks, 2)

	for _, gap := range []string{" ", " /* note */ ", " # note\r\n"} {
		got, _, err := parseLabel(strings.ReplaceAll(split, ";", gap))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestMistakesInALocationKeepTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		`rate_limit { requests = 1 per = 1 }`:      "is not a duration",
		`rate_limit { requests = 1 per = 1m }`:     "Missing newline",
		`rate_limit { requests = 1, per = "1m" }`:  "Unexpected comma",
		`rate_limit { requests = 1 requests = 2 }`: "requests may be set only once",
		`rate_limit { per = "1s" }`:                "needs requests",
		`rate_limit { reqests = 1 }`:               `"reqests" is not expected here. Did you mean "requests"?`,
		`compress { min_size = 1 colour = 1 }`:     "Unsupported argument",
		`compress {} compress {}`:                  "at label:2 already",
		`compress "a" {}`:                          "Extraneous label",
		`upstream "u:1" {}`:                        "cannot be written here",
		`respond {} balance = "hash"`:              "balance has no effect",
		`hash_by = "path"`:                         "hash_by has no effect",
	} {
		_, _, err := parseLabel(`body_limit { max = 1 buffer = true }` + "\n" + text + "\nrequest_id {}")
		var invalid *Error
		if assert.ErrorAs(t, err, &invalid, text) {
			assert.Equal(t, "label:2", invalid.First.Origin, text)
			assert.Contains(t, invalid.First.Message, want)
		}
	}
}

func TestALocationComesWithWhatItsBlocksOwn(t *testing.T) {
	locations, backend, err := parseLabel(``)
	require.NoError(t, err)
	assert.Equal(t, []route.Location{{Path: route.Path{Text: "/app"}, Origin: "label"}}, locations)
	assert.Equal(t, route.NewBackend(), backend)

	_, backend, err = parseLabel(`redirect { to = "https://example.org" }`)
	require.NoError(t, err)
	assert.Nil(t, backend)

	locations, _, err = parseLabel(`oauth2 { issuer = "https://id.example.com" client_id = "a" client_secret = "b" allow_anyone = true callback_path = "/back" }`)
	require.NoError(t, err)
	require.Greater(t, len(locations), 1)
	assert.Equal(t, route.Location{Path: route.Path{Text: "/back", Exact: true}, Origin: "label", Blocks: locations[0].Blocks}, locations[1])

	literal := route.Path{Text: "/a*", Exact: true, Literal: true}
	locations, _, err = ParseLocation("a", literal, ``, Untrusted{Source: route.Kubernetes})
	require.NoError(t, err)
	assert.Equal(t, literal, locations[0].Path)
	_, _, err = ParseLocation("a", literal, `exact = false`, Untrusted{Source: route.Kubernetes})
	assert.ErrorContains(t, err, "contradicts the path")
	_, _, err = parseLabel(`cache { priority = 0 } ip_filter { deny = ["::1"] }`)
	assert.ErrorContains(t, err, "would not guard cached replies")
}

// FuzzParseLocation holds that splitting lines changes nothing in text that is plain HCL, and moves no message out of the text.
func FuzzParseLocation(f *testing.F) {
	f.Add(`rate_limit { requests = 100  per = "1m" }`)
	f.Add(lines(`respond {;body = <<-E;  a = { b;  E;status = 201 # c;}`))
	f.Add(`headers { request { set = { a = "}", b : -1 } remove = ["c"] } } /* d */ exact = true`)
	f.Add(`{"respond": {"body": "$${a}"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		locations, backend, err := parseLabel(text)
		if err != nil {
			var invalid *Error
			require.ErrorAs(t, err, &invalid)
			var line int
			_, _ = fmt.Sscanf(invalid.First.Origin, "label:%d", &line) // a fault of the whole has none
			assert.LessOrEqual(t, line, 1+strings.Count(text, "\n")+strings.Count(text, "\r"))
		}
		d := Untrusted{Source: route.Docker}.decoder()
		if body := d.parseUntrusted("label", text, strictLines); body != nil {
			host := &route.Host{}
			want := d.loneLocation(host, route.Path{Text: "/app"}, &hcl.Block{Type: "location", Labels: []string{"/app"}, Body: body, DefRange: hcl.Range{Filename: "label"}})
			require.Equal(t, len(d.faults) > 0, err != nil)
			if err == nil {
				assert.Equal(t, host.Locations, locations)
				assert.Equal(t, want, backend)
			}
		}
	})
}

func BenchmarkParseHost(b *testing.B) {
	text := lines(`location "/" {;upstream "10.0.0.1:8080" { weight = 2 };upstream "10.0.0.2:8080" {};}`)
	b.ReportAllocs()
	for b.Loop() {
		_, err := parseStored(text)
		require.NoError(b, err)
	}
}

func TestSlipsOfTypingAreNotTakenForOperators(t *testing.T) {
	for text, want := range map[string]string{
		"respond {\nbody = <<EOT \nhi\nEOT\n}": "a:2: a heredoc opens with",
		"\nlocation “/” {}":                    `a:2: Invalid character U+201C: "Curly quotes"`,
		"aliases = ['*.a.test']":               "a:1: Invalid character: Single quotes",
	} {
		_, err := ParseHost("a", text, Untrusted{Source: route.Store})
		assert.ErrorContains(t, err, want)
	}
}
