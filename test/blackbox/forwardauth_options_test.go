package blackbox

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestForwardAuthShapesItsQuestion(t *testing.T) {
	t.Parallel()
	serviceAt, service := harness.Script(t, wire.HTTP1)
	upstreamAt, upstream := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", upstreamAt.HCL(), harness.Block("forward_auth",
		harness.Set("url", "http://"+serviceAt.Address+"/check/{header:Team}?from={escaped_uri}"), `method = "POST"`, `host = "auth.{host}"`,
		`headers = { X-Original-URL = "{uri}", X-Team = "{cookie:team}", X-Real-IP = "" }`, `rename_headers = { X-User = "Login", X-Role = "Role" }`)))
	client := s.Dial(t, wire.HTTP1, "app.test")
	stream := client.Send(wire.Message{Target: "/a?b&c", Fields: wire.Fields{"Team: x?y z", "X_Team: forged", "X-User: forged", "X_Role: forged"}})
	question := service.Answer(wire.Message{Status: http.StatusOK, Fields: wire.Fields{"Login: kim"}})
	assert.Equal(t, "POST auth.app.test/check/x%3Fy%20z?from=%2Fa%3Fb%26c", question.Method+" "+question.Host+question.Target)
	assert.Equal(t, "0", question.Fields.Get("Content-Length"))
	assert.Equal(t, []string{"/a?b&c"}, question.Fields.Values("X-Original-URL"))
	for _, name := range []string{"X-Team", "X_Team", "X-Real-IP", "X-User", "X_Role"} {
		assert.False(t, question.Fields.Has(name), name)
	}
	got := upstream.Answer(ok(""))
	assert.Equal(t, []string{"kim"}, got.Fields.Values("X-User"))
	assert.False(t, got.Fields.Has("X_Role") || got.Fields.Has("Login"))
	assert.Equal(t, http.StatusOK, stream.Reply().Status)

	assertOwnReply(t, http.StatusBadRequest, client.Send(wire.Message{Fields: wire.Fields{"Team: ../open"}}).Reply())
}

func TestForwardAuthStrictTakesOnlyAVerdict(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, "", "strict = true")
	client := s.Dial(t, wire.HTTP1, "app.test")
	for answered, want := range map[int]int{401: 401, 403: 403, 302: 500, 404: 500, 503: 500} {
		stream := client.Send(wire.Message{})
		s.service.Answer(wire.Message{Status: answered, Body: "inside", Fields: wire.Fields{"Location: /inside", "WWW-Authenticate: Bearer"}})
		reply := stream.Reply()
		assertOwnReply(t, want, reply)
		assert.NotContains(t, reply.Body, "inside")
		assert.False(t, reply.Fields.Has("Location"))
		assert.Equal(t, want == 401, reply.Fields.Has("WWW-Authenticate"))
	}
	down := harness.Start(t, harness.Site("app.test", "respond {}", harness.Block("forward_auth", "strict = true", harness.Set("url", "http://"+harness.ReserveAddress(t)))))
	assertOwnReply(t, 500, down.Get("app.test/"))
}

func TestForwardAuthSigninIsATemplate(t *testing.T) {
	t.Parallel()
	for signin, want := range map[string]string{
		"{scheme}://{authority}/start":                 "http://app.test:81/start?rd=http://app.test:81%2Fa%3Fb%26c",
		"https://id.{host}/start?x=1":                  "https://id.app.test/start?x=1&rd=http://app.test:81%2Fa%3Fb%26c",
		"https://{host}:{port}/start?rd={escaped_uri}": "https://app.test:81/start?rd=%2Fa%3Fb%26c",
	} {
		s := startForwardAuth(t, "", "strict = true", `cookies = "on_success"`, harness.Set("signin", signin))
		stream := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{Host: "app.test:81", Target: "/a?b&c"})
		s.service.Answer(wire.Message{Status: http.StatusUnauthorized, Fields: wire.Fields{"Set-Cookie: a=1"}})
		reply := stream.Reply()
		assert.Equal(t, want, reply.Fields.Get("Location"))
		assert.Equal(t, "a=1", reply.Fields.Get("Set-Cookie"))
	}
}

func TestForwardAuthCookiesFollowTheirPolicy(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"always", "on_success"} {
		s := startForwardAuth(t, "", "strict = true", harness.Set("cookies", policy))
		client := s.Dial(t, wire.HTTP1, "app.test")
		for _, status := range []int{200, 303, 403, 404, 500} {
			stream, cookie := client.Send(wire.Message{}), wire.Fields{"Set-Cookie: a=1"}
			if status == http.StatusForbidden {
				s.service.Answer(wire.Message{Status: status, Fields: cookie})
			} else {
				s.service.Answer(wire.Message{Status: http.StatusOK, Fields: cookie})
				s.upstream.Answer(wire.Message{Status: status})
			}
			assert.Equal(t, policy == "always" || status < 400, stream.Reply().Fields.Has("Set-Cookie"), "%s, %d", policy, status)
		}
	}
}

