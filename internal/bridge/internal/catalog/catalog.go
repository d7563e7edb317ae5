// Package catalog is one state of the store's services and nodes, and all that follows from
// it: who listens, who dials what, and who may ask whom. Nothing in it does I/O.
package catalog

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

// Catalog is never changed once it is made.
type Catalog struct {
	Head     store.Head
	Services map[string]*Service
	// Nodes is by id.
	Nodes map[string]*Node
	// Authority has no certificate until a hub has made it.
	Authority trust.Identity
	// Unreadable has the reason for each document that is left out.
	Unreadable map[store.Key]error
	// Provisions has their documents, also those without a service.
	Provisions map[string]store.Document

	named map[string]*Node
	// downstreams has, by the id of an interior node, the nodes that link to it.
	downstreams map[string][]*Node
}

// Service is a record with its provision.
type Service struct {
	ServiceRecord

	Name      string
	Version   store.Revision
	Provision Provision
}

// Node is a record with its name.
type Node struct {
	NodeRecord

	Name    string
	Version store.Revision
}

// StoredKinds returns those of the documents that a catalog is made from.
func StoredKinds() []string {
	return []string{Services().Name, Provisions().Name, Nodes().Name, Authorities().Name}
}

// Next returns the catalog of those documents. It decodes only the ones that differ from c's.
func (c *Catalog) Next(documents []store.Document, head store.Head) *Catalog {
	next := &Catalog{
		Head: head, Services: map[string]*Service{}, Nodes: map[string]*Node{}, Unreadable: map[store.Key]error{},
		Provisions: map[string]store.Document{}, named: map[string]*Node{}, downstreams: map[string][]*Node{},
	}
	if head.Identity != c.Head.Identity {
		c = &Catalog{}
	}
	for _, d := range documents {
		if d.Kind == Provisions().Name {
			next.Provisions[d.Name] = d
		}
	}
	for _, d := range documents {
		if err := next.add(d, c); err != nil {
			next.Unreadable[d.Key] = err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(next.named)) {
		for _, upstream := range next.upstreamsOf(next.named[name]) {
			next.downstreams[upstream.ID] = append(next.downstreams[upstream.ID], next.named[name])
		}
	}
	return next
}

func (c *Catalog) add(d store.Document, last *Catalog) (err error) {
	switch d.Kind {
	case Services().Name:
		s := last.Services[d.Name]
		if s == nil || s.Version != d.Version || last.Provisions[d.Name].Version != c.Provisions[d.Name].Version {
			s = &Service{Name: d.Name, Version: d.Version}
			if s.ServiceRecord, err = Services().Decode(d); err != nil {
				return err
			}
			if s.Provision, _ = Provisions().Decode(c.Provisions[d.Name]); s.Provision.UID != s.UID {
				s.Provision = Provision{UID: s.UID}
			}
		}
		c.Services[d.Name] = s
	case Nodes().Name:
		n := last.named[d.Name]
		if n == nil || n.Version != d.Version {
			n = &Node{Name: d.Name, Version: d.Version}
			if n.NodeRecord, err = Nodes().Decode(d); err != nil {
				return err
			}
		}
		c.Nodes[n.ID], c.named[n.Name] = n, n
	case Authorities().Name:
		authority, err := Authorities().Decode(d)
		if err = cmp.Or(err, authority.Check()); err != nil {
			return err
		}
		c.Authority = authority
	}
	return nil
}

// Node returns the one with that name or id, or nil.
func (c *Catalog) Node(nameOrID string) *Node { return cmp.Or(c.named[nameOrID], c.Nodes[nameOrID]) }

// Routes reports whether the node carries connections. It accepts nil.
func (n *Node) Routes() bool {
	return n != nil && (n.Report.RouterMode == tcpservice.Edge || n.Report.RouterMode == tcpservice.Interior)
}

// tags returns those that count: the operator's, or else the node's own.
func (n *Node) tags() []string {
	if n.Spec.Tags != nil {
		return n.Spec.Tags
	}
	return n.Report.Tags
}

// upstreamsOf returns the interior nodes that a node links to, beside the hub.
func (c *Catalog) upstreamsOf(n *Node) (upstreams []*Node) {
	for _, name := range n.Report.UpstreamRouters {
		if u := c.Node(name); n.Routes() && u != nil && u != n && u.Report.RouterMode == tcpservice.Interior && !slices.Contains(upstreams, u) {
			upstreams = append(upstreams, u)
		}
	}
	return upstreams
}

// GivenTo reports whether a node listens for the service, and so may reach it. It accepts nil.
func (s *Service) GivenTo(n *Node) bool {
	return n.Routes() && (s.Spec.DefaultBridge == n.ID || slices.ContainsFunc(n.tags(), func(tag string) bool {
		return tag == tcpservice.AllTag || tcpservice.Distributes(tag) && slices.Contains(s.Tags, tag)
	}))
}

// OnHub reports whether the hub listens for it. A Kubernetes Service leads to the hub, whichever router is the bridge.
func (s *Service) OnHub() bool {
	return s.Spec.DefaultBridge == tcpservice.DefaultRouter || s.Spec.K8sType != ""
}

// Moving reports that the resource has changed, and that its old connector may still exist. Meanwhile there is no new one.
func (s *Service) Moving() bool { return s.Moves > s.Provision.Moves }

// processID names what the connector leads to.
func (s *Service) processID() string {
	place := string(s.Spec.Type)
	switch s.Spec.Type {
	case tcpservice.Microservice:
		return s.Spec.Resource
	case tcpservice.Agent:
		place = "local"
	}
	return s.Spec.Resource + "-" + place + "-" + strconv.Itoa(s.Spec.TargetPort)
}

// Connector changes whenever connections must go elsewhere. It is empty while there is none.
func (s *Service) Connector() string {
	if s.Moving() {
		return ""
	}
	return s.processID() + ":" + strconv.Itoa(s.Spec.TargetPort)
}

// Address returns what a connector on the hub dials.
func (s *Service) Address() string {
	return net.JoinHostPort(s.Spec.Resource, strconv.Itoa(s.Spec.TargetPort))
}

// Annotations returns those of the Kubernetes Service.
func (r ServiceRecord) Annotations() map[string]string {
	annotations := map[string]string{}
	for _, tag := range r.Tags {
		if key, value, ok := annotation(tag); ok {
			annotations[key] = value
		}
	}
	return annotations
}

// annotation reads "key: value". The value of "key=value" may hold a colon, and is none.
func annotation(tag string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(tag, ":")
	return strings.TrimSpace(key), strings.TrimSpace(value), ok && !strings.Contains(key, "=")
}
