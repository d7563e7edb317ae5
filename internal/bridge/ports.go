package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// rebindEvery paces the attempts at a port that is taken.
const rebindEvery = time.Second

// ports holds a router's listeners on the bridge ports.
type ports struct {
	address string // empty for every interface
	serve   func(service string, conn *net.TCPConn)
	log     *slog.Logger
	tasks   sync.WaitGroup

	mu      sync.Mutex
	open    map[string]*net.TCPListener // by service, as is the next
	unbound map[string]string
	closed  bool
}

func newPorts(address string, serve func(string, *net.TCPConn), log *slog.Logger) *ports {
	return &ports{address: address, serve: serve, log: log, open: map[string]*net.TCPListener{}}
}

// set listens on the ports of those services and no others. It returns why some cannot be listened on.
func (p *ports) set(wanted map[string]int) (unbound map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	for service, listener := range p.open {
		if listener.Addr().(*net.TCPAddr).Port != wanted[service] {
			listener.Close()
			delete(p.open, service)
			p.log.Info("no longer listening", "protocol", "bridge", "address", listener.Addr().String(), "service", service)
		}
	}
	unbound = map[string]string{}
	for service, port := range wanted {
		if p.open[service] != nil {
			continue
		}
		if err := p.listen(service, port); err != nil {
			if unbound[service] = err.Error(); p.unbound[service] != err.Error() {
				p.log.Warn("cannot listen for a service", "service", service, "error", err)
			}
		}
	}
	p.unbound = maps.Clone(unbound)
	return unbound
}

func (p *ports) listen(service string, port int) error {
	listener, err := listenTCP(net.JoinHostPort(p.address, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	p.open[service] = listener
	p.log.Info("listening", "protocol", "bridge", "address", listener.Addr().String(), "service", service)
	p.tasks.Go(func() {
		accept(listener, p.log, func(conn *net.TCPConn) { p.tasks.Go(func() { p.serve(service, conn) }) })
	})
	return nil
}

func (p *ports) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, listener := range p.open {
		listener.Close()
	}
}

func listenTCP(address string) (*net.TCPListener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w: stop what listens there", err)
	} else if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// accept returns once the listener is closed. Running out of descriptors only pauses it.
func accept(listener *net.TCPListener, log *slog.Logger, take func(*net.TCPConn)) {
	var trouble complaint
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if trouble.note(log, "cannot accept connections", err); err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		take(conn)
	}
}
