package blackbox

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestIPFilterDeniesFirstAndNeedsBothHostAndLocation(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{
		Server:   believeLoopback,
		Host:     `ip_filter { deny = ["192.0.2.9"] }`,
		Location: harness.Block("ip_filter", `allow = ["192.0.2.0/24", "2001:db8::/32", "127.0.0.1"]`, `deny = ["192.0.2.128/25"]`),
	}).Run(t, func(t *testing.T, p *harness.Pair) {
		for _, client := range []string{"192.0.2.1", "192.0.2.127", "::ffff:192.0.2.1", "2001:db8::1"} {
			_, reply := p.Exchange(wire.Message{Fields: wire.Fields{fromClient(client)}}, ok(""))
			assert.Equal(t, 200, reply.Status, client)
		}
		for _, client := range []string{"192.0.2.9", "::ffff:192.0.2.9", "192.0.2.128", "198.51.100.1", "2001:db9::1", "192.0.2.1, 198.51.100.1"} {
			reply := p.Client.Get("/", fromClient(client))
			assertOwnReply(t, 403, reply)
			assert.Contains(t, reply.Fields.Get("Proxy-Status"), "http_request_denied")
		}
		p.Probe()
	})
}

func TestIPFilterBelievesNoStrangersForwardingFields(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", `ip_filter { allow = ["192.0.2.1"] }`, harness.Respond("")))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		assertOwnReply(t, 403, client.Get("/", fromClient("192.0.2.1"), "X-Real-IP: 192.0.2.1", "Forwarded: for=192.0.2.1"))
	})
}

func TestIPFilterMistakesAreRefused(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "ip_filter", map[string]string{
		``:                               "would admit everybody",
		`deny = []`:                      "would admit everybody",
		"deny = [\"::1\"]\n!allow = []":  "could mean everybody or nobody",
		`!allow = ["192.0.2.0/33"]`:      "is not an IP address",
		`!deny = ["::1", "example.com"]`: "item 2",
	})
}
