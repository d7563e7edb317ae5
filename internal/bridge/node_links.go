package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/loop"
)

const (
	// The wait before the next dial doubles between these, with jitter. It stays short, as a service is down meanwhile.
	firstRedial = 100 * time.Millisecond
	lastRedial  = 1500 * time.Millisecond
	// refusedRedial follows a refusal that only an operator can lift.
	refusedRedial = 10 * time.Second
	// steadyAfter is the age at which a link's end is no longer taken for a failed attempt.
	steadyAfter = 5 * time.Second
)

var errLinkEnded = errors.New("the tunnel has ended or fallen silent")

// keepLinked keeps a link to a router above, until ctx ends. Use runs for each, and ends it by returning.
// A link that falls quiet is replaced at once, but keeps its connections for as long as it may recover.
func (n *Node) keepLinked(ctx context.Context, id string, wake <-chan struct{}, dial func(context.Context) (*tls.Conn, error), use func(context.Context, *tls.Conn, *link.Link), outcome func(error)) {
	retire := func() {}
	for pause := firstRedial; ctx.Err() == nil; pause = min(2*pause, lastRedial) {
		conn, err := dial(ctx)
		if err == nil {
			retire()
			outcome(nil)
			began := time.Now()
			var ended <-chan struct{}
			ended, retire = n.serveUpward(ctx, id, conn, use)
			if <-ended; time.Since(began) > steadyAfter {
				pause = firstRedial
			}
			err = errLinkEnded
		}
		if ctx.Err() != nil {
			return
		}
		outcome(err)
		wait := pause
		if refusal, ok := errors.AsType[*link.Refusal](err); ok && !refusal.Temporary {
			wait = refusedRedial
		}
		loop.Doze(ctx, wake, jitter(wait))
	}
}

// serveUpward returns a channel that is closed when the link needs a successor, and the function to call once it has one.
func (n *Node) serveUpward(ctx context.Context, id string, conn *tls.Conn, use func(context.Context, *tls.Conn, *link.Link)) (ended <-chan struct{}, retire func()) {
	l := link.New(conn, true, &n.budget)
	remove := n.up.add(id, l)
	lively, outdate := context.WithCancel(l.Lively())
	inCharge, dismiss := context.WithCancel(ctx)
	n.tasks.Go(func() {
		defer remove()
		defer dismiss()
		n.serveRouter(ctx, id, l)
	})
	n.tasks.Go(func() {
		defer outdate()
		use(inCharge, conn, l)
	})
	return lively.Done(), func() {
		dismiss()
		n.tasks.Go(func() { l.Retire(ctx, 0) })
	}
}

func (n *Node) serveRouter(ctx context.Context, id string, l *link.Link) {
	n.serveLink(ctx, l, func(stream *link.Stream, request link.Request) {
		if request.Kind == link.Connect {
			n.serveStream(stream, id, request, false)
		} else {
			stream.Refuse(unknownKind(request))
		}
	})
}

// upstream is an interior node, at one address.
type upstream struct {
	id string
	catalog.Router
}

// linkAsAssigned starts and ends links with other nodes. Running has the function that ends each to an upstream.
func (n *Node) linkAsAssigned(ctx context.Context, table *catalog.Table, running map[upstream]context.CancelFunc) {
	for u, stop := range running {
		if table.Upstreams[u.id] != u.Router {
			stop()
			delete(running, u)
		}
	}
	for id, router := range table.Upstreams {
		if u := (upstream{id, router}); running[u] == nil {
			ctx, stop := context.WithCancel(ctx)
			running[u] = stop
			n.tasks.Go(func() { n.keepUpstream(ctx, u) })
		}
	}
	for _, l := range n.down.of(func(id string) bool { return table.Downstreams[id].Name == "" }) {
		l.Close()
	}
}

func (n *Node) keepUpstream(ctx context.Context, u upstream) {
	log := n.log.With("router", u.Name, "address", u.Address)
	var trouble complaint
	dial := func(ctx context.Context) (*tls.Conn, error) {
		return link.Dial(ctx, []string{u.Address}, n.identity.credentials().Client(u.id), link.Greeted)
	}
	n.keepLinked(ctx, u.id, nil, dial, func(ctx context.Context, _ *tls.Conn, _ *link.Link) { <-ctx.Done() }, func(err error) {
		if trouble.note(log, "cannot connect to an upstream router, so connections go through the hub", err); err == nil {
			log.Info("connected to an upstream router")
		}
	})
}

func (n *Node) openDoor(reachable func(*net.TCPAddr) string) error {
	listener, err := listenTCP(n.first.Listen)
	if err != nil {
		return err
	}
	n.log.Info("listening", "protocol", "router", "address", listener.Addr().String())
	n.door = &door{board: n.board, listener: listener, greet: n.greet, config: func() (*tls.Config, error) {
		if credentials := n.identity.credentials(); credentials != nil {
			return credentials.Server(false), nil
		}
		return nil, errors.New("this node has not joined its hub yet")
	}}
	n.advertise = reachable(listener.Addr().(*net.TCPAddr))
	if _, _, err := net.SplitHostPort(n.first.Advertise); err == nil {
		n.advertise = n.first.Advertise
	} else if n.first.Advertise != "" {
		_, port, _ := net.SplitHostPort(n.advertise)
		n.advertise = net.JoinHostPort(n.first.Advertise, port)
	}
	return nil
}

func (n *Node) greet(ctx context.Context, conn *tls.Conn) (serve func(), _ error) {
	peer, known := trust.PeerOf(conn)
	listed := func() bool { return n.table.Load().Downstreams[peer.ID].Name != "" }
	if !known {
		return nil, errors.New("it is no node of this hub")
	} else if !listed() {
		// The other node may have had its table first.
		return nil, greeting(conn, link.Later("the hub has not named %s as a node that may link to %s", peer.Name, n.first.Name))
	}
	return func() {
		l := link.New(conn, false, &n.budget)
		defer n.down.add(peer.ID, l)()
		if !listed() { // since its greeting
			l.Close()
		}
		n.serveRouter(ctx, peer.ID, l)
	}, greeting(conn, nil)
}
