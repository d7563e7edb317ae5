package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

// world has an interior node with two edges below it, an edge apart, and a node without a router.
type world struct {
	t         *testing.T
	platform  Platform
	documents map[store.Key]store.Document
	revision  store.Revision
	warnings  []string
}

func newWorld(t *testing.T, platform Platform) *world {
	w := &world{t: t, platform: platform, documents: map[store.Key]store.Document{}}
	checkout, cache := Microservice{Project: "orders", Service: "checkout"}, Microservice{Project: "orders", Service: "cache", HostNetwork: true}
	twice, below := Microservice{Project: "logs", Service: "agent"}, []string{"plant"}
	for name, report := range map[string]Report{
		"plant": {RouterMode: tcpservice.Interior, Advertise: "plant.test:45671", Microservices: []Microservice{{Project: "mes", Service: "db"}}},
		"one":   {RouterMode: tcpservice.Edge, UpstreamRouters: below, Microservices: []Microservice{checkout, cache, twice}},
		"two":   {RouterMode: tcpservice.Edge, UpstreamRouters: below, Tags: []string{"line"}, Microservices: []Microservice{twice}},
		"apart": {RouterMode: tcpservice.Edge, Tags: []string{"all"}},
		"mute":  {RouterMode: tcpservice.NoRouter, Tags: []string{"all"}, Microservices: []Microservice{{Project: "mute", Service: "app"}}},
	} {
		put(w, Nodes(), name, NodeRecord{ID: "id-" + name, Key: []byte{1}, Report: report})
	}
	return w
}

func put[T any](w *world, kind store.Kind[T], name string, body T) {
	write, err := kind.Put(store.Document{Key: kind.Key(name)}, body)
	require.NoError(w.t, err)
	w.revision++
	w.documents[write.Key] = store.Document{Key: write.Key, Version: w.revision, Data: write.Data}
}

func (w *world) catalog() *Catalog {
	var documents []store.Document
	for _, d := range w.documents {
		documents = append(documents, d)
	}
	return new(Catalog).Next(documents, store.Head{Revision: w.revision})
}

func (w *world) apply(name, spec string, tags ...string) (*Service, error) {
	in := manifest.Input[tcpservice.Spec, ServiceRecord]{Metadata: manifest.Metadata{Name: name, Tags: tags}}
	require.NoError(w.t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &in.Spec))
	a := Admission{Catalog: w.catalog(), Hub: *config.NewHub(), Platform: w.platform, Warn: func(_, message string) { w.warnings = append(w.warnings, message) }}
	a.Hub.OwnPorts = []int{10025}
	if s := a.Catalog.Services[name]; s != nil {
		in.Current = &s.ServiceRecord
	}
	record, err := a.Admit(in)
	if err != nil {
		return nil, err
	}
	put(w, Services(), name, record)
	return w.catalog().Services[name], nil
}

func (w *world) must(name, spec string, tags ...string) *Service {
	w.t.Helper()
	s, err := w.apply(name, spec, tags...)
	require.NoError(w.t, err)
	return s
}

func TestConnectorsAreAsDocumented(t *testing.T) {
	id := func(node, project, service string) string {
		return Microservice{Project: project, Service: service}.ID("id-" + node)
	}
	checkout := id("one", "orders", "checkout")
	for spec, want := range map[string][4]string{
		"type: microservice, resource: orders/checkout":               {checkout, "one", "orders.checkout", checkout},
		"type: microservice, resource: " + checkout:                   {checkout, "one", "orders.checkout", checkout},
		"type: microservice, resource: orders/cache":                  {id("one", "orders", "cache"), "one", "edgelet.default.svc.bridge.local"},
		"type: microservice, resource: mes/db":                        {id("plant", "mes", "db"), "plant", "127.0.0.1"},
		"type: microservice, resource: " + id("two", "logs", "agent"): {id("two", "logs", "agent"), "two", "logs.agent"},
		"type: agent, resource: one":                                  {"id-one", "one", "edgelet.default.svc.bridge.local", "id-one-local-80"},
		"type: agent, resource: id-plant":                             {"id-plant", "plant", "127.0.0.1", "id-plant-local-80"},
		"type: k8s, resource: db.shop.svc":                            {"db.shop.svc", "default-router", "db.shop.svc", "db.shop.svc-k8s-80"},
		"type: external, resource: '2001:db8::1'":                     {"2001:db8::1", "default-router", "2001:db8::1", "2001:db8::1-external-80"},
	} {
		w := newWorld(t, AnyPlatform)
		s := w.must("db", spec+", targetPort: 80")
		assert.Equal(t, want[0], s.Spec.Resource, spec)
		assert.Equal(t, tcpservice.Connector{Address: "db", Site: want[1], Host: want[2], Port: 80, ProcessID: cmp.Or(want[3], want[0])}, w.catalog().Status(s).Connector, spec)
	}
}

