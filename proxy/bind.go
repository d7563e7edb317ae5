package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/sluice/sluice/internal/route"
)

// binding is an address as it was written, and what is spoken there.
type binding struct {
	address   string
	transport route.Transport
	// owner keeps apart the TCP hosts that each ask for any free port, and guests.
	owner string
	guest bool
}

// isGuest reports a host that has a port, though it is not the file's. It shares
// that port with nobody, gives way to the file, and holds up no change.
func isGuest(source route.Source, host *route.Host) bool {
	return source != route.File && host.Transport() == route.RawTCP
}

func compareBindings(a, b binding) int {
	switch {
	case a.guest == b.guest:
	case a.guest:
		return 1
	default:
		return -1
	}
	return cmp.Or(cmp.Compare(a.transport, b.transport), cmp.Compare(a.address, b.address), cmp.Compare(a.owner, b.owner))
}

func httpsBinding(server *route.Server) binding {
	return binding{address: server.HTTPSAddress, transport: route.HTTPS}
}

// serverBindings accepts nil.
func serverBindings(server *route.Server) []binding {
	if server == nil {
		return nil
	}
	both := []binding{{address: server.HTTPAddress, transport: route.HTTP}, httpsBinding(server)}
	return slices.DeleteFunc(both, func(b binding) bool { return b.address == "" })
}

func ownBindings(source route.Source, host *route.Host) []binding {
	var own []binding
	for _, address := range host.Listen {
		b := binding{address: address, transport: host.Transport(), guest: isGuest(source, host)}
		if b.guest || b.transport == route.RawTCP && strings.HasSuffix(address, ":0") {
			b.owner = host.Name
		}
		own = append(own, b)
	}
	return own
}

func hostBindings(site route.Site, server *route.Server) []binding {
	if len(site.Host.Listen) > 0 {
		return ownBindings(site.Source, site.Host)
	}
	return serverBindings(server)
}

// unserved says why no listener serves a host, if none does.
func unserved(host *route.Host, server *route.Server) string {
	switch {
	case len(host.Listen) > 0 || server.HTTPSAddress != "":
		return ""
	case host.Transport() == route.HTTPS:
		return fmt.Sprintf("no listener serves %q, which needs TLS while https_address is off: set https_address in the server block, or serve the host without TLS", host.Name)
	case server.HTTPAddress == "":
		return fmt.Sprintf("no listener serves %q: set http_address or https_address in the server block", host.Name)
	}
	return ""
}

// httpsPort returns what follows the name in a URL that leads to the server's HTTPS address.
func (p *Proxy) httpsPort(server *route.Server) string {
	port := "443"
	if server.PublicHTTPSPort != 0 {
		port = strconv.Itoa(server.PublicHTTPSPort)
	} else if https := p.listeners[httpsBinding(server)]; https != nil {
		port = https.port()
	}
	return strings.TrimSuffix(":"+port, ":443")
}

// open binds what a plan wants and is not yet bound, or else leaves everything as it
// was. New listeners accept nothing until the swap.
func (p *Proxy) open(next *plan) error {
	var opened, displaced []binding
	wanted := next.bindings()
	for _, b := range slices.SortedFunc(maps.Keys(wanted), compareBindings) {
		// An address that a host already waits for holds up no change, unless the server is to move there.
		awaited := p.unopened[b] != nil && !slices.Contains(serverBindings(next.server), b)
		if p.stopped || p.listeners[b] != nil || awaited || b.guest {
			continue
		}
		retired, err := p.bindInPlace(b, func(old binding) bool { return !wanted[old] || old.guest })
		if displaced = append(displaced, retired...); err != nil {
			return errors.Join(err, p.rollBack(opened, displaced))
		}
		opened = append(opened, b)
	}
	return nil
}

// bindInPlace binds b. If its port is taken, it first retires the listeners there that give way.
func (p *Proxy) bindInPlace(b binding, givesWay func(binding) bool) (retired []binding, err error) {
	if err = p.bind(b); errors.Is(err, syscall.EADDRINUSE) {
		_, port, _ := net.SplitHostPort(b.address)
		if retired = p.retire(func(old binding) bool { return givesWay(old) && p.listeners[old].port() == port }); len(retired) > 0 {
			err = p.bind(b)
		}
	}
	return retired, err
}

// openLate binds what a change that cannot be refused has left unbound: the address of a guest,
// or of a host that has got its name back. It returns those that began or ceased to fail.
func (p *Proxy) openLate(wanted map[binding]bool) (changed []binding) {
	maps.DeleteFunc(p.unopened, func(b binding, _ error) bool { return !wanted[b] })
	for _, b := range slices.SortedFunc(maps.Keys(wanted), compareBindings) {
		var err error
		// A guest waits until the file has taken its own addresses.
		if !p.stopped && p.listeners[b] == nil && (!b.guest || p.server != nil) {
			_, err = p.bindInPlace(b, func(old binding) bool { return !wanted[old] || old.guest && !b.guest })
		}
		if (err == nil) != (p.unopened[b] == nil) {
			changed = append(changed, b)
		}
		setOrDelete(p.unopened, b, err, err != nil)
	}
	return changed
}

func (p *Proxy) rollBack(opened, displaced []binding) error {
	for _, b := range opened {
		p.listeners[b].socket.Close()
		delete(p.listeners, b)
	}
	var err error
	for _, b := range displaced {
		err = errors.Join(err, p.bind(b))
	}
	p.swap()
	return err
}

func (p *Proxy) bind(b binding) error {
	socket, err := new(net.ListenConfig).Listen(p.closing, "tcp", b.address)
	switch {
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w: choose a port above 1023, or grant CAP_NET_BIND_SERVICE", err)
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: stop what listens there, or choose another address", err)
	case err != nil:
		return err
	}
	p.listeners[b] = p.newListener(b, socket.(*net.TCPListener))
	return nil
}

// swap hands each listener its table of the current snapshot, and retires those that have none.
func (p *Proxy) swap() {
	for _, b := range slices.SortedFunc(maps.Keys(p.listeners), compareBindings) {
		l, table := p.listeners[b], p.tables[b]
		if table != nil && l.table.Swap(table) == nil {
			p.log.Info("listening", "protocol", b.transport, "address", l.socket.Addr().String())
			p.active.add(l)
			p.serving.Go(func() {
				defer p.active.remove(l)
				l.serve(p.closing)
			})
		}
	}
	p.retire(func(b binding) bool { return p.tables[b] == nil })
}

// retire closes the chosen listeners. Their connections drain, on the table that they have.
func (p *Proxy) retire(chosen func(binding) bool) (retired []binding) {
	var closing sync.WaitGroup
	for b, l := range p.listeners {
		if chosen(b) {
			closing.Go(l.stop)
			delete(p.listeners, b)
			retired = append(retired, b)
			p.log.Info("no longer listening", "protocol", b.transport, "address", l.socket.Addr().String())
		}
	}
	closing.Wait()
	return retired
}
