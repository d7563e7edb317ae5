package blackbox

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func corsFields(reply wire.Message) (fields wire.Fields) {
	for _, line := range reply.Fields.Normal() {
		if name, ok := strings.CutPrefix(strings.ToLower(line), "access-control-"); ok {
			fields = append(fields, name)
		}
	}
	return fields
}

func corsPreflight(client *wire.Client, origin, method string, fields ...string) wire.Message {
	fields = append(fields, "Origin: "+origin, "Access-Control-Request-Method: "+method)
	return client.Send(wire.Message{Method: http.MethodOptions, Fields: fields}).Reply()
}

const corsForSome = `cors {
	origins        = ["HTTPS://App.Example.com:443/", "https://*.example.org", "http://[::1]:3000", "https://bücher.example"]
	methods        = ["GET", "PUT"]
	headers        = ["Authorization", "Content-Type"]
	expose_headers = ["ETag", "X-Total"]
	credentials    = true
	max_age        = "1h"
}`

func TestCORSAnswersPreflightsItself(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: corsForSome}).Run(t, func(t *testing.T, p *harness.Pair) {
		const app = "https://app.example.com"
		const vary = "Origin, Access-Control-Request-Method, Access-Control-Request-Headers"
		reply := corsPreflight(p.Client, app, "PUT", "Access-Control-Request-Headers: authorization,content-type")
		assert.Equal(t, 204, reply.Status)
		assert.Equal(t, vary, reply.Fields.Get("Vary"))
		assert.Equal(t, wire.Fields{
			"allow-credentials: true", "allow-headers: authorization,content-type", "allow-methods: get, put", "allow-origin: " + app, "max-age: 3600",
		}, corsFields(reply))

		for _, reply := range []wire.Message{
			corsPreflight(p.Client, "https://other.test", "PUT"),
			corsPreflight(p.Client, app, "DELETE"),
			corsPreflight(p.Client, app, "PUT", "Access-Control-Request-Headers: authorization,x-other"),
		} {
			assertOwnReply(t, 403, reply)
			assert.Empty(t, corsFields(reply))
			assert.Equal(t, vary, reply.Fields.Get("Vary"))
		}
		p.Probe()

		up, _ := p.Exchange(wire.Message{Method: http.MethodOptions, Fields: wire.Fields{"Origin: " + app}}, ok(""))
		assert.Equal(t, http.MethodOptions, up.Method, "without a method to ask for, it is no preflight")
	})
}

func TestCORSReplacesTheUpstreamsFields(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: corsForSome}).Run(t, func(t *testing.T, p *harness.Pair) {
		get := func(fields ...string) wire.Fields {
			_, reply := p.Exchange(wire.Message{Fields: fields}, wire.Message{Status: 200, Fields: wire.Fields{
				"Access-Control-Allow-Origin: *", "access-control-expose-headers: Secret", "Vary: Accept",
			}})
			assert.Equal(t, []string{"Accept", "Origin"}, reply.Fields.Values("Vary"))
			return corsFields(reply)
		}
		for _, origin := range []string{"https://app.example.com", "https://a-1.example.org", "http://[::1]:3000", "https://xn--bcher-kva.example"} {
			assert.Equal(t, wire.Fields{"allow-credentials: true", "allow-origin: " + origin, "expose-headers: etag, x-total"}, get("Origin: "+origin))
		}
		for _, origin := range []string{
			"null", "", "http://app.example.com", "https://app.example.com:8443", "https://app.example.com.other.test", "https://*.example.org",
			"https://example.org", "https://.example.org", "https://a.b.example.org", "https://aexample.org", "https://other/.example.org",
		} {
			assert.Empty(t, get("Origin: "+origin), origin)
		}
		assert.Empty(t, get())
		assert.Empty(t, get("Origin: https://app.example.com", "Origin: https://other.test"))
	})
}

