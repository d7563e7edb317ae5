package bridge

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/sources/docker"
)

// NodeOptions are what a node needs from its process.
type NodeOptions struct {
	// Config has a node block.
	Config  *config.Config
	Version string
	// Reachable returns where other machines reach a listener.
	Reachable func(*net.TCPAddr) string
	Log       *slog.Logger
}

// Node is a router that dials out to a hub.
type Node struct {
	*board

	// first has the settings that need a restart.
	first    *config.Node
	version  string
	settings atomic.Pointer[config.Node]
	token    atomic.Pointer[trust.Token]
	identity *identityFile
	copy     *localcopy.Copy[savedTable]
	// door is nil unless the node is an interior one, and compose unless it asks an engine.
	door      *door
	advertise string
	compose   *docker.Compose
	// up has the links that this node has dialled, and down those that it has accepted.
	up, down links
	tasks    sync.WaitGroup

	table atomic.Pointer[catalog.Table]
	// assigned wakes the loop that puts a table into effect, and reconfigured the one that waits to try the hub again.
	assigned, reconfigured chan struct{}

	mu sync.Mutex
	// session is the control stream that is in charge, or nil.
	session *session
	// workloads is by name, and nil until the engine has answered.
	workloads map[string]docker.ComposeService
	engineErr error
	hubErr    error
	unbound   map[string]string
	problems  []string
}

var _ Router = (*Node)(nil)

// savedTable lets a node that restarts while the hub is away serve what does not pass through it.
type savedTable struct {
	NodeID string        `json:"nodeId"`
	Table  catalog.Table `json:"table"`
}

// NewNode reads or makes the node's key, and opens the listener of an interior one.
func NewNode(options NodeOptions) (_ *Node, err error) {
	settings := options.Config.Node
	n := &Node{
		first: settings, version: options.Version, assigned: make(chan struct{}, 1), reconfigured: make(chan struct{}, 1),
		copy: localcopy.New[savedTable](settings.IdentityFile+".table", options.Log), hubErr: errors.New("it has not answered yet"),
	}
	n.board = newBoard(n, settings.BridgeAddress, options.Log)
	if n.identity, err = openIdentity(settings.IdentityFile, settings.Name); err != nil {
		return nil, err
	}
	n.table.Store(&catalog.Table{})
	if saved, _, ok := n.copy.Load(); ok && n.identity.credentials() != nil && saved.NodeID == n.identity.credentials().ID {
		n.table.Store(&saved.Table)
	}
	if settings.Docker {
		if n.compose, err = docker.NewCompose(settings.DockerEndpoint); err != nil {
			return nil, err
		}
	}
	if settings.RouterMode == tcpservice.Interior {
		if err := n.openDoor(options.Reachable); err != nil {
			return nil, err
		}
	}
	n.Reconfigure(options.Config)
	return n, nil
}

// Reconfigure implements [Router].
func (n *Node) Reconfigure(cfg *config.Config) {
	if cfg.Node == nil {
		return
	}
	if last := n.settings.Swap(cfg.Node); last == nil || last.JoinToken != cfg.Node.JoinToken {
		n.token.Store(trust.NewToken(cfg.Node.JoinToken))
	}
	n.limit.Store(int64(cfg.Node.MaxConnections))
	loop.Wake(n.reconfigured)
	n.change(func() {})
}

// change edits what the hub is told of.
func (n *Node) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if edit(); n.session != nil {
		loop.Wake(n.session.changed)
	}
}

// Run implements [Router].
func (n *Node) Run(ctx context.Context) {
	defer n.tasks.Wait()
	defer n.stop()
	n.tasks.Go(func() { n.copy.Run(ctx) })
	n.tasks.Go(func() { n.keepHub(ctx) })
	if n.door != nil {
		n.tasks.Go(func() { n.door.run(ctx) })
	}
	if n.compose != nil {
		n.tasks.Go(func() { n.compose.Watch(ctx, n.engineAnswered) })
	}
	upstreams := map[upstream]context.CancelFunc{}
	for ctx.Err() == nil {
		var again <-chan time.Time
		if !n.apply(ctx, upstreams) {
			again = time.After(rebindEvery)
		}
		select {
		case <-n.assigned:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// apply puts the latest table into effect, and reports whether all of it could be.
func (n *Node) apply(ctx context.Context, upstreams map[upstream]context.CancelFunc) (whole bool) {
	n.mu.Lock()
	table, s, sequence := n.table.Load(), n.session, n.session.received()
	n.mu.Unlock()

	n.review()
	wanted := map[string]int{}
	for name, e := range table.Services {
		if e.Port != 0 && n.first.RouterMode != tcpservice.NoRouter {
			wanted[name] = e.Port
		}
	}
	unbound := n.ports.set(wanted)
	n.metrics.keep(func(service string) bool {
		_, known := table.Services[service]
		return known
	})
	n.linkAsAssigned(ctx, table, upstreams)
	n.change(func() {
		if n.unbound = unbound; s != nil {
			s.applied = sequence
		}
	})
	return len(unbound) == 0
}

func (n *Node) engineAnswered(services []docker.ComposeService, err error) {
	n.change(func() {
		if err != nil && n.engineErr == nil {
			n.log.Info("the node cannot ask its Docker engine for microservices", "error", err, "remedy", "set docker_endpoint in the node block, or docker = false")
		}
		if n.engineErr = err; err != nil {
			return
		}
		n.workloads = map[string]docker.ComposeService{}
		for _, s := range services {
			if m := microserviceOf(s); m.Valid() && len(n.workloads) < catalog.MaxMicroservices {
				n.workloads[m.Name()] = s
			}
		}
	})
}

func microserviceOf(s docker.ComposeService) catalog.Microservice {
	return catalog.Microservice{Project: s.Project, Service: s.Service, HostNetwork: s.HostNetwork}
}

// report is called with the lock held.
func (n *Node) report() catalog.Report {
	settings := n.settings.Load()
	r := catalog.Report{Version: n.version, Tags: settings.Tags, RouterMode: n.first.RouterMode, UpstreamRouters: settings.UpstreamRouters, Advertise: n.advertise}
	if n.workloads != nil || n.compose == nil {
		r.Microservices = []catalog.Microservice{}
	}
	for _, name := range slices.Sorted(maps.Keys(n.workloads)) {
		r.Microservices = append(r.Microservices, microserviceOf(n.workloads[name]))
	}
	return r
}

// Leave implements [Router]. Nothing can stand in for a node.
func (*Node) Leave() {}

// Drain implements [Router].
func (n *Node) Drain(ctx context.Context) {
	n.drain(ctx)
	n.down.retire(ctx)
	n.up.retire(ctx)
}

// Warnings implements [Router].
func (n *Node) Warnings() (warnings []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hubErr != nil {
		warnings = append(warnings, "the node is not connected to its hub: "+n.hubErr.Error())
	}
	return slices.Concat(warnings, n.problems, unboundProblems(n.unbound))
}
