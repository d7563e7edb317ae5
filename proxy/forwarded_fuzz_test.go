package proxy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// FuzzForwarding holds that nothing a client writes changes who it is taken for,
// whether it comes directly or through a trusted proxy that appends its address.
func FuzzForwarding(f *testing.F) {
	f.Add(`10.0.0.1, [::1]:80,"`, `for="[2001:db8::1]:1";proto=https, for=10.0.0.2:5`, "10.0.0.3")
	f.Add("", `by=a;For=_hidden;x="`, "fe80::1%a")
	trusted := route.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}}
	const client, proxy = "192.0.2.7", "10.0.0.9"
	f.Fuzz(func(t *testing.T, chain, forwarded, claimed string) {
		from := func(peer, chain, forwarded string) string {
			ex := &exchange.Exchange{Peer: &exchange.Peer{}, ClientIP: netip.MustParseAddr(peer)}
			ex.Peer.SetAddr(netip.AddrPortFrom(ex.ClientIP, 1))
			header := &ex.Request.Header
			header.Add(forwardedFor, chain)
			header.Add("Forwarded", forwarded)
			header.Add(realIP, claimed)
			forward(ex, trusted, "")
			require.Equal(t, ex.ClientIP.String(), string(header.Get(realIP)))
			require.True(t, ex.ClientIP.IsValid() && !ex.ClientIP.Is4In6() && ex.ClientIP.Zone() == "")
			require.True(t, strings.HasSuffix(", "+string(header.Get(forwardedFor)), ", "+peer))
			return ex.ClientIP.String()
		}
		require.Equal(t, client, from(client, chain, forwarded))
		require.Equal(t, client, from(proxy, chain+", "+client, forwarded))
		require.Equal(t, client, from(proxy, "", forwarded+", for="+client))
		from(proxy, chain, forwarded)
	})
}
