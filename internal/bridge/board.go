package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/loop"
)

const (
	// connectPatience is how long a connection waits for a tunnel that is coming back.
	connectPatience = 5 * time.Second
	connectAgain    = 100 * time.Millisecond
)

var (
	errWithdrawn = errors.New("the service has been deleted, changed or withdrawn")
	errStopping  = errors.New("the router is stopping")
)

// call is one connection to a service.
type call struct {
	service string
	// caller is the id of the router that asks, and empty for this one.
	caller string
	// connector is the one that is expected, if any, and then the one that was reached.
	connector string
	relayed   bool
}

// exchange is what a hub and a node each decide for themselves.
type exchange interface {
	// permit returns the service's connector as it is now, unless the caller may not reach it.
	permit(c call) (connector string, _ error)
	// reach makes one attempt at a call that is permitted.
	reach(ctx context.Context, c call) (link.Conn, error)
	// nameOf returns a router's name for the log.
	nameOf(id string) string
}

// forbiddenError is a request for a service that the caller was not given.
type forbiddenError struct{ service string }

func (e forbiddenError) Error() string {
	return fmt.Sprintf("the service %.80q does not exist, or is not distributed to this node", e.service)
}

// board carries a router's connections, whether they come from a bridge port, a tunnel or the proxy.
type board struct {
	exchange exchange
	log      *slog.Logger
	metrics  *metrics
	budget   link.Budget
	pairs    socketPairs
	ports    *ports
	limit    atomic.Int64
	// logging keeps a flood of failures from being one of lines.
	logging *rate.Limiter

	mu      sync.Mutex
	flows   map[*flow]bool
	stopped bool
}

// flow is a call from its first moment to its last.
type flow struct {
	call
	ctx context.Context //nolint:containedctx // spans the connection
	cut context.CancelCauseFunc
}

func newBoard(e exchange, bridgeAddress string, log *slog.Logger) *board {
	b := &board{exchange: e, log: log, metrics: newMetrics(), logging: rate.NewLimiter(10, 100), flows: map[*flow]bool{}}
	b.ports = newPorts(bridgeAddress, b.serveSocket, log)
	return b
}

func (b *board) begin(c call) (*flow, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch limit := b.limit.Load(); {
	case b.stopped:
		return nil, link.Later("%v", errStopping)
	case int64(len(b.flows)) >= limit:
		return nil, fmt.Errorf("the router carries %d connections, which is its max_connections", limit)
	}
	f := &flow{call: c}
	f.ctx, f.cut = context.WithCancelCause(context.Background())
	b.flows[f] = true
	return f, nil
}

func (b *board) end(f *flow) {
	f.cut(nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.flows, f)
}

// open connects a call, and returns the function that must then carry it. Only the first router
// on the way and the hub try again, so that the others can fall back at once.
func (b *board) open(ctx context.Context, c call, patient bool) (carry func(near link.Conn), err error) {
	defer func() {
		if err != nil {
			b.refused(c, err)
		}
	}()
	f, err := b.begin(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	defer context.AfterFunc(f.ctx, cancel)()
	far, err := b.attempt(ctx, f, c)
	for patient && link.IsTemporary(err) && loop.Sleep(ctx, jitter(connectAgain)) {
		far, err = b.attempt(ctx, f, c)
	}
	if err != nil {
		b.end(f)
		return nil, err
	}
	return func(near link.Conn) {
		defer b.end(f)
		meter := b.metrics.opened(c.service)
		defer meter.closed()
		if near == nil {
			far.Abort()
		} else if err := link.Relay(f.ctx, near, far, meter.received, meter.sent); err != nil {
			b.log.Debug("a connection to a service was reset", "service", c.service, "reason", err)
		}
	}, nil
}

func (b *board) attempt(ctx context.Context, f *flow, c call) (link.Conn, error) {
	// Under the lock, so that a change comes either before the verdict or before the review.
	b.mu.Lock()
	connector, err := b.exchange.permit(c)
	f.connector = connector
	b.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case connector == "":
		return nil, link.Later("its resource has changed, and the old connector is still being removed")
	case c.connector != "" && c.connector != connector:
		return nil, link.Later("its routers have not all learnt of its last change")
	}
	c.connector = connector
	return b.exchange.reach(ctx, c)
}

func (b *board) refused(c call, err error) {
	message := "cannot connect to a service"
	if _, forbidden := errors.AsType[forbiddenError](err); forbidden {
		message = "refused a request for a service"
		b.metrics.forbidden.Inc()
	} else if _, unknown := b.exchange.permit(c); unknown == nil {
		b.metrics.failed(c.service)
	}
	if b.logging.Allow() {
		b.log.Warn(message, "service", fmt.Sprintf("%.80s", c.service), "from", b.exchange.nameOf(c.caller), "error", err)
	}
}

// serveSocket carries a connection that came to a bridge port.
func (b *board) serveSocket(service string, socket *net.TCPConn) {
	if carry, err := b.open(context.Background(), call{service: service}, true); err == nil {
		carry(link.Socket{TCPConn: socket})
	} else {
		link.Socket{TCPConn: socket}.Abort() // TCP has no other way to refuse
	}
}

// serveStream carries a connection that another router asks for.
func (b *board) serveStream(stream *link.Stream, caller string, request link.Request, patient bool) {
	carry, err := b.open(context.Background(), call{request.Service, caller, request.Connector, request.Relayed}, patient)
	if err != nil {
		stream.Refuse(err)
		return
	}
	_ = stream.Accept() // the relay meets the same error
	carry(stream)
}

// Dial implements [Router]. The proxy works on sockets, so it gets one end of a pair.
func (b *board) Dial(ctx context.Context, service string) (net.Conn, error) {
	carry, err := b.open(ctx, call{service: service}, true)
	if err != nil {
		return nil, fmt.Errorf("service://%s: %w", service, err)
	}
	theirs, ours, err := b.pairs.next(ctx)
	if err != nil {
		go carry(nil) // stop waits for its flow
		return nil, err
	}
	go carry(link.Socket{TCPConn: ours})
	return theirs, nil
}

// review resets the connections that would not be made now.
func (b *board) review() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for f := range b.flows {
		if connector, err := b.exchange.permit(f.call); f.connector != "" && (err != nil || connector != f.connector) {
			f.cut(errWithdrawn)
		}
	}
}

// drain closes the bridge ports, and waits for the connections.
func (b *board) drain(ctx context.Context) {
	b.ports.close()
	for b.count() > 0 && ctx.Err() == nil {
		loop.Sleep(ctx, 10*time.Millisecond)
	}
}

func (b *board) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.flows)
}

// stop ends all that the board has. The links must be ending too.
func (b *board) stop() {
	b.mu.Lock()
	b.stopped = true
	for f := range b.flows {
		f.cut(errStopping)
	}
	b.mu.Unlock()
	b.drain(context.Background())
	b.ports.tasks.Wait()
	b.pairs.close()
}

// dialTarget connects to a resource. Its refusal is final, as waiting would only hide it from the client.
func dialTarget(ctx context.Context, address string) (link.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return link.Socket{TCPConn: conn.(*net.TCPConn)}, nil
}

// through passes a call on to the router at the other end of a link.
func through(ctx context.Context, l *link.Link, c call, relayed bool) (link.Conn, error) {
	stream, err := l.Open(ctx, link.Request{Kind: link.Connect, Service: c.service, Connector: c.connector, Relayed: relayed})
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func unknownKind(request link.Request) error {
	return fmt.Errorf("this router takes no stream of the kind %.40q from the other", request.Kind)
}
