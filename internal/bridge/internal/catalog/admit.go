package catalog

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/tcpservice"
)

// CheckServiceName reports why a service cannot have that name.
func CheckServiceName(name string) error {
	if slices.Contains(strings.Fields("controller router router-internal docker podman kubernetes nats nats-headless nats-server"), name) {
		return fmt.Errorf("%q is reserved: choose another name", name)
	}
	return tcpservice.CheckName(name)
}

// CheckUnassigned refuses a spec that holds what Sluice assigns.
func CheckUnassigned(spec json.RawMessage) error {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(spec, &fields) // the decoder reports what is no mapping
	for _, name := range []string{"bridgePort", "serviceEndpoint", "provisioningStatus", "provisioningError"} {
		if fields[name] != nil {
			return invalid("spec."+name, `it is assigned by Sluice: leave it out, and read it with "sluice describe service"`)
		}
	}
	if fields["tags"] != nil {
		return invalid("spec.tags", "tags belong under metadata: move them")
	}
	return nil
}

func invalid(field, format string, args ...any) error {
	return manifest.Errorf(manifest.Invalid, field, format, args...)
}

// Platform says whether the hub runs with Kubernetes.
type Platform uint8

// The platforms.
const (
	Standalone Platform = iota
	Kubernetes
	// AnyPlatform is for a check without a configuration, which refuses only what both would.
	AnyPlatform
)

// Admission checks the services of one request.
type Admission struct {
	Catalog  *Catalog
	Hub      config.Hub
	Platform Platform
	// Offline says that the nodes are not known.
	Offline bool
	// Warn tells the writer of something that does not stop the request.
	Warn func(service, message string)

	taken map[int]bool
	next  int
}

// Admit returns what to store for a service.
func (a *Admission) Admit(in manifest.Input[tcpservice.Spec, ServiceRecord]) (ServiceRecord, error) {
	name := in.Metadata.Name
	r := ServiceRecord{UID: rand.Text(), Namespace: in.Metadata.Namespace, Tags: in.Metadata.Tags, Spec: in.Spec}
	r.Spec.DefaultBridge = cmp.Or(r.Spec.DefaultBridge, tcpservice.DefaultRouter)
	last := cmp.Or(in.Current, &ServiceRecord{})
	if in.Current != nil && r.Spec.Type != last.Spec.Type && r.Spec.Type != "" {
		return r, invalid("spec.type", "it cannot change from %s: delete the Service, and create it again", last.Spec.Type)
	}
	if err := a.checkSpec(r.Spec); err != nil {
		return r, err
	}
	if err := a.resolveResource(&r, last); err != nil {
		return r, err
	}
	if err := a.resolveBridge(&r, in.Current); err != nil {
		return r, err
	}
	if in.Current == nil {
		var err error
		if r.BridgePort, err = a.freePort(); err != nil {
			return r, err
		}
	} else {
		r.UID, r.BridgePort, r.Moves, r.FormerSite = last.UID, last.BridgePort, last.Moves, last.FormerSite
		if r.Spec.Resource != last.Spec.Resource {
			// A connector that never came to be is not the one to wait for.
			if s := a.Catalog.Services[name]; s == nil || !s.Moving() {
				r.FormerSite = last.Site
			}
			r.Moves++
		}
	}
	if a.loops(r) {
		return r, invalid("spec.targetPort", "%d is the Service's own bridgePort on that machine, so it would connect to itself: name the application's port", r.BridgePort)
	}
	warn := func(format string, args ...any) { a.Warn(name, fmt.Sprintf(format, args...)) }
	if err := a.settleKubernetes(&r, warn); err != nil {
		return r, err
	}
	return r, checkTags(r, warn)
}

