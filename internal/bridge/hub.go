package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/kube"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/tcpservice"
)

// HubOptions are what a hub needs from its process.
type HubOptions struct {
	// Config has a hub block.
	Config *config.Config
	// Rules and Store are run by their owner.
	Rules *Rules
	Store *replica.Mirror
	// Replicas returns the last heartbeats of the others.
	Replicas func(context.Context) ([]report.Replica, error)
	// Reachable returns where other machines reach a listener.
	Reachable func(*net.TCPAddr) string
	Log       *slog.Logger
}

// Hub is one replica of the default router.
type Hub struct {
	*board

	options HubOptions
	// cluster is nil without Kubernetes.
	cluster     *kube.Cluster
	door        *door
	peerAddress string
	peers       *peers
	links       links
	settings    atomic.Pointer[config.Hub]
	token       atomic.Pointer[trust.Token]

	// live is the catalog that is in effect here.
	live atomic.Pointer[catalog.Catalog]

	mu       sync.Mutex
	progress progress
	tunnels  map[*link.Link]*tunnel
	leaving  bool
	own      *trust.Credentials
	// issuer is the fingerprint of the authority that own is from.
	issuer string
}

var _ Router = (*Hub)(nil)

// NewHub opens the hub's listener, and takes no connection yet.
func NewHub(options HubOptions) (_ *Hub, err error) {
	settings := options.Config.Hub
	h := &Hub{options: options, tunnels: map[*link.Link]*tunnel{}}
	if k := options.Config.Kubernetes; k != nil {
		if h.cluster, err = kube.Connect(k.Kubeconfig, settings.Namespace, settings.PodSelector); err != nil {
			return nil, err
		}
	}
	listener, err := listenTCP(settings.Listen)
	if err != nil {
		return nil, err
	}
	options.Log.Info("listening", "protocol", "hub", "address", listener.Addr().String())
	if h.peerAddress = settings.PeerAddress; h.peerAddress == "" {
		h.peerAddress = options.Reachable(listener.Addr().(*net.TCPAddr))
	}
	h.board = newBoard(h, settings.BridgeAddress, options.Log)
	h.door = &door{board: h.board, listener: listener, config: h.serverConfig, greet: h.greet}
	h.peers = newPeers(h)
	h.live.Store(&catalog.Catalog{})
	h.Reconfigure(options.Config)
	options.Rules.survey = func() []census { return h.peers.survey(context.Background()) }
	return h, nil
}

// PeerAddress returns where the hub's other replicas reach this one.
func (h *Hub) PeerAddress() string { return h.peerAddress }

// Reconfigure implements [Router].
func (h *Hub) Reconfigure(cfg *config.Config) {
	if cfg.Hub == nil {
		return
	}
	if last := h.settings.Swap(cfg.Hub); last == nil || last.JoinToken != cfg.Hub.JoinToken {
		if h.token.Swap(trust.NewToken(cfg.Hub.JoinToken)) != nil {
			h.log.Info("the new join token is in effect")
		}
	}
	h.limit.Store(int64(cfg.Hub.MaxConnections))
}

