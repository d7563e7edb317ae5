package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/tcpservice"
)

// edgeletHost is the name by which Datasance's manifests know an edge node's own network.
const edgeletHost = "edgelet.default.svc.bridge.local"

// Status returns what a read shows of a service.
func (c *Catalog) Status(s *Service) tcpservice.Status {
	status := tcpservice.Status{
		BridgePort: s.BridgePort, ServiceEndpoint: s.Provision.Endpoint, ProvisioningStatus: tcpservice.Pending,
		ResourceName: s.Spec.Resource, Listeners: []string{},
		Connector: tcpservice.Connector{Address: s.Name, Site: c.NameOf(s.Site), Host: c.connectorHost(s), Port: s.Spec.TargetPort, ProcessID: s.processID()},
	}
	switch s.Spec.Type {
	case tcpservice.Microservice:
		status.ResourceName = s.Microservice.Name()
	case tcpservice.Agent:
		status.ResourceName = c.NameOf(s.Site)
	}
	switch p := s.Provision; {
	case p.Version != s.Version:
	case p.State == tcpservice.Failed:
		status.ProvisioningStatus, status.ProvisioningError = p.State, p.Reason
	default:
		status.ProvisioningStatus, status.WaitingFor = p.State, p.Reason
	}
	for _, n := range c.Nodes {
		if s.GivenTo(n) {
			status.Listeners = append(status.Listeners, n.Name)
		}
	}
	if slices.Sort(status.Listeners); s.OnHub() {
		status.Listeners = slices.Insert(status.Listeners, 0, tcpservice.DefaultRouter)
	}
	return status
}

// NameOf returns a router's name, or its id if it has gone.
func (c *Catalog) NameOf(id string) string {
	if n := c.Nodes[id]; n != nil {
		return n.Name
	}
	return id
}

func (c *Catalog) connectorHost(s *Service) string {
	if s.Site == tcpservice.DefaultRouter {
		return s.Spec.Resource
	}
	report, m := cmp.Or(c.Nodes[s.Site], &Node{}).Report, s.Microservice
	if i := slices.IndexFunc(report.Microservices, func(now Microservice) bool { return now.Name() == m.Name() }); i >= 0 {
		m = report.Microservices[i]
	}
	switch {
	case report.RouterMode == tcpservice.Interior:
		return "127.0.0.1"
	case s.Spec.Type == tcpservice.Agent || m.HostNetwork:
		return edgeletHost
	}
	return m.Project + "." + m.Service
}

// Defect says why a service cannot work with the nodes as they are, if it cannot.
func (c *Catalog) Defect(s *Service) error {
	switch site, bridge := c.Nodes[s.Site], c.Nodes[s.Spec.DefaultBridge]; {
	case s.Site != tcpservice.DefaultRouter && site == nil:
		return fmt.Errorf("its node %s has been removed: apply the Service again, with the name of its resource", s.Site)
	case site != nil && !site.Routes():
		return fmt.Errorf("its node %s has no router: set router_mode there to \"edge\"", site.Name)
	case s.Spec.DefaultBridge != tcpservice.DefaultRouter && (bridge == nil || bridge.Report.RouterMode != tcpservice.Interior):
		return fmt.Errorf("its defaultBridge %s is no longer an interior node: delete the Service, and create it again", c.NameOf(s.Spec.DefaultBridge))
	}
	return nil
}

// NodeStatus returns what the store says of a node. Only the hub's replicas know whether it is connected.
func (c *Catalog) NodeStatus(n *Node) tcpservice.NodeStatus {
	status := tcpservice.NodeStatus{
		ID: n.ID, State: tcpservice.Unknown, Tags: append([]string{}, n.tags()...), Joined: n.Joined,
		Version: n.Report.Version, RouterMode: n.Report.RouterMode, UpstreamRouters: n.Report.UpstreamRouters,
		Problems: c.NodeProblems(n),
	}
	if len(n.Key) == 0 {
		status.State = tcpservice.Expected
	}
	for _, m := range n.Report.Microservices {
		status.Microservices = append(status.Microservices, tcpservice.NodeWorkload{Name: m.Name(), ID: m.ID(n.ID)})
	}
	return status
}

// NodeProblems names the settings of a node that have no effect.
func (c *Catalog) NodeProblems(n *Node) (problems []string) {
	for _, name := range n.Report.UpstreamRouters {
		if name != tcpservice.DefaultRouter && !slices.Contains(c.upstreamsOf(n), c.Node(name)) {
			problems = append(problems, fmt.Sprintf("upstream_routers names %s, which is not an interior node of this hub: its connections go through the hub", name))
		}
	}
	return problems
}
