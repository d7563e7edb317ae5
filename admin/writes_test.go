package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestRouteIsCreatedChangedAndDeleted(t *testing.T) {
	f := newFixture(t)
	assertReply(t, f.put("App.Test.", "\ufeff"+site("one")), 201, `"name":"app.test"`, `"created"`)
	assertReply(t, f.put("app.test", site("one")), 200, `"unchanged"`)
	assert.EqualValues(t, 1, f.options.Mirror.Health().Head.Revision, "an unchanged route is not written")

	const inJSON = `{"location": {"/": {"respond": {"body": "two"}}}}`
	assertReply(t, f.put("app.test", inJSON), 200, `"configured"`)
	read := f.do("GET /api/v1/routes/APP.test", "")
	assert.JSONEq(t, inJSON, read.Body.String())
	assert.Equal(t, "application/json", read.Header().Get("Content-Type"))
	assert.Equal(t, `"2"`, read.Header().Get("ETag"))

	assertReply(t, f.do("DELETE /api/v1/routes/app.test", ""), 200, `"deleted"`)
	assertReply(t, f.do("GET /api/v1/routes/app.test", ""), 404, "NOT_FOUND")
	assertReply(t, f.do("DELETE /api/v1/routes/app.test", ""), 404, "NOT_FOUND")
	assertReply(t, f.do("GET /api/v1/routes", ""), 200, `"items":[]`)
}

func TestDryRunChecksButDoesNotWrite(t *testing.T) {
	f := newFixture(t)
	f.put("old.test", site("old"))
	assertReply(t, f.put("new.test?dryRun=true", site("new")), 200, `"created"`, `"dryRun":true`)
	assertReply(t, f.put("new.test?dryRun=true", "locaton {}"), 422, "VALIDATION_ERROR")
	assertReply(t, f.do("DELETE /api/v1/routes/old.test?dryRun=true", ""), 200, `"deleted"`)
	for _, query := range []string{"dryrun=true", "dryRun", "dryRun=yes", "dryRun=false&dryRun=true", "dryRun=true;"} {
		assertReply(t, f.put("new.test?"+query, site("new")), 400)
	}
	assert.EqualValues(t, 1, f.options.Mirror.Health().Head.Revision)
}

func TestPreconditions(t *testing.T) {
	f := newFixture(t)
	assertReply(t, f.put("app.test", site("one"), "If-Match: *"), 412)
	first := f.put("app.test", site("one"), "If-None-Match: *").Header().Get("ETag")
	assertReply(t, f.put("app.test", site("two"), `If-Match: "9", `+first), 200)
	for _, field := range []string{"If-Match: " + first, `If-Match: W/"2"`, `If-Match: "*"`, `If-Match: "1,2,3"`, "If-Match: ", "If-None-Match: *"} {
		assertReply(t, f.put("app.test", site("three"), field), 412, "PRECONDITION_FAILED")
		assertReply(t, f.do("DELETE /api/v1/routes/app.test", "", field), 412)
		assertReply(t, f.do("POST /api/v1/apply", routeManifest("app.test", site("three")), field), 412)
	}
	assertReply(t, f.do("GET /api/v1/routes/app.test", "", "If-Match: "+first), 412)
	assertReply(t, f.do("GET /api/v1/routes/app.test", "", "If-Match: 2"), 200)
	assert.Equal(t, site("two"), f.stored("app.test"))
}

func TestPutTakesOnlyTheWholeInsideOfAHost(t *testing.T) {
	f := newFixture(t)
	assertReply(t, f.put("a.test", site("a"), "Content-Range: bytes 0-9/100"), 400)
	assertReply(t, f.put("a.test", routeManifest("a.test", site("a"))), 422, "POST /api/v1/apply")
	assert.Empty(t, f.stored("a.test"))
}

func TestAliasesCountTowardTheLimitOfARequest(t *testing.T) {
	f := newFixture(t)
	var body strings.Builder
	for host := range store.MaxWrites / 1000 {
		var aliases []string
		for alias := range 999 {
			aliases = append(aliases, fmt.Sprintf(`"a%d.h%d"`, alias, host))
		}
		body.WriteString(routeManifest(fmt.Sprint("h", host), "aliases = ["+strings.Join(aliases, ",")+"]\nrespond {}"))
	}
	assertReply(t, f.do("POST /api/v1/apply", body.String()), 422, "fewer than 20000 names, aliases included: split it")
	assertReply(t, f.do("POST /api/v1/apply", strings.Replace(body.String(), `\"a0.h0\",`, "", 1)), 200)
}