func TestAMicroservicesIDNeverChanges(t *testing.T) {
	assert.Equal(t, "af514afc-20c7-51dc-92d9-e610bfffdeef", Microservice{Project: "orders", Service: "checkout"}.ID("node"))
}

func TestRefusals(t *testing.T) {
	const external, agent = "type: external, resource: db, targetPort: 1", "type: agent, resource: one, targetPort: 1"
	for _, c := range []struct {
		platform          Platform
		before, spec, tag string
		want              string
	}{
		{spec: "resource: db, targetPort: 1", want: "spec.type: it is required"},
		{spec: "type: Agent, resource: one, targetPort: 1", want: "spec.type: it must be"},
		{spec: "type: k8s, resource: db, targetPort: 1", want: "spec.type: k8s needs a hub with the kubernetes block"},
		{spec: "type: external, targetPort: 1", want: "spec.resource: it is required"},
		{spec: "type: external, resource: db", want: "spec.targetPort"},
		{spec: "type: external, resource: db, targetPort: 65536", want: "spec.targetPort"},
		{spec: "type: external, resource: 'db:5432', targetPort: 1", want: "with its port in targetPort"},
		{spec: "type: external, resource: '*.db', targetPort: 1", want: "neither a DNS name"},
		{spec: "type: external, resource: 10.0.0.300, targetPort: 1", want: "neither a DNS name"},
		{spec: "type: agent, resource: nobody, targetPort: 1", want: `no node "nobody" has joined`},
		{spec: "type: agent, resource: mute, targetPort: 1", want: "mute has no router"},
		{spec: "type: agent, resource: apart, targetPort: 10024", want: "would connect to itself"},
		{spec: "type: external, resource: 127.0.0.1, targetPort: 10024", want: "would connect to itself"},
		{spec: "type: external, resource: LocalHost., targetPort: 10024", want: "would connect to itself"},
		{spec: "type: microservice, resource: mute/app, targetPort: 1", want: "mute has no router"},
		{spec: "type: microservice, resource: checkout, targetPort: 1", want: "must be a Compose project and service"},
		{spec: "type: microservice, resource: orders/none, targetPort: 1", want: "no node has the microservice"},
		{spec: "type: microservice, resource: logs/agent, targetPort: 1", want: "ambiguous, as 2 nodes have it"},
		{spec: external + ", defaultBridge: plant", want: "spec.defaultBridge: it must be default-router"},
		{spec: "type: agent, resource: apart, targetPort: 1, defaultBridge: plant", want: "in the upstream_routers of apart"},
		{spec: agent + ", defaultBridge: two", want: "in the upstream_routers of one"},
		{spec: agent + ", defaultBridge: nobody", want: "in the upstream_routers of one"},
		{before: external, spec: agent, want: "spec.type: it cannot change"},
		{before: agent, spec: agent + ", defaultBridge: plant", want: "spec.defaultBridge: it cannot change"},
		{before: agent + ", defaultBridge: id-plant", spec: agent, want: "it cannot change from plant"},
		{before: agent + ", defaultBridge: plant", spec: "type: agent, resource: apart, targetPort: 1, defaultBridge: plant", want: "in the upstream_routers of apart"},
		{spec: external, tag: " padded", want: "metadata.tags"},
		{platform: Kubernetes, spec: external + ", k8sType: ClusterIP", want: "spec.servicePort: it is required"},
		{platform: Kubernetes, spec: agent + ", servicePort: 1", want: "spec.k8sType: it is required"},
		{platform: Kubernetes, spec: external + ", servicePort: 1, k8sType: ExternalName", want: "spec.k8sType: it must be"},
		{platform: Kubernetes, spec: external + ", servicePort: 1, k8sType: NodePort", tag: "a b: c", want: "cannot be the key of an annotation"},
	} {
		w := newWorld(t, c.platform)
		if c.before != "" {
			w.must("db", c.before)
		}
		_, err := w.apply("db", c.spec, cmp.Or(c.tag, "tag"))
		assert.ErrorContains(t, err, c.want, c.spec)
	}
	for _, name := range []string{"controller", "router", "router-internal", "docker", "podman", "kubernetes", "nats", "nats-headless", "nats-server", "Db", "db-", "a.b", ""} {
		assert.Error(t, CheckServiceName(name), name)
	}
	for _, field := range []string{"bridgePort", "serviceEndpoint", "provisioningStatus", "provisioningError"} {
		assert.ErrorContains(t, CheckUnassigned(json.RawMessage(fmt.Sprintf(`{%q: ""}`, field))), "assigned by Sluice")
	}
}

