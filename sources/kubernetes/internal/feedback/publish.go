package feedback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/sluice/sluice/internal/kubeclient"
)

const (
	publishOrigin = "Published address"
	// New addresses are published once they have stood for settleFor, and at the latest after settleAtMost.
	settleFor    = 2 * time.Second
	settleAtMost = 10 * time.Second
)

// followAddresses passes on the addresses to publish, and each change of them, until ctx ends.
func (r *Reporter) followAddresses(ctx context.Context, publish func([]address)) {
	if len(r.settings.PublishAddress) > 0 {
		publish(parseAddresses(r.settings.PublishAddress...))
		return
	}
	source := r.newAddressSource()
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { source.Run(ctx) })

	var settler settler
	for {
		select {
		case <-ctx.Done():
			return
		case <-source.Changed():
			if r.setProblem(publishOrigin, source.problem()); len(source.Pending()) > 0 {
				continue
			}
			settler.see(source.addresses())
		case <-settler.due:
			addresses := settler.take()
			if publish(addresses); len(addresses) > 0 {
				r.log.Info("publishing addresses in the status of Ingresses", "addresses", fmt.Sprint(addresses))
			} else {
				r.log.Warn("the status of Ingresses stays as it is, because "+source.lack, "service", source.namespace+"/"+source.name)
			}
		}
	}
}

// settler gathers a run of changes into one, as each costs a write for every Ingress.
type settler struct {
	// due is nil while latest is what was taken.
	due           <-chan time.Time
	deadline      time.Time
	latest, taken []address
	begun         bool
}

func (s *settler) see(addresses []address) {
	if s.begun && slices.Equal(addresses, s.latest) {
		return
	}
	if s.due == nil {
		s.deadline = time.Now().Add(settleAtMost)
	}
	switch s.latest, s.begun = addresses, true; {
	case len(s.taken) == 0:
		s.due = time.After(0) // Ingresses are waiting for any address
	case slices.Equal(addresses, s.taken):
		s.due = nil
	default:
		s.due = time.After(min(settleFor, time.Until(s.deadline)))
	}
}

func (s *settler) take() []address {
	s.due, s.taken = nil, s.latest
	return s.taken
}

// addressSource watches the Service that the settings name, and with publish_nodes its slices and the nodes.
type addressSource struct {
	*kubeclient.Mirror

	namespace, name string
	// setting names the Service, and lack says why it gives no address.
	setting, lack string
	// nodes has the nodes of ready pods by EndpointSlice. It is nil unless nodes are published.
	nodes map[string][]string
}

func (r *Reporter) newAddressSource() *addressSource {
	s := &addressSource{setting: "publish_service", lack: "the Service has no address: give it a load balancer, or use publish_address or publish_nodes"}
	s.namespace, s.name, _ = strings.Cut(cmp.Or(r.settings.PublishService, r.settings.PublishNodes), "/")
	queries := []kubeclient.Query{{Client: r.api.Core, Resource: "services", Kind: &corev1.Service{}, Namespace: s.namespace, Fields: "metadata.name=" + s.name}}
	if r.settings.PublishNodes != "" {
		s.setting, s.lack, s.nodes = "publish_nodes", "the Service has no ready pod on a node with an address", map[string][]string{}
		queries = append(queries,
			kubeclient.Query{Client: r.api.Discovery, Resource: "endpointslices", Kind: &discoveryv1.EndpointSlice{}, Namespace: s.namespace, Labels: discoveryv1.LabelServiceName + "=" + s.name},
			kubeclient.Query{Client: r.api.Core, Resource: "nodes", Kind: &corev1.Node{}},
		)
	}
	s.Mirror = kubeclient.NewMirror(strip, queries...)
	return s
}

func (s *addressSource) service() *corev1.Service {
	service, _ := s.Get("services", s.namespace, s.name).(*corev1.Service)
	return service
}

func (s *addressSource) problem() string {
	if failures := s.Failures(); len(failures) > 0 {
		return s.setting + " is not followed, because the API server " + failures[0]
	}
	if len(s.Pending()) == 0 && s.service() == nil {
		return fmt.Sprintf("there is no Service %s/%s: create it, or correct %s", s.namespace, s.name, s.setting)
	}
	return ""
}

func (s *addressSource) addresses() (addresses []address) {
	for _, update := range s.Take() {
		if slice, ok := update.Object.(*discoveryv1.EndpointSlice); ok {
			if s.nodes[slice.Name] = readyNodes(slice); update.Gone {
				delete(s.nodes, slice.Name)
			}
		}
	}
	if service := s.service(); s.nodes == nil && service != nil {
		return serviceAddresses(service)
	}
	for _, names := range s.nodes {
		for _, name := range names {
			if node, ok := s.Get("nodes", "", name).(*corev1.Node); ok {
				addresses = append(addresses, nodeAddresses(node)...)
			}
		}
	}
	return sorted(addresses)
}
