package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// forwardAuthSite is a site whose authentication service and upstream the test scripts.
type forwardAuthSite struct {
	*harness.Sluice
	service, upstream *wire.Origin
	serviceAddress    string
}

func startForwardAuth(t *testing.T, server string, lines ...string) forwardAuthSite {
	serviceAt, service := harness.Script(t, wire.HTTP1)
	upstreamAt, upstream := harness.Script(t, wire.HTTP1)
	block := harness.Block("forward_auth", append(lines, harness.Set("url", "http://"+serviceAt.Address+"/api/authz/forward-auth?x=1"))...)
	return forwardAuthSite{harness.Start(t, harness.Server(server), harness.Site("app.test", block, upstreamAt.HCL())), service, upstream, serviceAt.Address}
}

// The fields and replies are those of Authelia's forward-auth endpoint.
func TestForwardAuthDescribesTheRequestAndCopiesTheIdentity(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, `trusted_proxies = ["127.0.0.1"]`, `response_headers = ["Remote-User", "Remote-Groups", "Remote-Name", "Authorization"]`)
	for _, protocol := range harness.ClientProtocols() {
		stream := s.Dial(t, protocol, "app.test").Send(wire.Message{Method: "PUT", Host: "APP.test.:8443", Target: "/x/../a%2Fb?c=d", Body: "upload", Fields: wire.Fields{
			"Cookie: session=1", "Authorization: Basic eDp5", "Accept: text/html", "X-Forwarded-For: 192.0.2.66, 192.0.2.1",
			"X-Forwarded-Method: forged", "X-Forwarded-Host: forged", "X-Forwarded-Uri: forged", "X_Forwarded_Uri: forged", "Forwarded: host=forged",
			"X-Original-URL: forged", "X_Original_URL: forged", "X-Original-Method: forged", "X-Original-URI: forged", "X-Auth-Request-Redirect: forged",
			"Remote-User: forged", "Remote_Name: forged", "Remote-Email: forged", "X_Auth_Request_User: forged", "If-None-Match: *", "Content-Type: text/plain",
		}})
		question := s.service.Answer(wire.Message{Status: http.StatusOK, Body: "200 OK", Fields: wire.Fields{
			"Remote-User: ops", "Remote-Groups: a,b", "Remote-Groups: c", "Remote-Email: not asked for", "Set-Cookie: session=2", "Set-Cookie: other=3",
		}})
		assert.Equal(t, "GET "+s.serviceAddress+"/api/authz/forward-auth?x=1", question.Method+" "+question.Host+question.Target)
		assert.True(t, question.HeadOnly)
		assert.Equal(t, wire.Fields{
			"Cookie: session=1", "Authorization: Basic eDp5", "Accept: text/html", "X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1",
			"X-Forwarded-Method: PUT", "X-Forwarded-Proto: " + scheme(protocol), "X-Forwarded-Host: app.test:8443", "X-Forwarded-Uri: /a%2Fb?c=d",
			"X-Original-Method: PUT", "X-Original-URL: " + scheme(protocol) + "://app.test:8443/a%2Fb?c=d",
		}.Normal(), question.Fields.Without("Host").Normal())

		got := s.upstream.Answer(wire.Message{Status: http.StatusOK, Body: "done", Fields: wire.Fields{"Set-Cookie: own=4"}})
		assert.Equal(t, "upload", got.Body)
		assert.Equal(t, []string{"ops"}, got.Fields.Values("Remote-User"))
		assert.Equal(t, []string{"a,b", "c"}, got.Fields.Values("Remote-Groups"))
		for _, name := range []string{"Remote_Name", "Remote-Email", "X_Auth_Request_User", "Authorization"} {
			assert.False(t, got.Fields.Has(name), name)
		}
		assert.Equal(t, []string{"own=4", "session=2", "other=3"}, stream.Reply().Fields.Values("Set-Cookie"))
	}
}

func TestForwardAuthRemovesIdentityThatTheServiceDoesNotSupply(t *testing.T) {
	t.Parallel()
	service := harness.Serve(t, wire.HTTP1TLS, harness.Named("yes"))
	block := harness.Block("forward_auth", harness.Set("url", "https://"+service.Address), `response_headers = ["Remote-User"]`,
		harness.Block("tls", harness.Set("ca", service.CA.PEM)))
	authPairs(block).Run(t, func(t *testing.T, p *harness.Pair) { assertIdentityIsNotForged(t, p, "Cookie: a=b", "Remote-User") })
}

