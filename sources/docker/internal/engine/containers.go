package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/sluice/sluice/sources/docker/internal/translate"
)

// reader takes readings during one stream of events. It lists everything each
// time, but inspects a container again only once that is outdated.
type reader struct {
	*Engine
	containers map[string]described
	// drivers has that of each network by its name, and leaves out Swarm's ingress network.
	drivers map[string]string
}

type described struct {
	// description is nil if the engine has never given one, and err then says why.
	description *container.InspectResponse
	err         error
	outdated    bool
}

func (r *reader) outdate(id string) {
	if d, ok := r.containers[id]; ok {
		d.outdated = true
		r.containers[id] = d
	}
}

func (r *reader) read(ctx context.Context) (inventory translate.Inventory, err error) {
	listed, err := ask(ctx, r.client.ContainerList, client.ContainerListOptions{All: true})
	if err != nil {
		return inventory, err
	}
	exists := make(map[string]bool, len(listed.Items))
	for _, c := range listed.Items {
		exists[c.ID] = true
	}
	maps.DeleteFunc(r.containers, func(id string, _ described) bool { return !exists[id] })

	networks, err := ask(ctx, r.client.NetworkList, client.NetworkListOptions{})
	if err != nil {
		return inventory, err
	}
	r.drivers = map[string]string{}
	for _, n := range networks.Items {
		if !n.Ingress {
			r.drivers[n.Name] = n.Driver
		}
	}

	if inventory.Self, err = r.self(ctx, listed.Items); err != nil {
		return inventory, err
	}
	if r.swarm {
		inventory.Workloads, err = r.services(ctx)
	} else {
		inventory.Workloads, err = r.workloads(ctx, listed.Items)
	}
	return inventory, err
}

// inspect returns nil for a container that has gone, or that the engine cannot describe.
// Only an engine that is down gives an error: one stuck container must not hold up the rest.
func (r *reader) inspect(ctx context.Context, id string) (*container.InspectResponse, error) {
	last, known := r.containers[id]
	if known && !last.outdated {
		return last.description, nil
	}
	result, err := ask(ctx, func(ctx context.Context, options client.ContainerInspectOptions) (client.ContainerInspectResult, error) {
		return r.client.ContainerInspect(ctx, id, options)
	}, client.ContainerInspectOptions{})
	c := &result.Container
	if err == nil && (c.State == nil || c.Config == nil || c.HostConfig == nil || c.NetworkSettings == nil) {
		err = errors.New("the description is incomplete")
	}
	switch {
	case err == nil:
		c.Name = strings.TrimPrefix(c.Name, "/")
		r.containers[c.ID] = described{description: c}
		return c, nil
	case errdefs.IsNotFound(err):
		delete(r.containers, id)
		return nil, nil
	}
	if _, err := ask(ctx, r.client.Ping, client.PingOptions{}); err != nil {
		return nil, err
	}
	r.containers[id] = described{description: last.description, err: err}
	return last.description, nil
}

func (r *reader) workloads(ctx context.Context, listed []container.Summary) (all []translate.Workload, err error) {
	for _, summary := range listed {
		labels := r.ownLabels(summary.Labels)
		if labels == nil {
			continue
		}
		c, err := r.inspect(ctx, summary.ID)
		if err != nil {
			return nil, err
		}
		if c == nil {
			if err := r.containers[summary.ID].err; err != nil && summary.State == container.StateRunning {
				all = append(all, translate.Workload{ID: summary.ID, Name: fmt.Sprintf("%.12s", summary.ID), Labels: labels, Fault: "the engine cannot describe it: " + err.Error()})
			}
			continue
		}
		w := translate.Workload{ID: c.ID, Name: c.Name, Created: parseTime(c.Created), Labels: labels, Ports: exposedPorts(c)}
		if !c.State.Running {
			if w.Stopped = parseTime(c.State.FinishedAt); w.Stopped.IsZero() {
				continue // it has never run
			}
		}
		// A stopped container's address is soon another's. The list lags behind the events, so it overrules only an old description.
		gone := r.containers[c.ID].err != nil && summary.State != container.StateRunning
		if takesRequests(c.State) && !gone {
			networks, err := r.networks(ctx, c)
			if err != nil {
				return nil, err
			}
			w.Instances = []translate.Instance{{Networks: networks}}
		}
		all = append(all, w)
	}
	return all, nil
}

func takesRequests(state *container.State) bool {
	healthy := state.Health == nil || state.Health.Status != container.Starting && state.Health.Status != container.Unhealthy
	return state.Running && !state.Paused && !state.Restarting && healthy
}

func exposedPorts(c *container.InspectResponse) (ports []uint16) {
	for port := range c.Config.ExposedPorts {
		if port.Proto() == network.TCP {
			ports = append(ports, port.Num())
		}
	}
	slices.Sort(ports)
	return ports
}

// networks returns those on which a container has an address, or those of the container whose network it uses.
func (r *reader) networks(ctx context.Context, c *container.InspectResponse) (networks []translate.Network, err error) {
	if mode := c.HostConfig.NetworkMode; mode.IsContainer() {
		if c, err = r.inspect(ctx, mode.ConnectedContainer()); c == nil {
			return nil, err
		}
	}
	if c.HostConfig.NetworkMode == network.NetworkHost {
		return []translate.Network{{Name: network.NetworkHost, Driver: translate.HostDriver}}, nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		endpoint := c.NetworkSettings.Networks[name]
		driver, usable := r.drivers[name]
		if !usable || endpoint == nil {
			continue
		}
		if address := cmp.Or(endpoint.IPAddress, endpoint.GlobalIPv6Address); address.IsValid() {
			networks = append(networks, translate.Network{Name: name, Driver: driver, Address: address, Gateway: cmp.Or(endpoint.Gateway, endpoint.IPv6Gateway)})
		}
	}
	return networks, nil
}

func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text) // the engine's own "never" is the zero time too
	return t.UTC()
}
