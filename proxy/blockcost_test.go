//go:build !race

package proxy_test

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
)

func commonBlocks() []route.BlockSettings {
	return []route.BlockSettings{
		&route.RequestID{Header: "X-Request-Id"},
		&route.RateLimit{Requests: 1e9, Per: time.Second},
		&route.Headers{
			Request:  route.HeaderChanges{Set: map[string]string{"X-Client": "{client_ip}", "X-Team": "shop"}, Remove: []string{"X-Debug-*"}},
			Response: route.HeaderChanges{Set: map[string]string{"X-Frame-Options": "DENY"}, Remove: []string{"Server"}},
		},
	}
}

// throughBlocks returns a function that passes one request through the blocks, to a handler that answers at once.
func throughBlocks(t testing.TB, settings ...route.BlockSettings) func() {
	t.Helper()
	var handler exchange.Handler = exchange.HandlerFunc(func(ex *exchange.Exchange) error {
		ex.Response.Header.Add("Content-Type", "text/plain")
		ex.Response.SetStatic(http.StatusOK, nil)
		return nil
	})
	for _, s := range slices.Backward(settings) {
		block, err := blocks.New(s, blocks.Env{})
		require.NoError(t, err)
		t.Cleanup(func() { blocks.Close(block) })
		handler = blocks.Before("block", block, handler)
	}
	var peer exchange.Peer
	peer.SetAddr(netip.MustParseAddrPort("192.0.2.1:1234"))
	return func() {
		ex := exchange.New(exchange.NoClient{}, &peer)
		request, header := &ex.Request, &ex.Request.Header
		request.Method, request.Host, request.Target = http.MethodGet, header.KeepString("app.example.com"), header.KeepString("/users/%37?a=b")
		for _, name := range [...]string{"Accept", "User-Agent", "X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Real-IP", "X-Key"} {
			header.Add(name, "value")
		}
		header.Add("Origin", "https://app.example.com")
		if ex.Run(handler); ex.Response.Status != http.StatusOK {
			t.Fatalf("got %d", ex.Response.Status)
		}
		ex.Recycle()
	}
}

func TestBlocksThatOnlyEditHeadsAllocateNothing(t *testing.T) {
	once := throughBlocks(t, append(commonBlocks(),
		&route.IPFilter{Deny: route.Networks{{Prefix: netip.MustParsePrefix("198.51.100.0/24")}}},
		&route.RateLimit{Requests: 1e9, Per: time.Second, Key: route.RateLimitKey{Key: route.Key{Kind: route.HeaderKey, Name: "X-Key"}}},
		&route.CORS{Origins: []route.WebOrigin{"https://*.example.com"}, Methods: []string{http.MethodGet}},
		&route.Rewrite{StripPrefix: "/users", AddPrefix: "/v2", Host: "{host}.internal"},
		&route.Rewrite{Path: "/find?from={uri}"},
	)...)
	for range 10 {
		once()
	}
	assert.Zero(t, testing.AllocsPerRun(500, once))
}

// The difference between the two is what request_id, rate_limit and headers add to a request.
func BenchmarkCommonBlocks(b *testing.B) {
	for name, settings := range map[string][]route.BlockSettings{"without": nil, "with": commonBlocks()} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for once := throughBlocks(b, settings...); b.Loop(); {
				once()
			}
		})
	}
}
