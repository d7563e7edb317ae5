package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/sluice/sluice/internal/bridge/internal/link"
)

// maxStrangers bounds the handshakes under way. The oldest gives way, so stalled ones cannot keep a router out.
const maxStrangers = 512

// door takes the connections of other routers.
type door struct {
	*board

	listener *net.TCPListener
	config   func() (*tls.Config, error)
	// greet judges a connection after its handshake. It returns what serves a link over it, or nil if it has had its answer.
	greet func(context.Context, *tls.Conn) (serve func(), _ error)

	mu        sync.Mutex
	strangers []*net.TCPConn
}

// run returns once the listener is closed, and all that came through it has ended with ctx.
func (d *door) run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer context.AfterFunc(ctx, func() { d.listener.Close() })()
	config := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return d.config() }}
	accept(d.listener, d.log, func(socket *net.TCPConn) {
		d.arrive(socket)
		tasks.Go(func() {
			conn := tls.Server(socket, config)
			var serve func()
			err := link.Handshake(ctx, conn, func(conn *tls.Conn) (err error) {
				serve, err = d.greet(ctx, conn)
				return err
			})
			switch d.forget(socket); {
			case err == nil && serve != nil:
				serve()
			case err == nil:
				conn.Close()
			case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || ctx.Err() != nil: // a load balancer's probe
			case d.logging.Allow():
				d.log.Warn("refused a router", "address", socket.RemoteAddr().String(), "reason", err)
			}
		})
	})
}

func (d *door) arrive(socket *net.TCPConn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.strangers) == maxStrangers {
		d.strangers[0].Close()
		d.strangers = slices.Delete(d.strangers, 0, 1)
	}
	d.strangers = append(d.strangers, socket)
}

func (d *door) forget(socket *net.TCPConn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.strangers = slices.DeleteFunc(d.strangers, func(other *net.TCPConn) bool { return other == socket })
}

// greeting tells the other end whether its link is taken, and returns the refusal.
func greeting(conn *tls.Conn, refusal error) error {
	err := link.Write(conn, link.Reply{Refusal: link.AsRefusal(refusal)})
	if refusal != nil {
		return refusal
	}
	return err
}

// serveLink counts a link while it is served.
func (b *board) serveLink(ctx context.Context, l *link.Link, handle func(*link.Stream, link.Request)) {
	b.metrics.tunnels.Inc()
	defer b.metrics.tunnels.Dec()
	l.Serve(ctx, handle)
}
