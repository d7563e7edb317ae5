package blocks

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestAnAddressSetAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func() netip.Addr {
		last := byte(random.Uint32())
		return []netip.Addr{netip.AddrFrom4([4]byte{3: last}), netip.AddrFrom16([16]byte{15: last})}[random.IntN(2)]
	}
	for range 200 {
		var networks route.Networks
		for range random.IntN(20) {
			addr := address()
			networks = append(networks, route.Network{Prefix: netip.PrefixFrom(addr, addr.BitLen()-random.IntN(8)).Masked()})
		}
		set := newAddressSet(networks)
		for range 50 {
			addr := address()
			require.Equal(t, networks.Contains(addr), set.contains(addr), "%v in %v", addr, networks)
		}
	}
}

func TestIPFilterRefusesAClientWithoutAnAddress(t *testing.T) {
	filter := ipFilter{deny: addressSet{netip.MustParsePrefix("192.0.2.0/24")}}
	assert.False(t, filter.admits(netip.Addr{}))
}
