package blackbox

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func errorPages(upstream string) string {
	return harness.Block("error_pages", "statuses = [401, 403, 404, 502]", `headers = { X-Service = "shop" }`, upstream)
}

// statusOrigin answers with the status in the query, and reads no body.
func statusOrigin(t *testing.T) string {
	t.Helper()
	return harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("WWW-Authenticate", "Basic")
		w.Header().Set("X-Own", "1")
		w.WriteHeader(status)
		fmt.Fprint(w, "own")
	})).HCL()
}

func TestErrorPagesReplaceTheListedStatusesWhoeverMadeThem(t *testing.T) {
	t.Parallel()
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		pages := errorPages(harness.Serve(t, protocol, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(r.Header.Get("X-Code"))
			w.WriteHeader(status)
			fmt.Fprint(w, r.Method, r.URL, r.ContentLength)
			for _, name := range []string{"X-Code", "X-Format", "X-Original-URI", "X-Service", "X_code", "X-Secret", "Range"} {
				fmt.Fprint(w, r.Header.Values(name))
			}
		})).HCL())
		s := harness.Start(t, harness.Host("app.test",
			harness.Location("/", pages, statusOrigin(t), harness.Block("headers", `request { set = { X-Secret = "s" } }`)),
			harness.Location("/down", pages, harness.NewEndpoint(t, wire.HTTP1).HCL()),
			harness.Location("/denied", pages, `ip_filter { allow = ["192.0.2.1"] }`, harness.Respond("secret")),
			harness.Location("/pageless", errorPages(harness.NewEndpoint(t, wire.HTTP1).HCL()), statusOrigin(t))))
		eachVersion(t, s, func(t *testing.T, client *wire.Client) {
			for target, status := range map[string]int{"/a?404": 404, "/a?401": 401, "/down": 502, "/denied": 403} {
				reply := client.Send(wire.Message{Method: "POST", Target: target, Body: "body",
					Fields: wire.Fields{"Accept: text/html", "X-Code: 1", "X_Code: 1", "X-Service: mine", "Range: bytes=0-1"}}).Reply()
				assert.Equal(t, status, reply.Status)
				assert.Equal(t, fmt.Sprintf("GET/ 0[%d][text/html][%s][shop][][][]", status, target), reply.Body)
				assert.Equal(t, status == 401, reply.Fields.Has("WWW-Authenticate"))
				assert.False(t, reply.Fields.Has("X-Own"))
			}
			assert.Equal(t, 404, client.Send(wire.Message{Method: "HEAD", Target: "/?404"}).Reply().Status)
			assert.Equal(t, "own", client.Get("/?500").Body)
			kept := client.Get("/pageless?404")
			assert.Equal(t, 404, kept.Status)
			assert.Equal(t, "own", kept.Body)
		})
	}
}

func TestAnErrorPageLearnsNoIdentityFromARefusedClient(t *testing.T) {
	t.Parallel()
	pages := errorPages(harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, slices.Sorted(maps.Keys(r.Header)))
	})).HCL())
	s := harness.Start(t, harness.Server(believeLoopback), harness.Site("app.test", pages, "request_id {}", `ip_filter { allow = ["192.0.2.1"] }`, harness.Respond("secret")))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		reply := client.Get("/", "Accept: text/html", "Accept-Encoding: br", "Accept-Language: de", "User-Agent: test", "User_Agent: test",
			"Remote-User: root", "Remote_User: root", "X-Forwarded-User: root", "Client-Cert: :AA==:", "Authorization: Bearer a", "Cookie: session=a")
		assert.Equal(t, "app.test[Accept Accept-Encoding Accept-Language User-Agent X-Code X-Format X-Forwarded-For X-Forwarded-Host "+
			"X-Forwarded-Proto X-Original-Uri X-Real-Ip X-Request-Id X-Service]", reply.Body)
	})
}

func TestALargeErrorPageArrivesWholeWithItsOwnStatus(t *testing.T) {
	t.Parallel()
	page := noise(1 << 20)
	s := harness.Start(t, harness.Site("app.test", statusOrigin(t), errorPages(harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		fmt.Fprint(w, page)
	})).HCL())))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for range 2 {
			reply := client.Get("/?404")
			assert.Equal(t, 200, reply.Status)
			assertSame(t, page, reply.Body)
		}
	})
}

func TestAClientThatLeavesEndsTheRequestForItsPage(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", statusOrigin(t), errorPages(endpoint.HCL())))
	stream := s.Dial(t, wire.H2C, "app.test").Send(wire.Message{Method: "GET", Target: "/?404"})
	asked := origin.Next()
	stream.Abort()
	asked.ExpectAborted()
}
