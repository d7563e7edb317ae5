package blocks

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// events takes each line of a log, and each call of a server.
type events chan string

func (e events) Write(line []byte) (int, error) {
	e <- string(line)
	return len(line), nil
}

func (e events) ServeHTTP(http.ResponseWriter, *http.Request) { e <- "called" }

func TestOnlyTheOperatorsBlocksCallLoopback(t *testing.T) {
	for name, settings := range map[string]func(url string) route.BlockSettings{
		"forward_auth": func(url string) route.BlockSettings { return &route.ForwardAuth{URL: url, Timeout: time.Minute} },
		"mirror": func(url string) route.BlockSettings {
			return &route.Mirror{Upstream: url, Percent: 100, MaxBody: route.MiB, MaxInFlight: 1, Timeout: time.Minute}
		},
		"jwt": func(url string) route.BlockSettings { return &route.JWT{JWKSURL: url, JWKSRefresh: time.Hour} },
		"oauth2": func(url string) route.BlockSettings {
			return &route.OAuth2{Issuer: url, CallbackPath: "/c", SignOutPath: "/s"}
		},
	} {
		for tenant, want := range map[bool]string{false: "called", true: "127.0.0.1 is a loopback address, which an Ingress may not reach: name a pod"} {
			happened := make(events, 16)
			server, log := httptest.NewServer(happened), slog.New(slog.NewTextHandler(happened, nil))
			var tasks sync.WaitGroup
			env := Env{Tenant: tenant, Log: log, Budgets: &Budgets{}, Upstreams: upstream.NewRegistry(log, nil), CookieKey: func() []byte { return nil }, Go: tasks.Go}
			env.Budgets.Resize(route.NewServer().Budgets)
			block, err := New(settings(server.URL), env)
			require.NoError(t, err)
			ex := budgetedExchange(zeros{1, io.EOF})
			_ = block.Handle(ex, exchange.HandlerFunc(func(ex *exchange.Exchange) error { return exchange.Discard(ex.Request.Body, 1<<20) }))
			assert.Contains(t, <-happened, want, name)
			ex.Recycle()
			Close(block)
			tasks.Wait()
			env.Upstreams.Close()
			server.Close()
		}
	}
}

func TestANamespaceGetsHalfOfWhatTheOthersLeave(t *testing.T) {
	var budgets Budgets
	budgets.Resize(route.Budgets{Compress: 1600})
	budgetOf := func(namespace string) *Budget {
		block, err := New(&route.Compress{}, Env{Tenant: true, Namespace: namespace, Budgets: &budgets})
		require.NoError(t, err)
		return block.(*compress).memory
	}
	drain := func(b *Budget) (taken int) {
		for b.Take(100) {
			taken += 100
		}
		return taken
	}
	a, b := budgetOf("a"), budgetOf("b")
	assert.Equal(t, 800, drain(a))
	runtime.GC()
	assert.Zero(t, drain(budgetOf("a")), "another block gains it nothing")
	assert.Equal(t, 400, drain(b))
	_, limit := a.Usage()
	assert.EqualValues(t, 600, limit, "so its caches shrink")
	assert.Equal(t, 400, drain(&budgets.compress), "the operator may have the rest")

	a.Give(800)
	b.Give(400)
	used, _ := budgets.compress.Usage()
	assert.EqualValues(t, 400, used)
	assert.Eventually(t, func() bool {
		runtime.GC()
		_, known := budgets.shares.Load("a")
		return !known
	}, time.Minute, time.Millisecond, "a namespace that has gone is forgotten")
}

func TestATenantsSessionOpensOnlyWithItsSecretOnItsHost(t *testing.T) {
	at := func(host string) *exchange.Exchange {
		ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
		ex.Request.Hostname = []byte(host)
		return ex
	}
	cookiesOf := func(secret string, tls *route.UpstreamTLS) loginCookies {
		settings := &route.OAuth2{Issuer: "https://id.test", ClientID: "shop", ClientSecret: secret, TLS: tls}
		return newLoginCookies(settings, Env{Tenant: true, CookieKey: func() []byte { return []byte("key") }})
	}
	login := at("a.test")
	require.NoError(t, cookiesOf("secret", nil).setSession(login, loginSession{Identity: idp.Identity{User: "u"}, Lifetime: time.Hour}))
	cookie, _, _ := strings.Cut(string(login.Response.Header.Get("Set-Cookie")), ";")
	opens := func(host string, cookies loginCookies) bool {
		ex := at(host)
		ex.Request.Header.Add("Cookie", cookie)
		_, ok := cookies.session(ex)
		return ok
	}
	assert.True(t, opens("a.test", cookiesOf("secret", nil)))
	assert.False(t, opens("b.test", cookiesOf("secret", nil)))
	assert.False(t, opens("a.test", cookiesOf("guess", nil)))
	assert.False(t, opens("a.test", cookiesOf("secret", &route.UpstreamTLS{InsecureSkipVerify: true})))
}
