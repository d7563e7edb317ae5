package bridge

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/loop"
)

const (
	maxUpdate = 2 << 20
	// maxUnbound bounds the ports of which a node's troubles are kept.
	maxUnbound = 1000
	// assignEvery gathers a burst of changes into few tables.
	assignEvery = 50 * time.Millisecond
)

// tunnel is a node's link, for as long as it has a control stream.
type tunnel struct {
	hub     *Hub
	conn    *tls.Conn
	link    *link.Link
	peer    trust.Peer
	changed chan struct{}

	mu       sync.Mutex
	latest   *update
	observed presence
}

func (t *tunnel) presence() presence {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.observed
}

func (h *Hub) serveNode(ctx context.Context, conn *tls.Conn, peer trust.Peer) {
	l := link.New(conn, false, &h.budget)
	defer h.links.add(peer.ID, l)()
	if h.live.Load().Nodes[peer.ID] == nil { // since its greeting
		l.Close()
	}
	h.log.Info("a node is connected", "node", peer.Name, "address", l.RemoteAddr())
	defer h.log.Info("a node's tunnel has ended", "node", peer.Name, "address", l.RemoteAddr())
	var controlled atomic.Bool
	h.serveLink(ctx, l, func(stream *link.Stream, request link.Request) {
		switch {
		case request.Kind == link.Connect:
			request.Relayed = false
			h.serveStream(stream, peer.ID, request, true)
		case request.Kind != link.Control || controlled.Swap(true):
			stream.Refuse(unknownKind(request))
		case stream.Accept() == nil:
			t := &tunnel{hub: h, conn: conn, link: l, peer: peer, changed: make(chan struct{}, 1)}
			t.control(ctx, stream)
		}
	})
}

// controls reports whether a link is a tunnel's.
func (h *Hub) controls(l *link.Link) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tunnels[l] != nil
}

// control keeps the node's record and its table current, until either side ends the stream.
func (t *tunnel) control(ctx context.Context, stream *link.Stream) {
	h := t.hub
	h.mu.Lock()
	h.tunnels[t.link] = t
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.tunnels, t.link)
	}()

	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stream.Close()
	defer cancel()
	tasks.Go(func() {
		defer cancel()
		t.listen(stream)
	})

	a := assigner{tunnel: t, stream: stream, since: time.Now().UTC(), expires: t.peer.Expires, storing: rate.NewLimiter(1, 5)}
	for again := time.Hour; ; {
		select {
		case <-t.changed:
		case <-time.After(again):
		case <-ctx.Done():
			return
		}
		var err error
		if again, err = a.step(ctx); err != nil || !loop.Sleep(ctx, assignEvery) {
			return
		}
	}
}

func (t *tunnel) listen(stream *link.Stream) {
	for {
		u, err := link.Read[update](stream, maxUpdate)
		if err != nil {
			return
		}
		kept := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(u.Unbound))[:min(len(u.Unbound), maxUnbound)] {
			kept[fmt.Sprintf("%.63s", name)] = fmt.Sprintf("%.200s", u.Unbound[name])
		}
		u.Unbound = kept
		t.mu.Lock()
		t.latest = &u
		t.mu.Unlock()
		loop.Wake(t.changed)
	}
}