func TestForwardAuthRemembersAnswersByKey(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, "", `response_headers = ["X-User"]`,
		harness.Block("cache", `key = "{header:A}{header:B}"`, `for = { any = "1h", 403 = "0s" }`))
	client := s.Dial(t, wire.HTTP1, "app.test")
	const unasked = 0
	for i, step := range []struct {
		sent         wire.Fields
		answer, want int
		field, user  string
	}{
		{wire.Fields{"A: xy"}, 200, 200, "X-User: kim", "kim"},
		{wire.Fields{"A: xy", "X-User: forged"}, unasked, 200, "", "kim"},
		{wire.Fields{"A: x", "B: y"}, 401, 401, "X-User: lee", ""},
		{wire.Fields{"A: x", "B: y"}, unasked, 401, "", ""},
		{wire.Fields{"A: renewed"}, 200, 200, "Set-Cookie: a=1", ""},
		{wire.Fields{"A: renewed"}, 403, 403, "X-User: lee", ""},
		{wire.Fields{"A: renewed"}, 200, 200, "X-User: lee", "lee"},
		{wire.Fields{"Cookie: outside=the-key"}, 200, 200, "X-User: kim", "kim"},
		{nil, 401, 401, "X-User: none", ""},
	} {
		stream := client.Send(wire.Message{Fields: step.sent})
		if step.answer != unasked {
			s.service.Answer(wire.Message{Status: step.answer, Fields: wire.Fields{step.field}})
		}
		if step.want == http.StatusOK {
			assert.Equal(t, step.user, s.upstream.Answer(ok("")).Fields.Get("X-User"), i)
		}
		assert.Equal(t, step.want, stream.Reply().Status, i)
	}
}

func TestExemptClientsPassWithoutAnIdentity(t *testing.T) {
	t.Parallel()
	const exempt = `exempt = ["192.0.2.0/24"]`
	upstreamAt, upstream := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Server(believeLoopback),
		harness.Site("basic.test", upstreamAt.HCL(), harness.Block("basic_auth", exempt, `user = "a"`, `pass = "b"`, `user_header = "X-User"`, "keep_authorization = true")),
		harness.Site("forward.test", upstreamAt.HCL(), harness.Block("forward_auth", exempt, `response_headers = ["X-User", "Authorization"]`, harness.Set("url", "http://"+harness.ReserveAddress(t)))))
	for host, refusal := range map[string]int{"basic.test": 401, "forward.test": 503} {
		assertOwnReply(t, refusal, s.Get(host+"/", "X-Forwarded-For: 198.51.100.1"))
		stream := s.Dial(t, wire.HTTP1, host).Send(wire.Message{Fields: wire.Fields{"X-Forwarded-For: 192.0.2.1", "X-User: a", "Remote-User: a", "Authorization: Basic YTp4"}})
		got := upstream.Answer(ok("")).Fields
		assert.False(t, got.Has("X-User") || got.Has("Remote-User") || got.Has("Authorization"), host)
		assert.Equal(t, http.StatusOK, stream.Reply().Status)
	}
}

func TestForwardAuthMistakesAreRefused(t *testing.T) {
	t.Parallel()
	site := func(name string, lines ...string) string {
		return harness.Site(name, harness.Block("forward_auth", lines...), "respond {}")
	}
	const url = "url = \"http://auth.test\"\n"
	assertMarkedMistakes(t, site, map[string]string{
		`!url = "http://{host}/a"`:                                           "placeholder in its host",
		`!url = "http://auth.{path}"`:                                        "placeholder in its host",
		`!url = "http://auth{header:A}/a"`:                                   "placeholder in its host",
		`!url = "http://auth/{path} a"`:                                      "cannot stand in a URL",
		url + `!method = "get"`:                                              "capitals",
		url + `!host = "a/b"`:                                                "needs a host",
		url + `!headers = { host = "a" }`:                                    "use the setting host",
		url + `!signin = "https://{header:A}"`:                               "signin has a placeholder in its host",
		url + `!signin = "data://{host}/"`:                                   "must be a path",
		url + `!cookies = "never"`:                                           "on_success",
		url + `!rename_headers = { Host = "A" }`:                             "steers",
		url + harness.Block("cache", `key = "a"`, `!for = { "2xx" = "1m" }`): "neither a status",
	})
}