// loops reports whether the connector would dial the service's own listener, as far as that can be told without DNS.
func (a *Admission) loops(r ServiceRecord) bool {
	switch {
	case r.Spec.TargetPort != r.BridgePort:
		return false
	case r.Site != tcpservice.DefaultRouter:
		return r.Spec.Type == tcpservice.Agent && (&Service{ServiceRecord: r}).GivenTo(a.Catalog.Nodes[r.Site])
	}
	target, _ := netip.ParseAddr(r.Spec.Resource)
	if strings.EqualFold(strings.TrimSuffix(r.Spec.Resource, "."), "localhost") {
		target = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if bound, err := netip.ParseAddr(a.Hub.BridgeAddress); err == nil && !bound.IsUnspecified() {
		return target == bound
	}
	return target.IsLoopback()
}

func (a *Admission) checkSpec(spec tcpservice.Spec) error {
	const types = "microservice, agent, k8s or external"
	switch {
	case spec.Type == "":
		return invalid("spec.type", "it is required: write %s", types)
	case !slices.Contains([]tcpservice.Type{tcpservice.Microservice, tcpservice.Agent, tcpservice.Kubernetes, tcpservice.External}, spec.Type):
		return invalid("spec.type", "it must be %s, not %.80q", types, spec.Type)
	case spec.Type == tcpservice.Kubernetes && a.Platform == Standalone:
		return invalid("spec.type", "k8s needs a hub with the kubernetes block on: use external for an address that this hub can reach")
	case spec.Resource == "":
		return invalid("spec.resource", "it is required")
	case spec.TargetPort < 1 || spec.TargetPort > 65535:
		return invalid("spec.targetPort", "it is required, and must be from 1 to 65535")
	case spec.ServicePort < 0 || spec.ServicePort > 65535:
		return invalid("spec.servicePort", "it must be from 1 to 65535")
	case !slices.Contains([]string{"", "LoadBalancer", "ClusterIP", "NodePort"}, spec.K8sType):
		return invalid("spec.k8sType", "it must be LoadBalancer, ClusterIP or NodePort, not %.80q", spec.K8sType)
	}
	return nil
}

func (a *Admission) resolveResource(r, last *ServiceRecord) error {
	const field = "spec.resource"
	written := r.Spec.Resource
	var site *Node
	switch r.Spec.Type {
	case tcpservice.Kubernetes, tcpservice.External:
		_, notIP := netip.ParseAddr(written)
		if host, err := route.ParseHostName(written); notIP != nil && (err != nil || strings.Contains(host, "*") || !strings.EqualFold(host, strings.TrimSuffix(written, ".")) || strings.Trim(host, "0123456789.") == "") {
			return invalid(field, `%.80q is neither a DNS name in ASCII nor an IP address: write it as in "db.internal", with its port in targetPort`, written)
		}
		r.Site = tcpservice.DefaultRouter
		return nil
	case tcpservice.Agent:
		if err := tcpservice.CheckName(written); err != nil {
			return invalid(field, "it must be a node's name or id: %v", err)
		} else if a.Offline {
			return nil
		}
		if site = a.Catalog.Node(written); site == nil || len(site.Key) == 0 {
			return invalid(field, `no node %q has joined this hub: see "sluice get nodes"`, written)
		}
		r.Spec.Resource = site.ID
	case tcpservice.Microservice:
		project, service, _ := strings.Cut(written, "/")
		if !(Microservice{Project: project, Service: service}).Valid() && uuid.Validate(written) != nil {
			return invalid(field, `%.80q must be a Compose project and service, as in "orders/checkout", or a microservice's id`, written)
		} else if a.Offline {
			return nil
		}
		var err error
		if site, r.Microservice, err = a.findMicroservice(written, last); err != nil {
			return err
		}
		r.Spec.Resource = r.Microservice.ID(site.ID)
	}
	if r.Site = site.ID; !site.Routes() {
		return invalid(field, `the node %s has no router: set its router_mode to "edge" or "interior"`, site.Name)
	}
	return nil
}

func (a *Admission) findMicroservice(written string, last *ServiceRecord) (site *Node, found Microservice, _ error) {
	var places []string
	for _, n := range a.Catalog.Nodes {
		for _, m := range n.Report.Microservices {
			if m.Name() == written || !strings.Contains(written, "/") && strings.EqualFold(m.ID(n.ID), written) {
				site, found, places = n, m, append(places, m.ID(n.ID)+" on "+n.Name)
			}
		}
	}
	switch former := a.Catalog.Nodes[last.Site]; {
	case len(places) > 1:
		slices.Sort(places)
		return nil, found, invalid("spec.resource", "%s is ambiguous, as %d nodes have it: write one of the ids %s", written, len(places), strings.Join(places[:min(len(places), 10)], ", "))
	case len(places) == 1:
		return site, found, nil
	case former != nil && (written == last.Spec.Resource || written == last.Microservice.Name()):
		return former, last.Microservice, nil // its containers are away for now
	}
	return nil, found, invalid("spec.resource", `no node has the microservice %s: start its containers, and see "sluice describe nodes"`, written)
}

func (a *Admission) resolveBridge(r, current *ServiceRecord) error {
	const field = "spec.defaultBridge"
	written := r.Spec.DefaultBridge
	bridge := a.Catalog.Node(written)
	if bridge != nil {
		r.Spec.DefaultBridge = bridge.ID
	}
	switch {
	case current != nil && r.Spec.DefaultBridge != current.Spec.DefaultBridge:
		return invalid(field, "it cannot change from %s: delete the Service, and create it again", a.Catalog.NameOf(current.Spec.DefaultBridge))
	case written == tcpservice.DefaultRouter:
	case r.Site == tcpservice.DefaultRouter:
		return invalid(field, "it must be %s for the type %s", tcpservice.DefaultRouter, r.Spec.Type)
	case a.Offline, current != nil && current.Site == r.Site:
	case !slices.Contains(a.Catalog.upstreamsOf(a.Catalog.Nodes[r.Site]), bridge):
		return invalid(field, "%.80q is neither %s nor an interior node in the upstream_routers of %s", written, tcpservice.DefaultRouter, a.Catalog.NameOf(r.Site))
	}
	return nil
}

func (a *Admission) freePort() (int, error) {
	if a.taken == nil {
		for key, err := range a.Catalog.Unreadable {
			if key.Kind == Services().Name {
				return 0, manifest.Errorf(manifest.Unreadable, "", "no port can be assigned while that of another Service is not known: %v", err)
			}
		}
		a.taken, a.next = map[int]bool{}, a.Hub.BridgePorts.First
		for s := range maps.Values(a.Catalog.Services) {
			a.taken[s.BridgePort] = true
		}
	}
	for ; a.next <= a.Hub.BridgePorts.Last; a.next++ {
		if !a.taken[a.next] && !slices.Contains(a.Hub.OwnPorts, a.next) {
			a.taken[a.next] = true
			return a.next, nil
		}
	}
	return 0, manifest.Errorf(manifest.Conflict, "", "every port of %s is assigned: delete a Service, or widen bridge_ports in the hub block", a.Hub.BridgePorts)
}

// settleKubernetes leaves a type only where a Kubernetes Service is made.
func (a *Admission) settleKubernetes(r *ServiceRecord, warn func(string, ...any)) error {
	const required = "it is required on a hub with Kubernetes, for every type but k8s"
	switch spec := &r.Spec; {
	case spec.Type == tcpservice.Kubernetes:
		if spec.K8sType != "" || spec.ServicePort != 0 {
			warn("k8sType and servicePort have no effect, as no Kubernetes Service is made for the type k8s")
		}
		spec.K8sType, spec.ServicePort = "", 0
	case a.Platform == Standalone:
		if spec.K8sType != "" || spec.ServicePort != 0 && spec.ServicePort != r.BridgePort {
			warn("k8sType and servicePort have no effect on a hub without Kubernetes: clients use the bridgePort %d", r.BridgePort)
		}
		spec.K8sType, spec.ServicePort = "", r.BridgePort
	case a.Platform == AnyPlatform:
	case spec.ServicePort == 0:
		return invalid("spec.servicePort", required)
	case spec.K8sType == "":
		return invalid("spec.k8sType", "%s: write LoadBalancer, ClusterIP or NodePort", required)
	}
	return nil
}

func checkTags(r ServiceRecord, warn func(string, ...any)) error {
	const field = "metadata.tags"
	if err := tcpservice.CheckTags(r.Tags); err != nil {
		return invalid(field, "%v", err)
	}
	keys := map[string]bool{}
	for _, tag := range r.Tags {
		switch key, _, isAnnotation := annotation(tag); {
		case tcpservice.Distributes(tag):
		case !isAnnotation || r.Spec.K8sType == "":
			warn(`the tag %.80q has no effect: one with ":" or "=" does not distribute, and only "key: value" annotates a Kubernetes Service`, tag)
		case len(validation.IsQualifiedName(strings.ToLower(key))) > 0:
			return invalid(field, `%.80q cannot be the key of an annotation: write the tag as in "example.com/key: value"`, key)
		case keys[key]:
			return invalid(field, "the annotation %s is given twice: remove one", key)
		default:
			keys[key] = true
		}
	}
	return nil
}

// AdmitNode returns what to store for a node's manifest. All but its spec stays as the node has left it.
func AdmitNode(in manifest.Input[tcpservice.NodeSpec, NodeRecord]) (NodeRecord, error) {
	r := *cmp.Or(in.Current, &NodeRecord{ID: uuid.NewString()})
	r.Namespace, r.Spec = in.Metadata.Namespace, in.Spec
	if err := tcpservice.CheckNodeTags(in.Spec.Tags); err != nil {
		return r, invalid("spec.tags", "%v", err)
	}
	return r, nil
}
