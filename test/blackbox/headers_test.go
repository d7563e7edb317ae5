package blackbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestHeadersRemoveThenSetThenAdd(t *testing.T) {
	t.Parallel()
	changes := []string{`remove = ["x-gone", "X-Debug-*"]`, `set = { X-Set = "new" }`, `add = { X-Set = "more", X-Added = "2" }`}
	block := harness.Block("headers", harness.Block("request", changes...), harness.Block("response", changes...))
	overBothVersions(harness.Pairs{Location: block}).Run(t, func(t *testing.T, p *harness.Pair) {
		sent := wire.Fields{"X-Gone: 1", "X_Gone: 1", "X-Debug-Sql: 1", "X-Debugger: 1", "x-set: old", "X-Set: older", "X_Set: old", "X-Added: 1"}
		up, reply := p.Exchange(wire.Message{Fields: sent}, wire.Message{Status: 200, Fields: sent})
		for _, got := range []wire.Fields{up.Fields, reply.Fields} {
			assert.Equal(t, []string{"new", "more"}, got.Values("X-Set"))
			assert.Equal(t, []string{"1", "2"}, got.Values("X-Added"))
			assert.True(t, got.Has("X-Debugger"))
			assert.Equal(t, got, got.Without("X-Gone", "X_Gone", "X-Debug-Sql", "X_Set"))
		}
	})
}

func TestHeadersOfTheLocationAreNearerToTheUpstream(t *testing.T) {
	t.Parallel()
	block := func(who string) string {
		changes := fmt.Sprintf("set = { X-Last = %q }\nadd = { X-All = %[1]q }", who)
		return harness.Block("headers", harness.Block("request", changes), harness.Block("response", changes))
	}
	overBothVersions(harness.Pairs{Host: block("host"), Location: block("location")}).Run(t, func(t *testing.T, p *harness.Pair) {
		up, reply := p.Exchange(wire.Message{}, ok(""))
		assert.Equal(t, "location", up.Fields.Get("X-Last"))
		assert.Equal(t, []string{"host", "location"}, up.Fields.Values("X-All"))
		assert.Equal(t, "host", reply.Fields.Get("X-Last"))
		assert.Equal(t, []string{"location", "host"}, reply.Fields.Values("X-All"))
	})
}

func TestHeadersExpandToWhatTheClientSent(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(believeLoopback), harness.Host("app.test", harness.Location("/users/:id/*", targetEcho(t),
		harness.Block("rewrite", `path = "/other"`, `host = "other.test"`),
		harness.Block("headers", harness.Block("response", `set = {
			X-Request = "{method} {scheme}://{host}{uri} from {client_ip}"
			X-Parts   = "{path} {id} {*} {query}"
			X-Id      = "{request_id} {request_id}"
			Report-To = "{\"group\":{\"user\":{id}},\"text\":\"{{id}}\",\"empty\":{}}"
		}`)),
	)))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		const target = "//%75sers/a%0D%0Ab%20/c%2Fd%3F?e=%0A"
		reply := client.Send(wire.Message{Method: "PUT", Host: "App.Test:80", Target: target, Fields: wire.Fields{fromClient("2001:db8::1")}}).Reply()
		assert.Equal(t, "PUT http://app.test"+target+" from 2001:db8::1", reply.Fields.Get("X-Request"))
		assert.Equal(t, "//%75sers/a%0D%0Ab%20/c%2Fd%3F a%0D%0Ab%20 c%2Fd%3F e=%0A", reply.Fields.Get("X-Parts"))

		reply = client.Get("/users/7")
		assert.Equal(t, "/users/7 7", reply.Fields.Get("X-Parts"))
		assert.JSONEq(t, `{"group":{"user":7},"text":"{id}","empty":{}}`, reply.Fields.Get("Report-To"))
		first, second, _ := strings.Cut(reply.Fields.Get("X-Id"), " ")
		assert.Regexp(t, madeRequestID, first)
		assert.Equal(t, first, second)
	})
}

