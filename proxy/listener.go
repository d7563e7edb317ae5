package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// backlogGrace is how long a closing listener goes on accepting. Closing resets
// the connections that the kernel has queued, whose requests are already sent.
const backlogGrace = 20 * time.Millisecond

// descriptorsToFree is enough for a few clients and their upstreams.
const descriptorsToFree = 16

// listener serves one address.
type listener struct {
	socket *net.TCPListener
	tls    *tls.Config // nil for plain HTTP
	log    *slog.Logger
	// capacity is shared by all listeners.
	capacity *capacity
	// unrouted observes the requests that no host took.
	unrouted exchange.Observer
	// table is this address's part of the live snapshot. A request loads it once.
	table atomic.Pointer[table]
	// leaving is the proxy's.
	leaving  *atomic.Bool
	draining atomic.Bool
	closed   chan struct{}

	mu    sync.Mutex
	conns map[*connection]struct{}
	wg    sync.WaitGroup
}

func (p *Proxy) newListener(b binding, socket *net.TCPListener) *listener {
	l := &listener{socket: socket, log: p.log, capacity: p.capacity, unrouted: p.unrouted, leaving: &p.leaving, closed: make(chan struct{}), conns: map[*connection]struct{}{}}
	if b.transport == route.HTTPS {
		l.tls = &tls.Config{
			MinVersion: tls.VersionTLS12,
			NextProtos: []string{"h2", "http/1.1", "http/1.0"},
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				return l.table.Load().certificate(serverName(hello.ServerName, hello.Conn.LocalAddr()))
			},
			GetConfigForClient: l.configFor,
		}
	}
	return l
}

func (l *listener) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	t, name := l.table.Load(), serverName(hello.ServerName, hello.Conn.LocalAddr())
	if config := t.challengeConfig(hello, name); config != nil {
		return config, nil
	}
	h := t.serverNames.Find([]byte(name))
	switch {
	case h == nil:
		return l.tls, nil
	case h.passesThrough():
		return nil, wire.Divert(hello)
	}
	return h.handshakeConfig(l.tls), nil
}

// serverName is what a handshake chooses its host by. A client that connects to
// an IP address sends no SNI (RFC 6066 §3), so then that address is the name.
func serverName(sni string, local net.Addr) string {
	if tcp, ok := local.(*net.TCPAddr); ok && sni == "" {
		return tcp.IP.String()
	}
	return strings.ToLower(sni)
}

func (l *listener) port() string { return strconv.Itoa(l.socket.Addr().(*net.TCPAddr).Port) }

// Handle implements [exchange.Handler].
func (l *listener) Handle(ex *exchange.Exchange) error { return l.table.Load().Handle(ex) }

// Finished implements [exchange.Observer].
func (l *listener) Finished(ex *exchange.Exchange) { cmp.Or(ex.Observer, l.unrouted).Finished(ex) }

// Timeouts implements [wire.Server].
func (l *listener) Timeouts() (head, idle time.Duration) {
	server := l.table.Load().server
	return server.HeadTimeout, server.IdleTimeout
}

// Draining implements [wire.Server].
func (l *listener) Draining() bool { return l.draining.Load() }

// Leaving implements [wire.Server]. While a client waits for room, the others take turns with it.
func (l *listener) Leaving() bool {
	return l.leaving.Load() || l.Draining() || l.capacity.waiting.Load() > 0
}

// serve accepts until stop, and returns when all connections have ended. The end of ctx cuts them.
func (l *listener) serve(ctx context.Context) {
	l.accept()
	l.socket.Close()
	close(l.closed)
	l.drain(ctx)
}

// stop returns once the address is free.
func (l *listener) stop() {
	l.draining.Store(true)
	_ = l.socket.SetDeadline(time.Now().Add(backlogGrace)) // fails only once closed
	<-l.closed
}

func (l *listener) accept() {
	complaints := rate.Sometimes{Interval: complaintPause}
	for pause := time.Duration(0); ; {
		socket, err := l.socket.Accept()
		if err == nil {
			pause = 0
			l.start(socket)
			continue
		}
		if l.draining.Load() || errors.Is(err, net.ErrClosed) {
			return
		}
		complaints.Do(func() {
			l.log.Error("cannot accept connections", "address", l.socket.Addr().String(), "error", err)
		})
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			l.capacity.shed(descriptorsToFree)
		}
		pause = min(2*pause+5*time.Millisecond, 250*time.Millisecond)
		time.Sleep(pause)
	}
}

func (l *listener) start(socket net.Conn) {
	conn, err := wire.New(socket)
	if err != nil {
		return
	}
	l.capacity.admit(l)
	c := &connection{listener: l, conn: conn, lastUsed: time.Now()}
	l.mu.Lock()
	l.conns[c] = struct{}{}
	l.mu.Unlock()
	l.wg.Go(func() {
		c.serve()
		l.mu.Lock()
		delete(l.conns, c)
		l.mu.Unlock()
		l.capacity.leave(c)
	})
}

func (l *listener) drain(ctx context.Context) {
	drained := make(chan struct{})
	go func() {
		l.wg.Wait()
		close(drained)
	}()
	ticker := time.NewTicker(wire.DrainGrace)
	defer ticker.Stop()
	for {
		select {
		case <-drained:
			return
		case <-ticker.C:
			l.each((*connection).closeIfIdle)
		case <-ctx.Done():
			if n := l.each((*connection).cut); n > 0 {
				l.log.Warn("cutting connections that outlasted the drain", "address", l.socket.Addr().String(), "connections", n)
			}
			<-drained
			return
		}
	}
}

// each calls f for every open connection, and returns their number.
func (l *listener) each(f func(*connection)) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		f(c)
	}
	return len(l.conns)
}
