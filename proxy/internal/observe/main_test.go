package observe

import (
	"io"
	"net/netip"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func by(detail route.Detail) route.Metrics { return route.Metrics{Enabled: true, Detail: detail} }

func counting(t testing.TB, detail route.Detail) *Observer {
	t.Helper()
	o := New(io.Discard, false)
	t.Cleanup(o.Close)
	o.Configure(by(detail), false)
	return o
}

// proxied returns an exchange that an upstream has answered.
func proxied(status int) *exchange.Exchange {
	ex := &exchange.Exchange{Start: time.Now(), ClientIP: netip.MustParseAddr("192.0.2.7")}
	ex.Request.Method, ex.Request.Proto, ex.Response.Status = "GET", "HTTP/1.1", status
	ex.Record = exchange.Record{
		Host: []byte("app.test"), Target: []byte("/a?b=c"), Responder: exchange.Upstreams,
		Upstream: "10.0.0.1:80", Attempts: 1, UpstreamTime: 1500 * time.Microsecond,
	}
	return ex
}

// answered returns an exchange that reached no upstream. The failure may be nil.
func answered(responder string, status int, failure *exchange.Error) *exchange.Exchange {
	ex := proxied(status)
	ex.Record = exchange.Record{Host: ex.Record.Host, Target: ex.Record.Target, Responder: responder}
	ex.Failure = failure
	return ex
}

func tcp(ex *exchange.Exchange) *exchange.Exchange {
	ex.Request.Method, ex.Request.Proto = "CONNECT", exchange.ProtoTCP
	return ex
}

// busyRoute is the work of one request with everything switched on.
func busyRoute(t testing.TB, text, accessLog bool) func() {
	t.Helper()
	o := New(io.Discard, text)
	t.Cleanup(o.Close)
	o.Configure(by(route.ByLocation), accessLog)
	r, ex := o.Route(Labels{"shop", "app.test", "/"}), proxied(200)
	ex.Record.Sent, ex.Record.RequestID = 1024, []byte("0123456789abcdef0123456789abcdef")
	ex.Request.Header.Add("User-Agent", `Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0 "é"`)
	return func() { r.Finished(ex) }
}

func BenchmarkFinished(b *testing.B) {
	for _, c := range []struct {
		name            string
		text, accessLog bool
	}{{"metrics", false, false}, {"JSON", false, true}, {"text", true, true}} {
		b.Run(c.name, func(b *testing.B) {
			finish := busyRoute(b, c.text, c.accessLog)
			b.ReportAllocs()
			for b.Loop() {
				finish()
			}
		})
	}
}
