package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// As a status, hangUp closes the connection without an answer, and stall delays the answer until it is lifted.
const hangUp, stall = -1, -2

// apiServer speaks just enough of the API for reflectors: watches that start with the existing objects.
type apiServer struct {
	*httptest.Server

	mu       sync.Mutex
	events   []event        // the index plus one is the resource version
	refusals map[string]int // status by resource, or by "RESOURCE/NAME" for watches by name
	byName   map[string]int // open watches
	changed  chan struct{}
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object object          `json:"object"`
}

// object has the fields of every kind in use, each as JSON text.
type object struct {
	metav1.TypeMeta
	Metadata    metav1.ObjectMeta `json:"metadata"`
	Spec        json.RawMessage   `json:"spec,omitempty"`
	AddressType string            `json:"addressType,omitempty"`
	Ports       json.RawMessage   `json:"ports,omitempty"`
	Endpoints   json.RawMessage   `json:"endpoints,omitempty"`
	Data        json.RawMessage   `json:"data,omitempty"`
}

func kinds() map[string]metav1.TypeMeta {
	return map[string]metav1.TypeMeta{
		"ingresses":      {APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
		"ingressclasses": {APIVersion: "networking.k8s.io/v1", Kind: "IngressClass"},
		"services":       {APIVersion: "v1", Kind: "Service"},
		"secrets":        {APIVersion: "v1", Kind: "Secret"},
		"configmaps":     {APIVersion: "v1", Kind: "ConfigMap"},
		"endpointslices": {APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
	}
}

func newAPIServer(t *testing.T) *apiServer {
	s := &apiServer{refusals: map[string]int{}, byName: map[string]int{}, changed: make(chan struct{})}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

// kubeconfig writes a file that leads to the server.
func (s *apiServer) kubeconfig(t *testing.T) string {
	return writeFile(t, fmt.Sprintf(`
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test`, s.URL))
}

func writeFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (s *apiServer) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *apiServer) send(kind watch.EventType, objects ...object) {
	s.change(func() {
		for _, o := range objects {
			o.Metadata.ResourceVersion = strconv.Itoa(len(s.events) + 1)
			s.events = append(s.events, event{kind, o})
		}
	})
}

// refuse ends the resource's watches and answers with status from now on; 0 lifts that.
func (s *apiServer) refuse(resource string, status int) {
	s.change(func() { s.refusals[resource] = status })
}

func (s *apiServer) look(resource string) (events []event, refusal int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events, s.refusals[resource], s.changed
}

// countWatches returns how many are open for "RESOURCE/NAME", after a change by delta.
func (s *apiServer) countWatches(name string, delta int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName[name] += delta
	return s.byName[name]
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scope, resource := path.Split(r.URL.Path)
	_, namespace, _ := strings.Cut(path.Clean(scope), "/namespaces/")
	kind := kinds()[resource]
	name, isByName := strings.CutPrefix(r.FormValue("fieldSelector"), "metadata.name=")
	if isByName {
		resource += "/" + name
		s.countWatches(resource, 1)
		defer s.countWatches(resource, -1)
	}
	selects := func(o object) bool {
		// No Secret here has the type or the label of a standing watch.
		return o.TypeMeta == kind && (namespace == "" || namespace == o.Metadata.Namespace) && (o.Metadata.Name == name || !isByName && resource != "secrets")
	}
	events, refusal, changed := s.look(resource)
	for ; refusal == stall; events, refusal, changed = s.look(resource) {
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
	switch {
	case refusal == hangUp:
		panic(http.ErrAbortHandler)
	case refusal != 0:
		w.WriteHeader(refusal)
		return
	case resource == "events":
		w.WriteHeader(http.StatusCreated)
		return
	case r.FormValue("watch") != "true":
		w.WriteHeader(http.StatusNotImplemented)
		return
	}

	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	initial := r.FormValue("sendInitialEvents") == "true"
	sent, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	if initial {
		sent = 0
	}
	for ; refusal == 0; events, refusal, changed = s.look(resource) {
		for _, e := range events[sent:] {
			if selects(e.Object) {
				_ = out.Encode(e) // a client that left ends the request's context
			}
		}
		sent = len(events)
		if initial {
			end := metav1.ObjectMeta{ResourceVersion: strconv.Itoa(sent), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
			_ = out.Encode(event{watch.Bookmark, object{TypeMeta: kind, Metadata: end}})
			initial = false
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// app returns an Ingress for NAME.test with its Service and one pod.
func app(namespace, name string) []object {
	return []object{ingress(namespace, name, "/"), service(namespace, name), slice(namespace, name, "10.0.0.1")}
}

func ingress(namespace, name, prefix string) object {
	return object{
		TypeMeta: kinds()["ingresses"], Metadata: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: fmt.Appendf(nil, `{"ingressClassName": "sluice", "rules": [{"host": "%[1]s.test", "http": {"paths": [
			{"path": %[2]q, "pathType": "Prefix", "backend": {"service": {"name": %[1]q, "port": {"number": 80}}}}]}}]}`, name, prefix),
	}
}

func service(namespace, name string) object {
	return object{TypeMeta: kinds()["services"], Metadata: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: []byte(`{"ports": [{"port": 80}]}`)}
}

func slice(namespace, name, address string) object {
	return object{
		TypeMeta:    kinds()["endpointslices"],
		Metadata:    metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"kubernetes.io/service-name": name}},
		AddressType: "IPv4", Ports: []byte(`[{"port": 8080}]`), Endpoints: fmt.Appendf(nil, `[{"addresses": [%q]}]`, address),
	}
}
