package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/tcpservice"
)

const (
	routerPort   = "45671"
	minJoinToken = 16
	maxRouters   = 16
)

// Router holds the settings that a hub and a node share.
type Router struct {
	Listen string `setting:"listen"`
	// Advertise is a host name or an IP address. That of a node may have a port.
	Advertise string `setting:"advertise"`
	JoinToken string `setting:"join_token,required,secret"`
	// BridgeAddress is empty for every interface.
	BridgeAddress  string `setting:"bridge_address"`
	MaxConnections int    `setting:"max_connections"`
}

// Validate reports the first setting that cannot work.
func (r *Router) Validate() error {
	_, notIP := netip.ParseAddr(r.BridgeAddress)
	switch {
	case len(r.JoinToken) < minJoinToken:
		return invalid("join_token", "must have at least 16 characters: make one with `openssl rand -hex 32`")
	case r.JoinToken != strings.TrimSpace(r.JoinToken):
		return invalid("join_token", "starts or ends with a space or a line break: remove it")
	case r.BridgeAddress != "" && notIP != nil:
		return invalid("bridge_address", `must be an IP address without a port, such as "0.0.0.0", not `+strconv.Quote(r.BridgeAddress))
	case r.Advertise != "" && !isHostName(r.Advertise) && !isHostPort(r.Advertise):
		return invalid("advertise", `must be a host name or an IP address, such as "hub.example.com", not `+strconv.Quote(r.Advertise))
	case r.MaxConnections < 1 || r.MaxConnections > 1_000_000:
		return invalid("max_connections", "must be from 1 to 1000000")
	}
	return route.CheckListenAddress("listen", r.Listen)
}

func newRouter(bridgeAddress string) Router {
	return Router{Listen: ":" + routerPort, BridgeAddress: bridgeAddress, MaxConnections: 8192}
}

func isHostName(text string) bool {
	name, err := route.ParseHostName(text)
	return err == nil && !strings.ContainsAny(name+text, "*[")
}

func isHostPort(text string) bool {
	host, digits, _ := net.SplitHostPort(text)
	port, err := strconv.ParseUint(digits, 10, 16)
	return err == nil && port != 0 && isHostName(host)
}

// Hub holds the settings of a replica of the default router.
type Hub struct {
	Router

	BridgePorts PortRange `setting:"bridge_ports"`
	// PeerAddress is where the other replicas reach the listener, if that cannot be told from Listen.
	PeerAddress         string        `setting:"peer_address"`
	CertificateLifetime time.Duration `setting:"certificate_lifetime"`
	// The next three are for Kubernetes Services. An empty namespace is the pod's own.
	Namespace           string            `setting:"namespace"`
	PodSelector         map[string]string `setting:"pod_selector"`
	LoadBalancerTimeout time.Duration     `setting:"load_balancer_timeout"`
	// OwnPorts are those of the configuration's other listeners, which no service is assigned.
	OwnPorts []int
}

// NewHub returns the defaults.
func NewHub() *Hub {
	return &Hub{Router: newRouter(""), BridgePorts: PortRange{10024, 65535}, CertificateLifetime: 30 * 24 * time.Hour, LoadBalancerTimeout: 5 * time.Minute}
}

// Validate reports the first setting that cannot work.
func (h *Hub) Validate() error {
	label := regexp.MustCompile(`^([a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?)?$`)
	for _, key := range slices.Sorted(maps.Keys(h.PodSelector)) {
		if name := key[strings.IndexByte(key, '/')+1:]; name == "" || !label.MatchString(name) || !label.MatchString(h.PodSelector[key]) {
			return invalid("pod_selector", "must hold labels of Kubernetes, and "+strconv.Quote(key)+" is none")
		}
	}
	switch {
	case h.PeerAddress != "" && !isHostPort(h.PeerAddress):
		return invalid("peer_address", `must be the host and port at which other replicas reach this one, such as "10.0.0.5:45671", not `+strconv.Quote(h.PeerAddress))
	case h.CertificateLifetime < 2*time.Second:
		return invalid("certificate_lifetime", `must be at least "2s"`)
	case h.LoadBalancerTimeout < time.Second:
		return invalid("load_balancer_timeout", `must be at least "1s"`)
	case h.Namespace != "" && !isLabel(h.Namespace):
		return invalid("namespace", `must be a name of lower-case letters, digits and "-", not `+strconv.Quote(h.Namespace))
	case h.PodSelector != nil && len(h.PodSelector) == 0:
		return invalid("pod_selector", "would select no pod: give the labels of the hub's")
	}
	return nil
}

