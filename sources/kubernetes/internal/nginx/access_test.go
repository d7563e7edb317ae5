package nginx

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func admits(filter *route.IPFilter, addr netip.Addr) bool {
	has := func(n route.Network) bool { return n.Contains(addr) }
	return filter == nil || !slices.ContainsFunc(filter.Deny, has) && (filter.Allow == nil || slices.ContainsFunc(filter.Allow, has))
}

func TestTheFirstRuleThatMatchesDecides(t *testing.T) {
	type rule struct {
		allow bool
		text  string
	}
	random := rand.New(rand.NewPCG(1, 2))
	var clients []netip.Addr
	for i := range 32 {
		clients = append(clients, netip.MustParseAddr(fmt.Sprint("10.0.0.", i)), netip.MustParseAddr(fmt.Sprintf("fd00::%x", i)))
	}
	for range 2000 {
		var rules []rule
		var lists [2]accessList // the rules may be spread over two snippets
		split := random.IntN(8)
		for i := range random.IntN(8) {
			addr := clients[random.IntN(len(clients))]
			r := rule{random.IntN(2) == 0, netip.PrefixFrom(addr, max(0, addr.BitLen()-[]int{0, 1, 2, 3, 4, 128}[random.IntN(6)])).String()}
			if random.IntN(6) == 0 {
				r.text = "all"
			}
			rules = append(rules, r)
			require.NoError(t, lists[min(1, i/(split+1))].add(r.allow, r.text))
		}
		list := lists[0].then(lists[1])
		filter := list.filter()
		for _, client := range clients {
			first := slices.IndexFunc(rules, func(r rule) bool { return r.text == "all" || netip.MustParsePrefix(r.text).Contains(client) })
			if admits(filter, client) != (first < 0 || rules[first].allow) {
				require.Failf(t, "the filter decides otherwise", "%v under %v", client, rules)
			}
		}
	}
}

func TestTooManyRangesAreRefused(t *testing.T) {
	var list accessList
	for i := range 100 {
		require.NoError(t, list.add(true, fmt.Sprintf("fd00:%x::1", i)))
	}
	assert.ErrorContains(t, list.add(false, "::/0"), "more than 2000 ranges")
}

func TestAnIngresssAllowDoesNotEndTheConfigMapsRules(t *testing.T) {
	blocks := readAtRoot(map[string]string{"location-snippet": "deny all;"}, "configuration-snippet", "allow 10.0.0.1;").Location.Blocks
	i := slices.IndexFunc(blocks, func(b route.Block) bool { return b.Name == "ip_filter" })
	require.NotEqual(t, -1, i)
	filter := blocks[i].Settings.(*route.IPFilter)
	assert.True(t, admits(filter, netip.MustParseAddr("10.0.0.1")))
	assert.False(t, admits(filter, netip.MustParseAddr("10.0.0.2")))
}