func TestHeadersChangeSluicesOwnReplies(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", "request_id {}", harness.NewEndpoint(t, wire.HTTP1).HCL(),
		harness.Block("headers", harness.Block("response", `remove = ["Server", "Date"]`, `set = { X-Frame-Options = "DENY" }`)),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		reply := client.Get("/")
		assertOwnReply(t, 502, reply)
		assert.Equal(t, "DENY", reply.Fields.Get("X-Frame-Options"))
		assert.False(t, reply.Fields.Has("Server"))
		assert.False(t, reply.Fields.Has("Date"))
	})
}

func TestHeadersLeaveAnUpgradeWorking(t *testing.T) {
	t.Parallel()
	blocks := "request_id {}\ncors { origins = [\"*\"] }\n" + harness.Block("headers", `response { remove = ["Up*", "Conn*"] }`)
	harness.Pairs{Clients: []wire.Protocol{wire.HTTP1}, Upstreams: []wire.Protocol{wire.HTTP1}, Location: blocks}.Run(t, func(t *testing.T, p *harness.Pair) {
		expectRelay(openTunnel(t, p.Client, p.Origin))
	})
}

func TestHeadersMistakesAreRefused(t *testing.T) {
	t.Parallel()
	in := func(side, line string) string { return side + " {\n!" + line + "\n}" }
	assertBlockMistakes(t, "headers", map[string]string{
		`request {}`:                                           "would change nothing",
		in("request", `set = { host = "a" }`):                  "use rewrite",
		in("request", `set = { Connection = "upgrade" }`):      "one hop only",
		in("request", `add = { Transfer-Encoding = "gzip" }`):  "frames each message itself",
		in("response", `remove = ["content-length"]`):          "frames each message itself",
		in("response", `remove = ["*"]`):                       "not the name of a header",
		in("response", `remove = ["X-*-Id"]`):                  "not the name of a header",
		in("response", `set = { "X A" = "1" }`):                "not the name of a header",
		in("response", `set = { X-A = "1\r\nSet-Cookie: a" }`): "cannot hold a line break",
		in("response", `set = { X-A = "1", x-a = "2" }`):       "twice",

		in("request", fmt.Sprintf(`add = { X-A = %q, X-B = %[1]q }`, strings.Repeat("{uri}", 33))): "holds 66 placeholders",
	})
}

func TestHeadersReadWhatTheyReplace(t *testing.T) {
	t.Parallel()
	block := harness.Block("headers",
		harness.Block("request", "skip_empty = true", "drop_underscores = true", `remove = ["X-Old"]`,
			`set = { X-A = "{header:X-A}-b", X-New = "{header:X-Old}", X-Empty = "{header:X_B}", X_Own = "1" }`),
		harness.Block("response", "statuses = [200, 404]", `set = { X-Mark = "1" }`),
	)
	overBothVersions(harness.Pairs{Location: block}).Run(t, func(t *testing.T, p *harness.Pair) {
		for status, marked := range map[int]bool{200: true, 404: true, 500: false} {
			up, reply := p.Exchange(wire.Message{Fields: wire.Fields{"X-A: a", "X-Old: old", "X-Empty: sent", "X_B: 1"}}, wire.Message{Status: status})
			assert.Equal(t, []string{"a-b", "old", "1"}, []string{up.Fields.Get("X-A"), up.Fields.Get("X-New"), up.Fields.Get("X_Own")})
			assert.Equal(t, up.Fields, up.Fields.Without("X-Old", "X-Empty", "X_B"))
			assert.Equal(t, marked, reply.Fields.Has("X-Mark"), status)
		}
	})
	assertBlockMistakes(t, "headers", map[string]string{
		"!request {\nremove = [\"A\"]\nstatuses = [200]\n}": "only replies have",
		"response {\nremove = [\"A\"]\n!statuses = [9]\n}":  "from 100 to 599",
		"!response { drop_underscores = true }":             "move it to request",
	})
}
