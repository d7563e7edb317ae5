package bridge

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/tcpservice"
)

func (n *Node) nameOf(id string) string {
	table := n.table.Load()
	for _, name := range []string{table.Upstreams[id].Name, table.Downstreams[id].Name, id} {
		if name != "" {
			return name
		}
	}
	return "this node"
}

func (n *Node) permit(c call) (string, error) {
	e := n.table.Load().Services[c.service]
	switch {
	case c.caller == tcpservice.DefaultRouter && e.Target == nil:
		return "", link.Later("the node %s has no connector for it yet", n.first.Name)
	case c.caller == "" && e.Port == 0, c.caller != "" && c.caller != tcpservice.DefaultRouter && !slices.Contains(e.Callers, c.caller):
		return "", forbiddenError{c.service}
	}
	return e.Connector, nil
}

func (n *Node) reach(ctx context.Context, c call) (link.Conn, error) {
	e := n.table.Load().Services[c.service]
	if e.Connector != c.connector || c.relayed && e.Target == nil {
		return nil, link.Later("%v", errWithdrawn)
	} else if e.Target != nil {
		return n.dial(ctx, *e.Target)
	}
	// Another node's request goes to a node below this one, and never on to the hub in this one's name.
	for _, id := range e.Via {
		l := n.down.to(id)
		if l == nil && c.caller == "" {
			l = n.up.to(id)
		}
		if l == nil {
			continue
		}
		// Whatever the reason, the hub is the one to judge, as tables change one after another.
		if conn, err := through(ctx, l, c, id == e.Site); err == nil {
			return conn, nil
		} else if n.up.to(tcpservice.DefaultRouter) == nil {
			return nil, err
		}
	}
	if c.caller != "" {
		return nil, link.Later("the node %s cannot reach it", n.first.Name)
	}
	if hub := n.up.to(tcpservice.DefaultRouter); hub != nil {
		return through(ctx, hub, c, false)
	}
	return nil, link.Later("the node %s is not connected to its hub", n.first.Name)
}

// dial tries a microservice's containers in random order.
func (n *Node) dial(ctx context.Context, target catalog.Target) (conn link.Conn, err error) {
	addresses := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	if target.Microservice != "" {
		n.mu.Lock()
		workload, known, engineErr := n.workloads[target.Microservice], n.workloads != nil, n.engineErr
		n.mu.Unlock()
		switch addresses = slices.Clone(workload.Addresses); {
		case engineErr != nil && !known:
			return nil, fmt.Errorf("the node %s cannot ask its Docker engine: %w", n.first.Name, engineErr)
		case len(addresses) == 0 && workload.Fault != nil:
			return nil, fmt.Errorf("%s: %w", target.Microservice, workload.Fault)
		case len(addresses) == 0: // it may be in the middle of a recreate
			return nil, link.Later("%s has no container that is running and healthy on the node %s", target.Microservice, n.first.Name)
		}
	}
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	for i, address := range addresses {
		share := connectPatience
		if i < len(addresses)-1 {
			share = time.Second
		}
		attempt, cancel := context.WithTimeout(ctx, share)
		conn, err = dialTarget(attempt, net.JoinHostPort(address.String(), strconv.Itoa(target.Port)))
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}
