package translate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/internal/kubeclient"
)

// The kinds of a [Named] object.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// Named is an object that no standing watch brings, and that a route needs because something names it.
type Named struct{ Kind, Namespace, Name string }

func (n Named) String() string { return n.Kind + " " + n.Namespace + "/" + n.Name }

func parseNamed(text string) (n Named) {
	n.Kind, text, _ = strings.Cut(text, " ")
	n.Namespace, n.Name, _ = strings.Cut(text, "/")
	return n
}

// namedObject holds a Secret or the data of a ConfigMap.
type namedObject struct {
	secret *secret
	data   map[string]string
}

// ApplyNamed takes note of the latest state of an object in [Result.Named], which is nil if there is none.
func (t *Translator) ApplyNamed(name Named, object kubeclient.Object) {
	switch object := object.(type) {
	case *corev1.Secret:
		t.named[name] = namedObject{secret: &secret{Secret: object}}
	case *corev1.ConfigMap:
		t.named[name] = namedObject{data: object.Data}
	default:
		delete(t.named, name)
	}
	t.graph.touch(node{namedNode, name.String()})
}

func (s *step) byName(name Named) (namedObject, bool) {
	s.read(namedNode, name.String())
	object, ok := s.named[name]
	return object, ok
}

// takeNamed returns the objects that have come to be needed, or have ceased to be.
func (t *Translator) takeNamed() map[Named]bool {
	changes := map[Named]bool{}
	for text := range t.graph.takeInvalid(namedNode) {
		name := parseNamed(text)
		needed := t.graph.isRead(node{namedNode, text})
		if needed == t.needed[name] {
			continue
		}
		changes[name] = needed
		if file(t.needed, name, true, !needed); !needed {
			delete(t.named, name)
		}
	}
	return changes
}

// StripNamed is [Strip] for the objects that [Translator.ApplyNamed] takes.
func StripNamed(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Secret:
		o.ObjectMeta = stripMeta(o.ObjectMeta)
	case *corev1.ConfigMap:
		o.ObjectMeta, o.BinaryData = stripMeta(o.ObjectMeta), nil
	}
}