// Run implements [Router].
func (h *Hub) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer h.stop()
	tasks.Go(func() { h.door.run(ctx) })
	tasks.Go(func() { h.peers.run(ctx) })
	tasks.Go(func() { h.options.Store.Lead(ctx, provisionLease, h.provision) })

	changed, stop := h.options.Store.Subscribe()
	defer stop()
	var trouble complaint
	for ctx.Err() == nil {
		var again <-chan time.Time
		if h.options.Store.Health().Synced {
			err := h.ensureAuthority(ctx)
			if trouble.note(h.log, "the hub has no authority, and takes no node", err); !h.apply() || err != nil {
				again = time.After(rebindEvery)
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// apply puts the store's state into effect, and reports whether all of it could be.
func (h *Hub) apply() (whole bool) {
	c := h.options.Rules.catalog()
	h.live.Store(c)
	h.review()
	wanted := map[string]int{}
	for name, s := range c.Services {
		if s.OnHub() {
			wanted[name] = s.BridgePort
		}
	}
	unbound := h.ports.set(wanted)
	h.metrics.keep(func(service string) bool { return c.Services[service] != nil })
	for _, l := range h.links.of(func(id string) bool { return id != tcpservice.DefaultRouter && c.Nodes[id] == nil }) {
		h.log.Warn("cut off a node that has been removed", "address", l.RemoteAddr())
		l.Close()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.progress = progress{c.Head.Revision, unbound}
	for _, t := range h.tunnels {
		loop.Wake(t.changed)
	}
	return len(unbound) == 0
}

// Leave implements [Router]. The nodes link to another replica, and their connections here go on.
func (h *Hub) Leave() {
	h.door.listener.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaving = true
	for _, t := range h.tunnels {
		loop.Wake(t.changed)
	}
}

// Drain implements [Router].
func (h *Hub) Drain(ctx context.Context) {
	h.drain(ctx)
	h.links.retire(ctx)
	h.peers.links.retire(ctx)
}

// Warnings implements [Router].
func (h *Hub) Warnings() (warnings []string) {
	c := h.options.Rules.catalog()
	for _, err := range c.Unreadable {
		warnings = append(warnings, err.Error())
	}
	for name, s := range c.Services {
		if s.Provision.State == tcpservice.Failed && s.Provision.Version == s.Version {
			warnings = append(warnings, manifest.Reference(tcpservice.ServiceKind, name)+" has failed: "+s.Provision.Reason)
		}
	}
	slices.Sort(warnings)
	if more := len(warnings) - maxListed; more > 0 {
		warnings = append(warnings[:maxListed], fmt.Sprintf(`%d more warnings are in "sluice get services"`, more))
	}
	return warnings
}

func (h *Hub) serverConfig() (*tls.Config, error) {
	credentials, err := h.credentials()
	if err != nil {
		return nil, err
	}
	return credentials.Server(true), nil
}

func (h *Hub) greet(ctx context.Context, conn *tls.Conn) (serve func(), _ error) {
	peer, known := trust.PeerOf(conn)
	switch {
	case conn.ConnectionState().NegotiatedProtocol == trust.JoinProtocol:
		return nil, h.join(ctx, conn)
	case !known:
		return nil, errors.New("it is no node of this hub")
	case peer.ID == tcpservice.DefaultRouter:
		return func() { h.serveReplica(ctx, link.New(conn, false, &h.budget)) }, greeting(conn, nil)
	}
	return func() { h.serveNode(ctx, conn, peer) }, greeting(conn, h.checkMember(ctx, peer))
}

func (h *Hub) serveReplica(ctx context.Context, l *link.Link) {
	// They share one id, and there may be hundreds.
	defer h.peers.links.add(l.RemoteAddr(), l)()
	h.serveLink(ctx, l, func(stream *link.Stream, request link.Request) {
		switch request.Kind {
		case link.Connect:
			request.Relayed = true
			h.serveStream(stream, tcpservice.DefaultRouter, request, false)
		case link.Census:
			if stream.Accept() == nil && link.Write(stream, h.census()) == nil {
				_ = stream.CloseWrite() // the answer is whole either way
			}
		default:
			stream.Refuse(unknownKind(request))
		}
	})
}

func (h *Hub) census() census {
	h.mu.Lock()
	c := census{Replica: h.options.Store.ID, progress: h.progress, Nodes: map[string]presence{}}
	tunnels := slices.Collect(maps.Values(h.tunnels))
	h.mu.Unlock()
	for _, t := range tunnels {
		if p := t.presence(); t.link.Usable() && p.Since.After(c.Nodes[t.peer.ID].Since) {
			p.Replica = c.Replica
			c.Nodes[t.peer.ID] = p
		}
	}
	return c
}
