package config

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/tcpservice"
)

// planListeners settles which of the server's addresses are opened, and checks
// that each socket has one use and each name one host on it.
func (l *loader) planListeners() {
	hosts := slices.DeleteFunc(slices.Clone(l.hosts), func(h writtenHost) bool { return !h.sound })
	l.dropUnusedDefaults(hosts)
	l.checkSockets(hosts)
	l.checkNames(hosts)
}

// dropUnusedDefaults spares a user without root the ports 80 and 443 where nothing is served on them.
func (l *loader) dropUnusedDefaults(hosts []writtenHost) {
	server, written := l.config.State.Server, l.sections["server"]
	needsHTTP := l.expectsHosts() || l.config.LetsEncrypt != nil // a CA sends its challenges to both
	needsHTTPS := needsHTTP
	if server.HTTPAddress == "" && server.HTTPSAddress == "" {
		const format = "%s are served on http_address and https_address, but both are switched off at %s: set one"
		if l.config.Kubernetes != nil {
			l.errorf(l.sections["kubernetes"].at, format, "Ingresses", origin(written.at))
		}
		if l.config.Docker != nil {
			l.errorf(l.sections["docker"].at, format, "containers", origin(written.at))
		}
	}
	for _, host := range hosts {
		if len(host.Listen) > 0 {
			continue
		}
		setting, address := "http_address", server.HTTPAddress
		if host.Transport() == route.HTTPS {
			setting, address, needsHTTPS = "https_address", server.HTTPSAddress, true
		}
		needsHTTP = needsHTTP || host.TCP == nil
		if address == "" {
			l.errorf(host.at, "host %q is served on %s, which is switched off at %s: set it, or give the host its own listen", host.Name, setting, origin(written.where(setting)))
		}
	}
	if !needsHTTP && !written.has("http_address") {
		server.HTTPAddress = ""
	}
	if !needsHTTPS && !written.has("https_address") {
		server.HTTPSAddress = ""
	}
}

// socket is one use of an address.
type socket struct {
	address string
	use     string
	// at is the zero range for a default that nobody wrote.
	at hcl.Range
}

func (l *loader) checkSockets(hosts []writtenHost) {
	server, written := l.config.State.Server, l.sections["server"]
	sockets := []socket{
		{server.HTTPAddress, "HTTP", written.written["http_address"]},
		{server.HTTPSAddress, "HTTPS", written.written["https_address"]},
	}
	if admin := l.config.Admin; admin != nil {
		sockets = append(sockets, socket{admin.Listen, "the admin listener", l.sections["admin"].where("listen")})
	}
	if hub := l.config.Hub; hub != nil {
		sockets = append(sockets, socket{hub.Listen, "the hub", l.sections["hub"].where("listen")})
	}
	if node := l.config.Node; node != nil && node.RouterMode == tcpservice.Interior {
		sockets = append(sockets, socket{node.Listen, "the node's router", l.sections["node"].where("listen")})
	}
	for _, host := range hosts {
		use := strings.ToUpper(string(host.Transport()))
		if host.Transport() == route.RawTCP {
			use = host.Name // no two can share a port
		}
		for _, address := range host.Listen {
			sockets = append(sockets, socket{address, use, host.where("listen")})
		}
	}
	bound, firstOnPort := map[binding]socket{}, map[int]socket{}
	for _, s := range sockets {
		b := bindingOf(s.address)
		if b.port == 0 {
			continue
		}
		if hub := l.config.Hub; hub != nil {
			hub.OwnPorts = append(hub.OwnPorts, b.port)
		}
		other := cmp.Or(bound[b], bound[binding{port: b.port}])
		if b.host == "" {
			other = firstOnPort[b.port]
		}
		if other == (socket{}) {
			bound[b], firstOnPort[b.port] = s, cmp.Or(firstOnPort[b.port], s)
		} else {
			l.checkSharing(other, s)
		}
	}
}

func (l *loader) checkSharing(first, second socket) {
	if second.at == (hcl.Range{}) {
		first, second = second, first
	}
	where := "by default"
	if first.at != (hcl.Range{}) {
		where = "at " + origin(first.at)
	}
	switch {
	case first.use != second.use:
		l.errorf(second.at, "%q cannot serve %s, because %q serves %s %s: choose another port", second.address, second.use, first.address, first.use, where)
	case first.address != second.address:
		l.errorf(second.at, "%q overlaps %q, which is opened %s: write the same address in both places, or choose another port", second.address, first.address, where)
	}
}

// binding is what an address takes from the system. An empty host is every interface.
type binding struct {
	host string
	port int
}

// bindingOf gives port 0 for an address that takes no fixed port, or is none.
func bindingOf(address string) binding {
	host, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(digits)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if host = ip.Unmap().String(); ip.Unmap().IsUnspecified() {
			host = ""
		}
	}
	return binding{strings.ToLower(host), port}
}

// checkNames lets hosts share a name only if no listener would have to choose between them.
func (l *loader) checkNames(hosts []writtenHost) {
	// Two listeners may both ask for any free port, so the address alone does not tell them apart.
	type place struct {
		address   string
		transport route.Transport
	}
	type claim struct {
		name string
		place
	}
	server := l.config.State.Server
	plain, secure := place{server.HTTPAddress, route.HTTP}, place{server.HTTPSAddress, route.HTTPS}
	owners := map[claim]writtenHost{}
	for _, host := range hosts {
		var places []place
		switch {
		case host.Transport() == route.RawTCP:
			places = []place{{}} // its name is its own, wherever it listens
		case len(host.Listen) > 0:
			for _, address := range host.Listen {
				places = append(places, place{address, host.Transport()})
			}
		case host.TCP != nil:
			places = []place{secure}
		case host.Certificate != nil:
			places = []place{plain, secure}
		default:
			places = []place{plain}
		}
		for _, name := range host.Names() {
			for _, place := range places {
				owner, taken := owners[claim{name, place}]
				if taken && owner.Host != host.Host {
					at := host.at
					if name != host.Name {
						at = host.where("aliases")
					}
					l.errorf(at, "%q belongs to the host at %s already: merge the two, or give them different listen addresses", name, owner.Origin)
					break
				}
				owners[claim{name, place}] = host
			}
		}
	}
}