// PortRange includes both its ends.
type PortRange struct{ First, Last int }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *PortRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if errors.Join(firstErr, lastErr) != nil || first == 0 || first > last {
		return fmt.Errorf(`%q is not a range of ports from 1 to 65535, such as "10024-65535"`, text)
	}
	*r = PortRange{int(first), int(last)}
	return nil
}

func (d decoder) hub(block *hcl.Block) (*Hub, section) {
	h, state := NewHub(), switchSetting{Enabled: true}
	s := d.decode(block, nil, &h.Router, h, &state)
	if !state.Enabled {
		return nil, s
	}
	if host, _, err := net.SplitHostPort(h.Advertise); err == nil {
		h.Advertise = host // each service has a port of its own
	}
	if h.PodSelector == nil {
		h.PodSelector = map[string]string{"app.kubernetes.io/name": "sluice"}
	}
	return h, s
}

// Node holds the settings of a router that dials out to a hub.
type Node struct {
	Router

	Name string   `setting:"name,required"`
	Tags []string `setting:"tags"`
	// Hub is one address, or several with commas between them.
	Hub             string                `setting:"hub,required"`
	RouterMode      tcpservice.RouterMode `setting:"router_mode"`
	UpstreamRouters []string              `setting:"upstream_routers"`
	// IdentityFile is an absolute path.
	IdentityFile string `setting:"identity_file"`
	Docker       bool   `setting:"docker"`
	// DockerEndpoint is as [Docker.Endpoint], which is its default.
	DockerEndpoint string `setting:"docker_endpoint"`
}

