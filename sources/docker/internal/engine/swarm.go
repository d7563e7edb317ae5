package engine

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/swarm"
	"github.com/moby/moby/client"

	"github.com/sluice/sluice/sources/docker/internal/translate"
)

func (r *reader) services(ctx context.Context) (all []translate.Workload, err error) {
	services, err := ask(ctx, r.client.ServiceList, client.ServiceListOptions{})
	if err != nil {
		// A manager without a quorum answers with the same status, so the words decide.
		if strings.Contains(err.Error(), "not a swarm manager") {
			return nil, ErrNoManager
		}
		return nil, err
	}
	tasks, err := ask(ctx, r.client.TaskList, client.TaskListOptions{Filters: client.Filters{}.Add("desired-state", "running")})
	if err != nil {
		return nil, err
	}
	nodes, err := ask(ctx, r.client.NodeList, client.NodeListOptions{})
	if err != nil {
		return nil, err
	}
	nodeAddresses := map[string]netip.Addr{}
	for _, node := range nodes.Items {
		nodeAddresses[node.ID] = nodeAddress(node)
	}
	instances := map[string][]translate.Instance{}
	slices.SortFunc(tasks.Items, func(a, b swarm.Task) int { return cmp.Compare(a.ID, b.ID) })
	for _, task := range tasks.Items {
		// A task with a health check is "starting" until it passes, and is ended when it fails.
		if task.Status.State == swarm.TaskStateRunning {
			instances[task.ServiceID] = append(instances[task.ServiceID], instance(task, nodeAddresses[task.NodeID]))
		}
	}
	for _, service := range services.Items {
		labels := r.ownLabels(service.Spec.Labels)
		if labels == nil {
			continue
		}
		w := translate.Workload{
			ID: service.ID, Name: service.Spec.Name, Service: true, Created: service.CreatedAt,
			Labels: labels, Ports: targetPorts(service), Instances: instances[service.ID],
		}
		if mode := service.Spec.Mode.Replicated; mode != nil && mode.Replicas != nil && *mode.Replicas == 0 {
			w.Stopped, w.Instances = service.UpdatedAt, nil
		}
		all = append(all, w)
	}
	return all, nil
}

func instance(task swarm.Task, node netip.Addr) (i translate.Instance) {
	for _, attachment := range task.NetworksAttachments {
		n := translate.Network{Name: attachment.Network.Spec.Name, Driver: attachment.Network.DriverState.Name}
		switch {
		case attachment.Network.Spec.Ingress:
		case n.Name == network.NetworkHost:
			n.Driver, n.Address = translate.HostDriver, node
		case len(attachment.Addresses) > 0:
			n.Address = attachment.Addresses[0].Addr()
		}
		if n.Address.IsValid() {
			i.Networks = append(i.Networks, n)
		}
	}
	return i
}

// nodeAddress returns the zero value if the node has none. A leader may give its own as 0.0.0.0.
func nodeAddress(node swarm.Node) netip.Addr {
	address, _ := netip.ParseAddr(node.Status.Addr)
	if (!address.IsValid() || address.IsUnspecified()) && node.ManagerStatus != nil {
		host, _, _ := net.SplitHostPort(node.ManagerStatus.Addr)
		address, _ = netip.ParseAddr(host)
	}
	return address
}

// targetPorts stand in for the exposed ones, which only the image knows.
func targetPorts(service swarm.Service) (ports []uint16) {
	if service.Spec.EndpointSpec == nil {
		return nil
	}
	for _, port := range service.Spec.EndpointSpec.Ports {
		if cmp.Or(port.Protocol, network.TCP) == network.TCP {
			ports = append(ports, uint16(port.TargetPort))
		}
	}
	return ports
}