func TestPortsAreTheFirstFreeAndAreKept(t *testing.T) {
	const spec = "type: external, resource: db, targetPort: 1"
	w := newWorld(t, Standalone)
	assert.Equal(t, 10024, w.must("a", spec).BridgePort)
	assert.Equal(t, 10026, w.must("b", spec).BridgePort, "the hub itself has the one before")
	delete(w.documents, Services().Key("a"))
	b := w.must("b", spec+", servicePort: 80, k8sType: NodePort")
	assert.Equal(t, tcpservice.Spec{Type: "external", Resource: "db", TargetPort: 1, DefaultBridge: "default-router", ServicePort: 10026}, b.Spec)
	assert.Len(t, w.warnings, 1)
	assert.Equal(t, 10024, w.must("c", spec).BridgePort)

	w.documents[Services().Key("damaged")] = store.Document{Key: Services().Key("damaged"), Version: 1, Data: []byte("{")}
	_, err := w.apply("d", spec)
	assert.ErrorContains(t, err, "no port can be assigned")
}

func TestTagsDistributeOrAnnotate(t *testing.T) {
	w := newWorld(t, Kubernetes)
	s := w.must("db", "type: external, resource: db, targetPort: 1, servicePort: 1, k8sType: ClusterIP", "line: x", "line=a:b", "example.com/url: https://a")
	assert.Equal(t, map[string]string{"line": "x", "example.com/url": "https://a"}, s.Annotations())
	assert.Equal(t, []string{"default-router", "apart"}, w.catalog().Status(s).Listeners)
	assert.Len(t, w.warnings, 1)
}

func TestEachNodeIsToldOnlyItsPart(t *testing.T) {
	w := newWorld(t, Standalone)
	w.must("plc", "type: agent, resource: one, targetPort: 502", "line")
	w.must("private", "type: agent, resource: one, targetPort: 22")
	const plc, private = "id-one-local-502:502", "id-one-local-22:22"
	c := w.catalog()
	for name, want := range map[string]map[string]Entry{
		"one":   {"plc": {Connector: plc, Target: &Target{Port: 502}, Callers: []string{"id-plant"}}, "private": {Connector: private, Target: &Target{Port: 22}}},
		"plant": {"plc": {Connector: plc, Via: []string{"id-one"}, Site: "id-one", Callers: []string{"id-two"}}},
		"two":   {"plc": {Port: 10024, Connector: plc, Via: []string{"id-plant"}, Site: "id-one"}},
		"apart": {"plc": {Port: 10024, Connector: plc}, "private": {Port: 10026, Connector: private}},
		"mute":  {},
	} {
		assert.Equal(t, want, c.Table(c.Node(name)).Services, name)
	}
	assert.Equal(t, map[string]Router{"id-plant": {"plant", "plant.test:45671"}}, c.Table(c.Node("one")).Upstreams)
	assert.Equal(t, map[string]Router{"id-one": {Name: "one"}, "id-two": {Name: "two"}}, c.Table(c.Node("plant")).Downstreams)
}

func TestTheOldConnectorGoesFirst(t *testing.T) {
	w := newWorld(t, Standalone)
	sites := func() (names []string) {
		c := w.catalog()
		for _, n := range c.Nodes {
			if c.Table(n).Services["db"].Target != nil {
				names = append(names, n.Name)
			}
		}
		return names
	}
	w.must("db", "type: agent, resource: one, targetPort: 1")
	assert.Equal(t, []string{"one"}, sites())
	w.must("db", "type: agent, resource: two, targetPort: 1")
	s := w.must("db", "type: agent, resource: apart, targetPort: 1")
	assert.Empty(t, sites())
	assert.Equal(t, "id-one", s.FormerSite)
	put(w, Provisions(), "db", Provision{UID: s.UID, Moves: s.Moves})
	assert.Equal(t, []string{"apart"}, sites())

	delete(w.documents, Nodes().Key("apart"))
	assert.ErrorContains(t, w.catalog().Defect(s), "has been removed")
}
