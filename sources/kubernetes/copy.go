package kubernetes

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// pausePerObject spaces the copies of a large cluster, so that they cost the same share of a core at any size.
const pausePerObject = 10 * time.Millisecond

// contents is what the local copy holds.
type contents struct {
	// Scope says what was watched. The objects of another scope would give wrong answers.
	Scope          string                       `json:"scope"`
	IngressClasses []*networkingv1.IngressClass `json:"ingressClasses"`
	Ingresses      []*networkingv1.Ingress      `json:"ingresses"`
	Services       []*corev1.Service            `json:"services"`
	EndpointSlices []*discoveryv1.EndpointSlice `json:"endpointSlices"`
	// Secrets has only those that routes use.
	Secrets []*corev1.Secret `json:"secrets"`
	// These were read by name. A Secret may be in both lists, with different parts.
	NamedSecrets []*corev1.Secret    `json:"namedSecrets,omitempty"`
	ConfigMaps   []*corev1.ConfigMap `json:"configMaps,omitempty"`
}

func (c contents) listed() []kubeclient.Object {
	return slices.Concat(asObjects(c.IngressClasses), asObjects(c.Ingresses), asObjects(c.Services), asObjects(c.EndpointSlices), asObjects(c.Secrets))
}

func (c contents) named() map[translate.Named]kubeclient.Object {
	return byName(slices.Concat(asObjects(c.NamedSecrets), asObjects(c.ConfigMaps)))
}

func (s *Source) scope() string {
	scope := s.connection.Server + "/" + strings.Join(slices.Compact(slices.Sorted(slices.Values(s.options.Namespaces))), ",")
	if k := s.options; k.Compatibility != "" { // another copy may lack access rules
		scope += " " + k.Compatibility + " " + k.NginxConfigMap
	}
	return scope
}

// saver says when the local copy is to be written.
type saver struct {
	// due is nil while the copy is current.
	due      <-chan time.Time
	earliest time.Time
}

func (s *saver) schedule() {
	if s.due == nil {
		s.due = time.After(time.Until(s.earliest))
	}
}

// saveCopy does nothing if the copy is current, or if it would lack objects that are still being read.
func (f *follower) saveCopy() {
	if f.saver.due == nil || f.held != nil {
		return
	}
	objects, c := f.objects.Objects(), contents{Scope: f.scope()}
	f.saver = saver{earliest: time.Now().Add(time.Duration(len(objects)) * pausePerObject)}
	for _, object := range objects {
		switch object := object.(type) {
		case *networkingv1.IngressClass:
			c.IngressClasses = append(c.IngressClasses, object)
		case *networkingv1.Ingress:
			c.Ingresses = append(c.Ingresses, object)
		case *corev1.Service:
			c.Services = append(c.Services, object)
		case *discoveryv1.EndpointSlice:
			c.EndpointSlices = append(c.EndpointSlices, object)
		case *corev1.Secret:
			if f.translator.UsesSecret(object) {
				c.Secrets = append(c.Secrets, object)
			}
		}
	}
	for _, object := range f.named.objects {
		switch object := object.(type) {
		case *corev1.Secret:
			c.NamedSecrets = append(c.NamedSecrets, object)
		case *corev1.ConfigMap:
			c.ConfigMaps = append(c.ConfigMaps, object)
		}
	}
	f.copy.Save(func() contents { return c })
}

func (s *Source) loadCopy() (_ contents, ok bool) {
	c, at, ok := s.copy.Load()
	if !ok {
		return contents{}, false
	}
	if c.Scope != s.scope() {
		s.options.Log.Warn("the local copy of Kubernetes is not served, because it is of another API server, other namespaces or another compatibility")
		return contents{}, false
	}
	s.options.Log.Warn("serving the local copy of Kubernetes", "saved", at)
	s.copied.Store(&at)
	return c, true
}

// asObjects leaves out the nulls of a damaged file.
func asObjects[T any, P interface {
	*T
	kubeclient.Object
}](typed []P) (objects []kubeclient.Object) {
	for _, object := range typed {
		if object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}