func TestSecretIsRedactedAndKeptOnlyUnderItsVersion(t *testing.T) {
	f := newFixture(t)
	text := "basic_auth {\n  user = \"ops\"\n  pass = \"open-sesame\"\n}\n" + site("one")
	require.Equal(t, 201, f.put("app.test", text).Code)
	for _, path := range []string{"", "/app.test", "/app.test?format=manifest"} {
		read := f.do("GET /api/v1/routes"+path, "")
		assertReply(t, read, 200, "(redacted)")
		assert.NotContains(t, read.Body.String(), "sesame")
	}
	assertReply(t, f.do("POST /api/v1/apply", f.do("GET /api/v1/routes", "").Body.String()), 200, `"unchanged"`)

	stale := f.do("GET /api/v1/routes/app.test?format=manifest", "").Body.String()
	read := f.do("GET /api/v1/routes/app.test", "")
	edited := strings.Replace(read.Body.String(), "one", "two", 1)
	assertReply(t, f.put("app.test", edited), 422, "If-Match")
	assertReply(t, f.put("app.test", edited, "If-Match: *"), 422, "If-Match")
	assertReply(t, f.put("new.test", edited), 422, "redacted")
	assertReply(t, f.put("app.test", edited, "If-Match: "+read.Header().Get("ETag")), 200)
	assertReply(t, f.do("POST /api/v1/apply", stale), 412, "resourceVersion")
	assert.Equal(t, strings.Replace(text, "one", "two", 1), f.stored("app.test"))
}

func TestApplyStoresAllOrNothing(t *testing.T) {
	f := newFixture(t)
	good := routeManifest("a.test", site("a"))
	for bad, parts := range map[string][]string{
		routeManifest("b.test", "locaton {}"):                       {`"document":2`, `"line":7`, `"field":"spec.hcl"`, `"object":"route/b.test"`},
		routeManifest("b.test", `aliases = [env("HOME")]`):          {"env"},
		routeManifest("b.test", " "):                                {"empty"},
		routeManifest("b.test:80", site("b")):                       {`"field":"metadata.name"`},
		routeManifest("A.test", site("b")):                          {"twice"},
		strings.Replace(good, "hcl:", "hlc:", 1):                    {`"document":2`},
		strings.Replace(good, "Route", "route", 1):                  {`"suggestion":"Route"`},
		strings.NewReplacer("hcl", "HCL", "a.", "b.").Replace(good): {`"field":"spec.HCL"`, `"suggestion":"hcl"`},
	} {
		assertReply(t, f.do("POST /api/v1/apply", good+bad), 422, parts...)
	}
	assertReply(t, f.do("POST /api/v1/apply", "# nothing\n"), 422, "no manifest")
	assert.Empty(t, f.stored("a.test"))

	both := good + strings.Replace(routeManifest("b.test", site("b")), "{name:", "{namespace: shop, name:", 1)
	assertReply(t, f.do("POST /api/v1/apply", both), 200, `"revision":1`)
	assert.Equal(t, site("b"), f.stored("b.test"))
	assertReply(t, f.do("GET /api/v1/routes", ""), 200, `"namespace":"shop"`)
	assertReply(t, f.put("b.test", site("c")), 200, `"configured"`)
	assertReply(t, f.do("GET /api/v1/routes", ""), 200, `"namespace":"shop"`)
}

func TestNameBelongsToOneStoredHost(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, 201, f.put("a.test", aliased("www.test")).Code)
	assertReply(t, f.put("www.test", site("www")), 409, "NAME_TAKEN", "stored host a.test")
	assertReply(t, f.put("b.test", aliased("WWW.test")), 409, "stored host a.test")
	assertReply(t, f.put("b.test", aliased("a.test")), 409, "stored host a.test")
	assertReply(t, f.put("b.test", `{"\u0061liases": ["www.test"], "location": {"/": {"respond": {}}}}`), 409)
	assertReply(t, f.do("POST /api/v1/apply", routeManifest("b.test", aliased("x.test"))+routeManifest("c.test", aliased("x.test"))), 409, `"document":2`)

	moved := routeManifest("b.test", aliased("www.test")) + routeManifest("a.test", site("a"))
	assertReply(t, f.do("POST /api/v1/apply", moved), 200)
}

func TestWriteThatAnotherReplicaOvertakesIsJudgedAgain(t *testing.T) {
	type write struct{ host, text string }
	for name, c := range map[string]struct {
		first, second write
		fields        []string
		status        int
	}{
		"the same host":       {write{"a.test", site("other")}, write{"a.test", site("mine")}, nil, 200},
		"under If-Match":      {write{"a.test", site("other")}, write{"a.test", site("mine")}, []string{`If-Match: "1"`}, 412},
		"the same alias":      {write{"b.test", aliased("x.test")}, write{"c.test", aliased("x.test")}, nil, 409},
		"a name, then alias":  {write{"x.test", site("x")}, write{"c.test", aliased("x.test")}, nil, 409},
		"an alias, then name": {write{"b.test", aliased("x.test")}, write{"x.test", site("x")}, nil, 409},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			other := newReplica(t, f.store.Store)
			f.put("a.test", site("a"))
			f.store.beforeCommit = func() { other.put(c.first.host, c.first.text) }
			assertReply(t, f.put(c.second.host, c.second.text, c.fields...), c.status)
			assert.Equal(t, c.status == 200, f.stored(c.second.host) == c.second.text)
		})
	}
}

func TestRetriesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		other, n := newReplica(t, f.store.Store), 0
		f.store.beforeCommit = func() { n++; other.put("a.test", site(strconv.Itoa(n))) }
		assertReply(t, f.put("a.test", site("mine")), 409, "CONFLICT")
	})
}

func TestStoreThatIsDownOrReplacedRefusesWritesButNotReads(t *testing.T) {
	for name, spoil := range map[string]func(*faultyStore){
		"silent":             func(s *faultyStore) { s.hangsOnRead.Store(true) },
		"silent in a commit": func(s *faultyStore) { s.hangsOnCommit.Store(true) },
		"replaced":           func(s *faultyStore) { s.Store = memory.New() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.put("a.test", site("one"))
				spoil(f.store)
				start := time.Now()
				assertReply(t, f.put("a.test", site("two")), 503, "STORE_UNAVAILABLE")
				assert.Less(t, time.Since(start), 5*time.Second)
				assertReply(t, f.do("GET /api/v1/routes/a.test", ""), 200, `"one"`)
				assertReply(t, f.do("GET /api/v1/status", ""), 200)
			})
		})
	}
}

func TestUnreadableDocumentIsNeverOverwritten(t *testing.T) {
	for _, data := range []string{`{"schema":99,"body":{}}`, "damaged"} {
		f := newFixture(t)
		_, err := f.options.Mirror.Commit(t.Context(), store.Write{Key: replica.Hosts().Key("a.test"), Data: []byte(data)})
		require.NoError(t, err)
		assertReply(t, f.put("a.test", site("a")), 409, "UNREADABLE")
		assertReply(t, f.do("GET /api/v1/routes/a.test", ""), 409, "UNREADABLE")
		assertReply(t, f.do("GET /api/v1/routes", ""), 200, `"items":[]`, "a.test: it cannot be read")
		assertReply(t, f.do("DELETE /api/v1/routes/a.test", ""), 200)
		assertReply(t, f.put("a.test", site("a")), 201)
	}
}

func TestRouteThatWillNotBeServedIsStoredWithAWarning(t *testing.T) {
	f := newFixture(t)
	f.SetFileHosts([]*route.Host{{Name: "a.test", Aliases: []string{"www.test"}, Locked: true, Origin: "config.hcl:3"}, {Name: "b.test"}})
	assertReply(t, f.put("www.test", site("a")), 201, "locked host at config.hcl:3")
	assertReply(t, f.put("b.test", site("b")), 201, `"warnings":[]`)
	f.proxy.status.Listeners = nil
	assertReply(t, f.put("c.test", site("c")), 201, "set http_address")
}

func TestRouteStatusFollowsTheProxy(t *testing.T) {
	f := newFixture(t)
	for _, host := range []string{"a.test", "b.test", "x", "late.test"} {
		f.put(host, site(host))
	}
	f.proxy.status.Sources = []route.SourceStatus{{Name: route.Store, Revision: 3, Problems: []route.Problem{
		{Origin: "stored host a.test:2", Message: "a doubt"}, {Origin: "stored host x", Message: "a fault"},
	}}}
	f.proxy.status.Conflicts = []route.Conflict{{Name: "b.test", Loser: route.Claim{Source: route.Store, Origin: "stored host b.test"}}}
	for host, want := range map[string]string{"a.test": `"served","problems":["a doubt"]`, "b.test": `"shadowed"`, "x": `"invalid"`, "late.test": `"pending"`} {
		assertReply(t, f.do("GET /api/v1/routes/"+host+"?format=manifest", ""), 200, `"state":`+want)
	}
}

func TestBodyOverTheLimitIsRefused(t *testing.T) {
	f := newFixture(t)
	body := routeManifest("a.test", site("a"))
	body += strings.Repeat("\n", manifest.MaxSize-len(body))
	assertReply(t, f.do("POST /api/v1/apply", body), 200)
	assertReply(t, f.do("POST /api/v1/apply", body+"\n"), 413, "TOO_LARGE")

	r := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "http://localhost/api/v1/routes/b.test", unsized(body+"\n"))
	r.RemoteAddr = "127.0.0.1:1"
	assertReply(t, f.serve(r), 413, "TOO_LARGE")
}