func TestCORSForAnyOriginIsOnEveryReplyAndRefusal(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", harness.Block("cors", `origins = ["*"]`, `methods = ["*"]`), hourlyLimit(1), harness.Respond("")))
	require.Equal(t, wire.Fields{"allow-origin: *"}, corsFields(s.Get("app.test/")))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		reply := client.Get("/", "Origin: https://a.test")
		assertOwnReply(t, 429, reply)
		assert.Equal(t, wire.Fields{"allow-origin: *"}, corsFields(reply))
		assert.False(t, reply.Fields.Has("Vary"))

		reply = corsPreflight(client, "https://a.test", "PURGE", "Access-Control-Request-Headers: authorization")
		assert.Equal(t, wire.Fields{"allow-headers: authorization", "allow-methods: purge", "allow-origin: *", "max-age: 600"}, corsFields(reply))
	})
}

func TestCORSMistakesAreRefused(t *testing.T) {
	t.Parallel()
	const some = "origins = [\"https://a.test\"]\n"
	assertBlockMistakes(t, "cors", map[string]string{
		``:                                       "needs origins",
		`!origins = []`:                          "is empty",
		`!origins = ["*", "https://a.test"]`:     "the others have no effect",
		`!origins = ["null"]`:                    "any page can take on",
		`!origins = ["a.test"]`:                  "is not a scheme, a host",
		`!origins = ["https://a.test/app"]`:      "is not a scheme, a host",
		`!origins = ["https://*"]`:               "is not a scheme, a host",
		`!origins = ["https://a*.test"]`:         "the whole first label",
		`!origins = ["https://a.test:70000"]`:    "port above",
		"origins = [\"*\"]\n!credentials = true": "list the origins",
		some + `!methods = ["get"]`:              `write "GET"`,
		some + `!methods = []`:                   "is empty",
		some + `!headers = ["A, B"]`:             "one whole name",
		some + `!headers = ["X-*"]`:              "one whole name",
		some + `!max_age = "1500ms"`:             "whole seconds",

		some + "credentials = true\n!expose_headers = [\"*\"]": "list the headers",
	})
}

func TestCORSAlwaysStatesItsSettings(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	always := func(origins string) string {
		return harness.Block("cors", "always = true", "origins = "+origins, "credentials = true", `methods = ["GET", "PUT"]`, `headers = ["X-A", "X-B"]`, `expose_headers = ["*"]`)
	}
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/", always(`["capacitor://localhost"]`), endpoint.HCL()),
		harness.Location("/any", always(`["*"]`), `ip_filter {
			deny     = ["127.0.0.1"]
			priority = 20
		}`, endpoint.HCL()),
	))
	assertStated := func(status int, origin string, reply wire.Message) {
		t.Helper()
		assert.Equal(t, status, reply.Status)
		for name, want := range map[string]string{
			"Allow-Origin": origin, "Allow-Credentials": "true", "Allow-Methods": "GET, PUT", "Allow-Headers": "X-A, X-B", "Expose-Headers": "*", "Max-Age": "600",
		} {
			assert.Equal(t, want, reply.Fields.Get("Access-Control-"+name), name)
		}
	}
	const app = "capacitor://localhost"
	client, own := s.Dial(t, wire.HTTP1, "app.test"), wire.Message{Status: 500, Fields: wire.Fields{"Access-Control-Max-Age: 1"}}
	assertStated(204, app, client.Send(wire.Message{Method: "OPTIONS", Fields: wire.Fields{"Origin: " + app, "Access-Control-Request-Method: DELETE"}}).Reply())
	assertStated(204, "*", client.Send(wire.Message{Method: "OPTIONS", Target: "/any"}).Reply())
	assertStated(403, "*", client.Get("/any"))

	call := client.Send(wire.Message{Fields: wire.Fields{"Origin: " + app}})
	origin.Answer(own)
	assertStated(500, app, call.Reply())

	call = client.Send(wire.Message{Method: "OPTIONS", Fields: wire.Fields{"Origin: https://other.test", "Access-Control-Request-Method: GET"}})
	origin.Answer(own)
	reply := call.Reply()
	assert.Equal(t, []string{"", "1", "Origin"}, []string{reply.Fields.Get("Access-Control-Allow-Origin"), reply.Fields.Get("Access-Control-Max-Age"), reply.Fields.Get("Vary")})
}
