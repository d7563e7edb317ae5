package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestForwardingFieldsFromStrangersAreReplaced(t *testing.T) {
	t.Parallel()
	harness.Pairs{Server: `trusted_proxies = ["192.0.2.0/24"]`}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{
			"X-Forwarded-For: 192.0.2.1", "x-forwarded-for: 192.0.2.2", "X-Forwarded-Proto: forged", "X-Forwarded-Host: forged",
			"X-Forwarded-Port: 1", "X-Forwarded-Prefix: /forged", "Forwarded: for=192.0.2.1", "X-REAL-IP: 192.0.2.1",
			"X_Forwarded_For: 192.0.2.1", "X-Forwarded_Host: forged", "X_Real_IP: 192.0.2.1",
		}}, ok(""))
		assert.Equal(t, wire.Fields{
			"x-forwarded-for: 127.0.0.1", "x-forwarded-host: " + p.Host,
			"x-forwarded-proto: " + scheme(p.ClientProtocol), "x-real-ip: 127.0.0.1",
		}, endToEnd(got.Fields).Without("Host").Normal())
	})
}

func TestForwardingFieldsCannotArriveAsTrailers(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		// Some servers merge trailers into the header.
		got, _ := p.Exchange(wire.Message{
			Method: "POST", Body: "body", Fields: wire.Fields{"Trailer: X-Sum, X-Forwarded-For, X-Real-IP"},
			Trailers: wire.Fields{"X-Sum: 1", "X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1"},
		}, ok(""))
		assert.Equal(t, wire.Fields{"x-sum: 1"}, got.Trailers.Normal())
	})
}

func TestForwardingFieldsFromTrustedProxiesAreBelieved(t *testing.T) {
	t.Parallel()
	harness.Pairs{Server: `trusted_proxies = ["127.0.0.1", "192.0.2.0/28"]`}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{
			"X-Forwarded-For: 203.0.113.66, 198.51.100.7", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https",
			"X-Forwarded-Host: public.test", "X-Forwarded-Port: 8443", "Forwarded: for=198.51.100.7",
		}}, ok(""))
		assert.Equal(t, "203.0.113.66, 198.51.100.7, 192.0.2.1, 127.0.0.1", got.Fields.Get("X-Forwarded-For"))
		assert.Equal(t, "198.51.100.7", got.Fields.Get("X-Real-IP"), "the rightmost address that is not trusted")
		assert.Equal(t, "https", got.Fields.Get("X-Forwarded-Proto"))
		assert.Equal(t, "public.test", got.Fields.Get("X-Forwarded-Host"))
		assert.Equal(t, "8443", got.Fields.Get("X-Forwarded-Port"))
		assert.Equal(t, "for=198.51.100.7, for=127.0.0.1", got.Fields.Get("Forwarded"))
		assert.Equal(t, p.Host, got.Host)

		got, _ = p.Exchange(wire.Message{Fields: wire.Fields{"X-Forwarded-For: 2001:db8::7"}}, ok(""))
		assert.Equal(t, "2001:db8::7", got.Fields.Get("X-Real-IP"))

		got, _ = p.Exchange(wire.Message{Fields: wire.Fields{"X-Forwarded-For: 203.0.113.66, unknown"}}, ok(""))
		assert.Equal(t, "127.0.0.1", got.Fields.Get("X-Real-IP"), "nothing beyond an unreadable entry is believed")

		got, _ = p.Exchange(wire.Message{}, ok(""))
		assert.Equal(t, "127.0.0.1", got.Fields.Get("X-Forwarded-For"))
		assert.Equal(t, scheme(p.ClientProtocol), got.Fields.Get("X-Forwarded-Proto"))
		assert.Equal(t, p.Host, got.Fields.Get("X-Forwarded-Host"))
	})
}

func TestOnlyATrustedProxySkipsTheHTTPSRedirect(t *testing.T) {
	t.Parallel()
	site := harness.Host("app.test", "self_signed = true", harness.Location("/", harness.Respond("served")))
	s := harness.Start(t, site)
	status := func(protocol wire.Protocol, fields ...string) int {
		return s.Dial(t, protocol, "app.test").Get("/", fields...).Status
	}
	plain := []wire.Protocol{wire.HTTP1, wire.H2C}
	for _, protocol := range plain {
		assert.Equal(t, 308, status(protocol, "X-Forwarded-Proto: https"))
	}

	s.Reconfigure(site, harness.Server(`trusted_proxies = ["127.0.0.0/8"]`))
	for _, protocol := range plain {
		assert.Equal(t, 200, status(protocol, "X-Forwarded-Proto: https"))
		assert.Equal(t, 308, status(protocol, "X-Forwarded-Proto: http"))
		assert.Equal(t, 308, status(protocol))
	}
}
