package bridge

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/tcpservice"
)

func (h *Hub) nameOf(id string) string {
	if id == "" {
		return "this replica"
	}
	return h.live.Load().NameOf(id)
}

func (h *Hub) permit(c call) (string, error) {
	live := h.live.Load()
	s := live.Services[c.service]
	switch ours := c.caller == "" || c.caller == tcpservice.DefaultRouter; {
	case s == nil && c.relayed:
		return "", link.Later("the service is not known to every replica yet")
	case s == nil && ours:
		return "", errors.New(`there is no such service: see "sluice get services"`)
	case s == nil, !ours && !s.GivenTo(live.Nodes[c.caller]):
		return "", forbiddenError{c.service}
	}
	return s.Connector(), nil
}

func (h *Hub) reach(ctx context.Context, c call) (link.Conn, error) {
	live := h.live.Load()
	s := live.Services[c.service]
	switch {
	case s == nil || s.Connector() != c.connector:
		return nil, link.Later("%v", errWithdrawn)
	case s.Site == tcpservice.DefaultRouter:
		return dialTarget(ctx, s.Address())
	case !live.Nodes[s.Site].Routes():
		return nil, live.Defect(s)
	}
	// A link without a control stream is one that the node is giving up, so another replica's is better.
	local := h.links.to(s.Site)
	if !c.relayed && !h.controls(local) {
		if peer := h.peers.linkToward(s.Site); peer != nil {
			conn, err := through(ctx, peer, c, true)
			if !link.IsTemporary(err) {
				return conn, err
			}
		}
		h.peers.hurry()
	}
	if local == nil {
		return nil, link.Later("its node %s is not connected", live.NameOf(s.Site))
	}
	return through(ctx, local, c, true)
}