// HubAddresses returns them with their ports.
func (n *Node) HubAddresses() (addresses []string) {
	for address := range strings.SplitSeq(n.Hub, ",") {
		if address = strings.TrimSpace(address); isHostName(address) {
			address = net.JoinHostPort(address, routerPort)
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// Validate reports the first setting that cannot work.
func (n *Node) Validate() error {
	if err := tcpservice.CheckNodeName(n.Name); err != nil {
		return invalid("name", "is refused: "+err.Error())
	}
	if err := tcpservice.CheckNodeTags(n.Tags); err != nil {
		return invalid("tags", "is refused: "+err.Error())
	}
	for _, name := range n.UpstreamRouters {
		if err := tcpservice.CheckName(name); err != nil {
			return invalid("upstream_routers", "must hold the names of interior nodes: "+err.Error())
		}
	}
	switch {
	case slices.ContainsFunc(n.HubAddresses(), func(address string) bool { return !isHostPort(address) }):
		return invalid("hub", `must be a host and a port, such as "hub.example.com:45671", or several with commas between them`)
	case !slices.Contains([]tcpservice.RouterMode{tcpservice.Edge, tcpservice.Interior, tcpservice.NoRouter}, n.RouterMode):
		return invalid("router_mode", `must be "edge", "interior" or "none", not `+strconv.Quote(string(n.RouterMode)))
	case slices.Contains(n.UpstreamRouters, n.Name):
		return invalid("upstream_routers", "names this node itself: remove it")
	case len(n.UpstreamRouters) > maxRouters:
		return invalid("upstream_routers", "can name at most 16 nodes")
	case n.DockerEndpoint != "" && !n.Docker:
		return invalid("docker_endpoint", "has no effect with docker = false: remove one of them")
	case n.DockerEndpoint != "" && !isDockerEndpoint(n.DockerEndpoint):
		return invalid("docker_endpoint", dockerEndpointForm)
	}
	return nil
}

func (d decoder) node(block *hcl.Block) (*Node, section) {
	n, state := &Node{Router: newRouter("127.0.0.1"), RouterMode: tcpservice.Edge, Docker: true}, switchSetting{Enabled: true}
	s := d.decode(block, nil, &n.Router, n, &state)
	if !state.Enabled {
		return nil, s
	}
	var idle []string
	switch n.RouterMode {
	case tcpservice.Edge:
		idle = []string{"listen", "advertise"}
	case tcpservice.NoRouter:
		idle = []string{"listen", "advertise", "upstream_routers", "bridge_address", "max_connections"}
	}
	for _, name := range idle {
		if s.has(name) {
			d.errorf(s.where(name), "%s has no effect with router_mode = %q: remove it, or change the mode", name, n.RouterMode)
		}
	}
	if n.IdentityFile != "" {
		n.IdentityFile = absolute(relativeTo(d.dir, n.IdentityFile))
	}
	return n, s
}

// settleRouter completes and checks what a hub or a node takes from the other blocks.
func (l *loader) settleRouter() {
	c := l.config
	switch hub, node := l.sections["hub"], l.sections["node"]; {
	case c.Hub != nil && c.Node != nil:
		l.errorf(node.at, "a process is either the hub or a node: remove this block, or the hub block at %s", origin(hub.at))
	case c.Hub != nil:
		if c.Store.URL == "memory:" {
			l.errorf(hub.at, "a hub with its state in memory would forget its nodes at each restart: set url in a store block")
		}
		for _, name := range []string{"namespace", "pod_selector", "load_balancer_timeout"} {
			if hub.has(name) && c.Kubernetes == nil {
				l.errorf(hub.where(name), "%s has no effect without a kubernetes block: remove it, or add one", name)
			}
		}
		if namespace, ok := strings.CutPrefix(c.Store.URL, "kubernetes://"); ok {
			c.Hub.Namespace = cmp.Or(c.Hub.Namespace, namespace)
		}
	case c.Node != nil:
		if c.Node.IdentityFile == "" && c.Store.StateDir == "" {
			l.errorf(node.at, "the node has no home folder to keep its key in: set identity_file")
		}
		c.Node.IdentityFile = cmp.Or(c.Node.IdentityFile, filepath.Join(c.Store.StateDir, "node-"+c.Node.Name+".json"))
		if c.Docker != nil {
			c.Node.DockerEndpoint = cmp.Or(c.Node.DockerEndpoint, c.Docker.Endpoint)
		}
	}
	if c.Hub != nil || c.Node != nil && c.Node.RouterMode != tcpservice.NoRouter {
		return
	}
	for _, host := range l.hosts {
		if name := serviceNamedBy(host.Host, c.State.Backends); host.sound && name != "" {
			l.errorf(host.at, "%s is a TCP service, which only a router can reach: add a hub block, or a node block with a router", name)
		}
	}
}

// serviceNamedBy returns an upstream of the host that is a TCP service, if it has one.
func serviceNamedBy(host *route.Host, backends map[route.BackendID]*route.Backend) string {
	for _, location := range host.Locations {
		for _, id := range location.BackendIDs() {
			for _, upstream := range backends[id].Upstreams {
				if upstream.Service() != "" {
					return upstream.Address
				}
			}
		}
	}
	return ""
}

// routerRestarts names the settings of a hub or a node that differ in next, and cannot change while it runs.
func (c *Config) routerRestarts(next *Config) (names []string) {
	if a, b := c.Hub, next.Hub; a != nil && b != nil {
		names = slices.Concat(differences("hub", a.Router, b.Router), differences("hub", *a, *b))
	} else if a != b {
		names = []string{"hub.enabled"}
	}
	if a, b := c.Node, next.Node; a != nil && b != nil {
		names = slices.Concat(names, differences("node", a.Router, b.Router), differences("node", *a, *b))
	} else if a != b {
		names = append(names, "node.enabled")
	}
	live := strings.Fields("hub.join_token hub.max_connections hub.advertise hub.certificate_lifetime hub.load_balancer_timeout " +
		"node.join_token node.max_connections node.tags node.upstream_routers node.hub")
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(live, name) })
}
