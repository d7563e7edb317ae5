package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/internal/route"
)

// addRouter makes the process a hub or a node, if its configuration says so.
func (p *process) addRouter() error {
	p.services = bridge.NewRules(p.mirror, p.first)
	switch {
	case p.first.Hub != nil:
		hub, err := bridge.NewHub(bridge.HubOptions{Config: p.first, Rules: p.services, Store: p.mirror, Replicas: p.roster.Others, Reachable: reachableAt, Log: p.log})
		if err != nil {
			return fmt.Errorf("hub: %w", err)
		}
		p.router, p.hubAddress = hub, hub.PeerAddress()
	case p.first.Node != nil:
		node, err := bridge.NewNode(bridge.NodeOptions{Config: p.first, Version: version(), Reachable: reachableAt, Log: p.log})
		if err != nil {
			return fmt.Errorf("node: %w", err)
		}
		p.router = node
	default:
		return nil
	}
	p.workers = append(p.workers, p.router.Run)
	return nil
}

// shutdown drains the proxy and the router. Both share the delay and the timeout, and
// the router's tunnels outlast the requests that may need them.
func (p *process) shutdown(ctx context.Context, server *route.Server) {
	if p.router == nil {
		p.proxy.Shutdown(ctx)
		return
	}
	routerCtx, cancel := context.WithDeadline(ctx, time.Now().Add(server.ShutdownDelay+server.DrainTimeout))
	defer cancel()
	p.router.Leave()
	p.proxy.Shutdown(ctx)
	p.router.Drain(routerCtx)
}
