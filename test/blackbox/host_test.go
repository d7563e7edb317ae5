package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestHostIsFoundInAnyLegalSpelling(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, host := range []string{strings.ToUpper(p.Host), p.Host + ":8443", p.Host + ".", p.Host + ".:80", p.Host + ":"} {
			got, _ := p.Exchange(wire.Message{Host: host}, ok(""))
			assert.Equal(t, host, got.Host, "the upstream sees the client's spelling")
		}
	})
}

func TestHostsAreMatchedByPrecedence(t *testing.T) {
	t.Parallel()
	s := harness.Start(t,
		harness.Site("*", harness.Respond("any")),
		harness.Site("*.example.test", harness.Respond("wildcard")),
		harness.Host("WWW.Example.test", `aliases = ["alias.example.test", "*.alias.test"]`, harness.Location("/", harness.Respond("exact"))),
		harness.Site("bücher.test", harness.Respond("international")),
		harness.Site("192.0.2.1", harness.Respond("IPv4")),
		harness.Site("2001:db8::1", harness.Respond("IPv6")),
	)
	for _, protocol := range harness.ClientProtocols() {
		// The name in SNI has a host of its own, which must not attract the others' requests.
		client := s.Dial(t, protocol, "www.example.test")
		for host, want := range map[string]string{
			"www.example.test":          "exact",
			"alias.example.test":        "exact",
			"x.alias.test":              "exact",
			"%77ww.example.test":        "exact",
			"other.example.test":        "wildcard",
			"Other.Example.Test.:443":   "wildcard",
			"example.test":              "any",
			"two.labels.example.test":   "any",
			"notexample.test":           "any",
			"www.example.test.evil.net": "any",
			"xn--bcher-kva.test":        "international",
			"192.0.2.1:8080":            "IPv4",
			"[2001:db8::1]":             "IPv6",
			"[2001:DB8:0::0001]:8080":   "IPv6",
		} {
			assert.Equal(t, want, client.Send(wire.Message{Host: host}).Reply().Body, "%s over %v", host, protocol)
		}
	}
}

func TestRequestWithoutRouteGets404(t *testing.T) {
	t.Parallel()
	s := harness.Start(t,
		harness.Host("app.test", harness.Location("/api", harness.Respond("api"))),
		harness.Site("*.test", harness.Respond("wildcard")),
	)
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		assertOwnReply(t, 404, client.Send(wire.Message{Host: "unknown.example"}).Reply())
		assertOwnReply(t, 404, client.Get("/other"))
		assertOwnReply(t, 404, client.Send(wire.Message{Method: "POST", Target: "/other", Body: "unread"}).Reply())
	}
}

// RFC 9112 §3.2.2: the target's authority wins over Host.
func TestAbsoluteTargetIsForwardedInOriginForm(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for rest, want := range map[string]string{"/a/b?c=d": "/a/b?c=d", "": "/", "?c=d": "/?c=d"} {
			got, _ := p.Exchange(wire.Message{Target: scheme(p.ClientProtocol) + "://" + p.Host + ":81" + rest, Host: "other.test"}, ok(""))
			assert.Equal(t, want, got.Target)
			assert.Equal(t, p.Host+":81", got.Host)
			assert.Equal(t, p.Host+":81", got.Fields.Get("X-Forwarded-Host"))
		}
	})
}
