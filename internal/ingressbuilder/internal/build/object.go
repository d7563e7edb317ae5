package build

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// The labels of every object. One that is for a single service has ServiceLabel too.
const (
	ManagedByLabel  = "app.kubernetes.io/managed-by"
	managedBy       = "sluice"
	BuilderLabel    = "sluice.ingress/builder"
	DeploymentLabel = "sluice.ingress/deployment"
	IDLabel         = "sluice.ingress/deployment-id"
	ServiceLabel    = "sluice.ingress/service"
)

// Kind is a kind of Kubernetes object. They are in the order of writing, so that an Ingress finds what it names.
type Kind uint8

// The kinds.
const (
	ConfigMap Kind = iota
	Service
	Middleware
	Ingress
)

// Kinds returns them all.
func Kinds() []Kind { return []Kind{ConfigMap, Service, Middleware, Ingress} }

func (k Kind) String() string { return [...]string{"ConfigMap", "Service", "Middleware", "Ingress"}[k] }

// APIVersion is the kind's group and version.
func (k Kind) APIVersion() string {
	return [...]string{"v1", "v1", "traefik.io/v1alpha1", "networking.k8s.io/v1"}[k]
}

// Resource is the kind's name in URLs and roles.
func (k Kind) Resource() string {
	return [...]string{"configmaps", "services", "middlewares", "ingresses"}[k]
}

// Ref names an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

func (r Ref) String() string { return r.Kind.String() + " " + r.Namespace + "/" + r.Name }

// Compare gives the order of writing.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), strings.Compare(r.Namespace, other.Namespace), strings.Compare(r.Name, other.Name))
}

// Object is the part of a Kubernetes object that Sluice decides.
type Object struct {
	Ref
	Labels, Annotations map[string]string
	Content
}

// Content is an object without its metadata. Sluice leaves no part of it to others.
type Content struct {
	Spec Spec              `json:"spec,omitzero"`
	Data map[string]string `json:"data,omitempty"`
}

// Spec has the fields of all kinds, so that one comparison serves them.
type Spec struct {
	IngressClassName *string                      `json:"ingressClassName,omitempty"`
	DefaultBackend   *networkingv1.IngressBackend `json:"defaultBackend,omitempty"`
	TLS              []networkingv1.IngressTLS    `json:"tls,omitempty"`
	Rules            []networkingv1.IngressRule   `json:"rules,omitempty"`

	Type     corev1.ServiceType   `json:"type,omitempty"`
	Selector map[string]string    `json:"selector,omitempty"`
	Ports    []corev1.ServicePort `json:"ports,omitempty"`

	IPAllowList *IPAllowList `json:"ipAllowList,omitempty"`
}

// IPAllowList is the spec of a Traefik Middleware.
type IPAllowList struct {
	SourceRange []string `json:"sourceRange"`
}

// Manifest is an [Object] as the API server takes it.
type Manifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Content
}

// Metadata is that of a [Manifest].
type Metadata struct {
	Namespace       string            `json:"namespace"`
	Name            string            `json:"name"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
}

// Manifest returns the object as the API server takes it.
func (o Object) Manifest() Manifest {
	return Manifest{o.Kind.APIVersion(), o.Kind.String(), Metadata{Namespace: o.Namespace, Name: o.Name, Labels: o.Labels, Annotations: o.Annotations}, o.Content}
}
