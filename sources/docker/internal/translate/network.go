package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// address chooses where Sluice reaches an instance. It may return both an
// address and a warning, where that address probably does not work.
func address(w *Workload, instance Instance, label string, self *Self) (netip.Addr, error) {
	networks := preferred(instance.Networks)
	if label != "" {
		i := slices.IndexFunc(networks, func(n Network) bool { return n.Name == label })
		if i < 0 {
			return netip.Addr{}, fmt.Errorf("it gets no requests, because %s is %q and its networks are [%s]: name one of those in full", networkLabel, label, names(networks))
		}
		networks = networks[i : i+1]
	}
	if len(networks) == 0 {
		return netip.Addr{}, fmt.Errorf("it gets no requests, because it is on no network that Sluice can use: run `%s`", self.invitation(w))
	}
	first := networks[0]
	switch {
	case first.Driver == HostDriver && first.Address.IsValid():
		return first.Address, nil
	case first.Driver == HostDriver:
		return self.hostAddress()
	case self == nil && slices.Contains([]string{"overlay", "macvlan", "ipvlan"}, first.Driver):
		return first.Address, fmt.Errorf("its %s network %s is usually out of the host's reach: run Sluice in a container on that network", first.Driver, first.Name)
	case self == nil:
		return first.Address, nil
	}
	for _, n := range networks {
		if slices.ContainsFunc(self.Networks, func(own Network) bool { return own.Name == n.Name }) {
			return n.Address, nil
		}
	}
	join := connectCommand(first.Name, cmp.Or(self.Service, self.Name), self.Service != "")
	if label != "" {
		return first.Address, fmt.Errorf("the network %s, which %s names, is not one of Sluice's: run `%s`", label, networkLabel, join)
	}
	return netip.Addr{}, fmt.Errorf("it gets no requests, because it shares no network with Sluice: run `%s`", join)
}

// preferred puts bridges first, which the host can always reach, and then goes by name.
func preferred(networks []Network) []Network {
	return slices.SortedFunc(slices.Values(networks), func(a, b Network) int {
		return cmp.Or(trueFirst(a.Driver == "bridge", b.Driver == "bridge"), cmp.Compare(a.Name, b.Name))
	})
}

func names(networks []Network) string {
	var all []string
	for _, n := range networks {
		all = append(all, n.Name)
	}
	return strings.Join(all, ", ")
}

// hostAddress returns where Sluice finds the host's own network.
func (s *Self) hostAddress() (netip.Addr, error) {
	if s == nil {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
	}
	for _, n := range preferred(s.Networks) {
		if n.Driver == "bridge" && n.Gateway.IsValid() {
			return n.Gateway, nil
		}
	}
	return netip.Addr{}, errors.New("it gets no requests, because it uses the host's network and Sluice has no bridge to that: run `" + connectCommand("bridge", s.Name, false) + "`")
}

// invitation returns the command that puts a workload on a network of Sluice's.
func (s *Self) invitation(w *Workload) string {
	network := "NETWORK"
	if s != nil {
		own := preferred(s.Networks)
		if i := slices.IndexFunc(own, func(n Network) bool { return !w.Service || n.Driver == "overlay" }); i >= 0 {
			network = own[i].Name
		}
	}
	return connectCommand(network, w.Name, w.Service)
}

func connectCommand(network, name string, service bool) string {
	if service {
		return "docker service update --network-add " + network + " " + name
	}
	return "docker network connect " + network + " " + name
}