func TestForwardAuthPassesOnRefusalsAndDeniesAllElse(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, "")
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		for _, refusal := range []wire.Message{
			{Status: http.StatusFound, Fields: wire.Fields{"Location: https://auth.test/?rd=x", "Set-Cookie: a=1", "Set-Cookie: b=2"}, Body: "Found"},
			{Status: http.StatusSeeOther, Fields: wire.Fields{"Location: https://auth.test/?rm=POST"}},
			{Status: http.StatusUnauthorized, Fields: wire.Fields{`Www-Authenticate: Basic realm="x"`, "Www-Authenticate: Bearer"}},
			{Status: http.StatusForbidden, Fields: wire.Fields{"Content-Type: text/html"}, Body: noise(40_000)},
		} {
			stream := client.Send(wire.Message{})
			s.service.Answer(refusal)
			reply := stream.Reply()
			assert.Equal(t, refusal.Status, reply.Status)
			assert.Equal(t, refusal.Fields.Normal(), endToEnd(reply.Fields).Without("Date", "Server").Normal())
			assertSame(t, refusal.Body, reply.Body)
		}
		for _, status := range []int{http.StatusFound, http.StatusNotModified, http.StatusBadRequest, http.StatusNotFound, http.StatusInternalServerError} {
			stream := client.Send(wire.Message{})
			s.service.Answer(wire.Message{Status: status, Fields: wire.Fields{"X-Internal: 127.0.0.1"}})
			assertOwnReply(t, http.StatusServiceUnavailable, stream.Reply())
		}
		stream := client.Send(wire.Message{Target: "/admitted"})
		s.service.Answer(wire.Message{Status: http.StatusAccepted})
		assert.Equal(t, "/admitted", s.upstream.Answer(ok("")).Target, "no refused request came before it")
		assert.Equal(t, http.StatusOK, stream.Reply().Status)
	}
	s.AwaitLog("authentication service failed", "answered 302")
}

func TestForwardAuthSendsTheClientToSignIn(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, "", `signin = "https://auth.test/start?theme=dark"`, `signin_parameter = "next"`)
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		stream := client.Send(wire.Message{Target: "/a?b=c&rd=d"})
		s.service.Answer(wire.Message{Status: http.StatusUnauthorized, Fields: wire.Fields{"Set-Cookie: a=1"}})
		reply := stream.Reply()
		assert.Equal(t, http.StatusFound, reply.Status)
		assert.Equal(t, "https://auth.test/start?theme=dark&next="+scheme(protocol)+"%3A%2F%2Fapp.test%2Fa%3Fb%3Dc%26rd%3Dd", reply.Fields.Get("Location"))
		assert.Equal(t, "a=1", reply.Fields.Get("Set-Cookie"))

		stream = client.Send(wire.Message{})
		s.service.Answer(wire.Message{Status: http.StatusForbidden})
		assert.Equal(t, http.StatusForbidden, stream.Reply().Status)
	}
}

func TestForwardAuthDeniesWhenTheServiceFails(t *testing.T) {
	t.Parallel()
	service := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/huge":
			fmt.Fprint(w, strings.Repeat("x", 300<<10))
		case "/endless":
			for http.NewResponseController(w).Flush() == nil && r.Context().Err() == nil {
				fmt.Fprint(w, "x")
				time.Sleep(brief / 10)
			}
		default:
			<-r.Context().Done()
		}
	}))
	urls := []string{harness.ReserveAddress(t), service.Address + "/silent", service.Address + "/endless", service.Address + "/huge"}
	var sites []string
	for i, url := range urls {
		block := harness.Block("forward_auth", harness.Set("url", "http://"+url), harness.Set("timeout", brief.String()))
		sites = append(sites, harness.Site(fmt.Sprintf("h%d.test", i), block, harness.Respond("private")))
	}
	s := harness.Start(t, sites...)
	for i := range urls {
		assertOwnReply(t, http.StatusServiceUnavailable, s.Get(fmt.Sprintf("h%d.test/", i)))
	}
}

func TestForwardAuthStopsAskingWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	s := startForwardAuth(t, "", `timeout = "1h"`)
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		stream := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		question := s.service.Next()
		stream.Abort()
		question.ExpectAborted()
	}
}
