// Package translate turns Kubernetes objects into routes. It does no I/O, and
// the routes depend only on the objects, never on the order of their events.
//
// It works in three steps, each of which reads little: an Ingress makes claims
// by itself, a host follows from the claims on its name, and a backend from one
// Service with its EndpointSlices. A step is repeated only if what it read has changed.
package translate

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// Options are the operator's choices.
type Options struct {
	config.Kubernetes

	// LetsEncrypt is nil while automatic certificates are off.
	LetsEncrypt *config.LetsEncrypt
	// Absent, if set, says that the objects are only a part of a cluster. A Service
	// or Secret that is not among them is passed to it, and is no problem.
	Absent func(kind, name string)
	// Explain keeps the findings on ingress-nginx's annotations and settings.
	Explain bool
}

// Translator keeps the routes of a changing set of objects. Its maps are by "NAMESPACE/NAME",
// unless they say otherwise. It keeps the objects that it is given, and does not change them.
type Translator struct {
	options Options

	class     class
	ingresses map[string]*networkingv1.Ingress
	services  map[string]*corev1.Service
	secrets   map[string]*secret
	slices    map[string]*discoveryv1.EndpointSlice
	slicesOf  index[string, string, *discoveryv1.EndpointSlice] // by Service
	reserved  map[string]string                                 // a namespace by host
	named     map[Named]namedObject
	needed    map[Named]bool

	intents  map[string]intent
	bids     index[string, string, *bid] // by host, then by Ingress
	hosts    map[string]*route.Host
	backends map[route.BackendID]*builtBackend

	// nginx is nil unless Sluice stands in for ingress-nginx.
	nginx  *nginx.Settings
	recent recentSettings

	graph  graph
	ledger ledger
}

// Result is what has changed since the last flush.
type Result struct {
	route.Change

	// Verdicts are by "NAMESPACE/NAME". The zero verdict is that of an Ingress which has gone.
	Verdicts map[string]Verdict
	// Owners gives the namespace that holds each host which was looked at, or "", if hosts are reserved.
	Owners map[string]string
	// Named has true for each object that routes now depend on, and false for each that has been forgotten.
	Named map[Named]bool
	// Settings are the findings on ingress-nginx's ConfigMap, with [Options.Explain].
	Settings []nginx.Finding
}

// Verdict is what became of an Ingress.
type Verdict struct {
	Ingress *networkingv1.Ingress
	// Selected says that it is of Sluice's class, and Skipped that all its paths answer 503.
	Selected, Skipped bool
	// Problems are sorted, and each gives a reason and a remedy. [CutWarning] tells warnings from faults.
	Problems []string
	// Findings has one for each annotation of ingress-nginx, with [Options.Explain].
	Findings []nginx.Finding
}

// New returns a translator without objects.
func New(options Options) *Translator {
	t := &Translator{
		options:   options,
		class:     class{name: options.IngressClass},
		ingresses: map[string]*networkingv1.Ingress{},
		services:  map[string]*corev1.Service{},
		secrets:   map[string]*secret{},
		slices:    map[string]*discoveryv1.EndpointSlice{},
		reserved:  map[string]string{},
		named:     map[Named]namedObject{},
		needed:    map[Named]bool{},
		recent:    recentSettings{},
		intents:   map[string]intent{},
		hosts:     map[string]*route.Host{},
		backends:  map[route.BackendID]*builtBackend{},
	}
	if options.actsAsNginx() {
		t.graph.invalidate(node{settingsNode, controllerSettings})
	}
	if options.NginxTCPServices != "" {
		t.graph.invalidate(node{settingsNode, tcpSettings})
	}
	return t
}

// Apply takes note of an object's latest state. Kinds that have no bearing on routes are ignored.
func (t *Translator) Apply(update kubeclient.Update) {
	name := nameOf(update.Object)
	switch object := update.Object.(type) {
	case *networkingv1.IngressClass:
		t.applyClass(object, update.Gone)
	case *networkingv1.Ingress:
		before := t.ingresses[name]
		file(t.ingresses, name, object, update.Gone)
		t.ledger.mark(originOf(object))
		if before == nil || update.Gone || !asksTheSame(before, object) {
			t.graph.invalidate(node{ingressNode, name})
		}
	case *corev1.Service:
		file(t.services, name, object, update.Gone)
		t.graph.touch(node{serviceNode, name})
	case *corev1.Secret:
		file(t.secrets, name, &secret{Secret: object}, update.Gone)
		t.graph.touch(node{secretNode, name})
	case *discoveryv1.EndpointSlice:
		if before := t.slices[name]; before != nil {
			t.slicesOf.remove(serviceOf(before), name)
			t.graph.touch(node{slicesNode, serviceOf(before)})
		}
		if file(t.slices, name, object, update.Gone); !update.Gone {
			t.slicesOf.put(serviceOf(object), name, object)
			t.graph.touch(node{slicesNode, serviceOf(object)})
		}
	}
}

// Reserve says which namespace is on record as a host's owner, or "" if none is.
func (t *Translator) Reserve(host, namespace string) {
	if t.reserved[host] != namespace {
		file(t.reserved, host, namespace, namespace == "")
		t.graph.invalidate(node{hostNode, host})
		t.graph.touch(node{bidsNode, host})
	}
}

// Flush translates what has been applied. The first result holds the whole state.
func (t *Translator) Flush() Result {
	result := Result{
		Change:   route.Change{Hosts: map[string]*route.Host{}, Backends: map[route.BackendID]*route.Backend{}, Problems: map[string][]route.Problem{}},
		Verdicts: map[string]Verdict{},
		Owners:   map[string]string{},
	}
	for name := range t.graph.takeInvalid(settingsNode) {
		t.updateSettings(name, &result)
	}
	for name := range t.graph.takeInvalid(ingressNode) {
		t.updateIntent(name)
	}
	for name := range t.graph.takeInvalid(hostNode) {
		t.updateHost(name, &result)
	}
	for id := range t.graph.takeInvalid(backendNode) {
		t.updateBackend(route.BackendID(id), &result)
	}
	for origin, changed := range t.ledger.takeMarked() {
		messages := t.ledger.messages(origin)
		if changed {
			result.Problems[origin] = problemsAt(origin, messages)
		}
		if name, ok := ingressAt(origin); ok {
			i := t.intents[name]
			result.Verdicts[name] = Verdict{Ingress: t.ingresses[name], Selected: i.selected, Skipped: i.skipped, Problems: messages, Findings: i.findings}
		}
	}
	result.Named = t.takeNamed()
	return result
}

// UsesSecret reports whether any route was made with a look at the Secret.
func (t *Translator) UsesSecret(secret *corev1.Secret) bool {
	return t.graph.isRead(node{secretNode, nameOf(secret)})
}

// asksTheSame tells a change of status from one that concerns routes.
func asksTheSame(a, b *networkingv1.Ingress) bool {
	return a.CreationTimestamp.Equal(&b.CreationTimestamp) && maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(a.Spec, b.Spec)
}

// absent reports whether an object that is missing may only have been left out.
func (t *Translator) absent(kind, name string) bool {
	if t.options.Absent != nil {
		t.options.Absent(kind, name)
	}
	return t.options.Absent != nil
}

func file[K comparable, T any](objects map[K]T, name K, object T, gone bool) {
	if gone {
		delete(objects, name)
	} else {
		objects[name] = object
	}
}

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }

func serviceOf(slice *discoveryv1.EndpointSlice) string {
	return slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
}

// valueOr reads an optional field of the API.
func valueOr[T any](field *T, fallback T) T {
	if field == nil {
		return fallback
	}
	return *field
}
