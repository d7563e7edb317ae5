package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const (
	namedOrigin = "Secrets and ConfigMaps"
	// namedProblems bounds the problems of each sort: one missing right can concern every object.
	namedProblems = 10
)

// namedLimits bound the objects that are watched by name, as each is an open request to the API server.
type namedLimits struct{ all, perNamespace int }

func defaultNamedLimits() namedLimits { return namedLimits{all: 2000, perNamespace: 500} }

// named keeps a translator supplied with the Secrets and ConfigMaps that it asks for by name.
type named struct {
	translator *translate.Translator
	settings   config.Kubernetes
	limits     namedLimits
	client     *rest.RESTClient
	watches    *kubeclient.Singles[translate.Named]

	// objects has the last known state of all that the translator has asked for, with nil for none.
	objects map[translate.Named]kubeclient.Object
	// saved is from the local copy, and stands in until the API server answers.
	saved map[translate.Named]kubeclient.Object
	// counted has the watches that count against the limits, and inNamespace their numbers.
	counted     map[translate.Named]bool
	inNamespace map[string]int
	// excess is not watched for lack of room.
	excess map[translate.Named]bool
	// overLimit names the first of those.
	overLimit []string
	// awaited has those whose first reading is worth a wait.
	awaited  map[translate.Named]bool
	failures map[translate.Named]string
	told     []route.Problem
}

func newNamed(translator *translate.Translator, s *Source) *named {
	return &named{
		translator: translator, settings: s.options.Kubernetes, limits: s.limits, client: s.core,
		watches: kubeclient.NewSingles[translate.Named](translate.StripNamed),
		objects: map[translate.Named]kubeclient.Object{}, counted: map[translate.Named]bool{}, inNamespace: map[string]int{},
		excess: map[translate.Named]bool{}, awaited: map[translate.Named]bool{}, failures: map[translate.Named]string{},
	}
}

// byName returns the Secrets and ConfigMaps among the objects.
func byName(objects []kubeclient.Object) map[translate.Named]kubeclient.Object {
	found := map[translate.Named]kubeclient.Object{}
	for _, object := range objects {
		switch object.(type) {
		case *corev1.Secret:
			found[translate.Named{Kind: translate.SecretKind, Namespace: object.GetNamespace(), Name: object.GetName()}] = object
		case *corev1.ConfigMap:
			found[translate.Named{Kind: translate.ConfigMapKind, Namespace: object.GetNamespace(), Name: object.GetName()}] = object
		}
	}
	return found
}

// queryFor fails if no object can have the name. Such a request could be refused before it is sent, or select more.
func queryFor(client *rest.RESTClient, name translate.Named) (_ kubeclient.Query, ok bool) {
	query := kubeclient.Query{Client: client, Resource: "secrets", Kind: &corev1.Secret{}, Namespace: name.Namespace, Name: name.Name}
	if name.Kind == translate.ConfigMapKind {
		query.Resource, query.Kind = "configmaps", &corev1.ConfigMap{}
	}
	return query, len(validation.IsDNS1123Label(name.Namespace))+len(validation.IsDNS1123Subdomain(name.Name)) == 0
}

func sortedNames[V any](names map[translate.Named]V) []translate.Named {
	return slices.SortedFunc(maps.Keys(names), func(a, b translate.Named) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// flush translates, and starts and stops the watches that the result asks for.
func (n *named) flush(ctx context.Context) translate.Result {
	return flushWith(n.translator, func(names map[translate.Named]bool) (applied bool) {
		for name, needed := range names {
			if !needed {
				n.drop(name)
			}
		}
		for name, needed := range names {
			if _, known := n.objects[name]; needed && !known {
				n.objects[name], n.excess[name] = n.saved[name], true
				if n.saved[name] != nil {
					n.translator.ApplyNamed(name, n.saved[name])
					applied = true
				}
			}
		}
		n.overLimit = nil
		for _, name := range sortedNames(n.excess) {
			if n.start(ctx, name); n.excess[name] && len(n.overLimit) <= namedProblems {
				n.overLimit = append(n.overLimit, name.String())
			}
		}
		return applied
	})
}

// start leaves the object in excess if there is no room. Those of the configuration need none.
func (n *named) start(ctx context.Context, name translate.Named) {
	if query, ok := queryFor(n.client, name); ok {
		if k := n.settings; !slices.Contains([]string{k.NginxConfigMap, k.NginxTCPServices, k.DefaultCertificate}, name.Namespace+"/"+name.Name) {
			if len(n.counted) >= n.limits.all || n.inNamespace[name.Namespace] >= n.limits.perNamespace {
				return
			}
			n.counted[name] = true
			n.inNamespace[name.Namespace]++
		}
		n.watches.Start(ctx, name, query)
		n.awaited[name] = true
	}
	delete(n.excess, name)
}

func (n *named) drop(name translate.Named) {
	if n.counted[name] {
		if n.inNamespace[name.Namespace]--; n.inNamespace[name.Namespace] == 0 {
			delete(n.inNamespace, name.Namespace)
		}
	}
	n.watches.Stop(name)
	delete(n.objects, name)
	delete(n.counted, name)
	delete(n.excess, name)
	delete(n.awaited, name)
	delete(n.failures, name)
}

// takeUpdates passes on what the watches have read. An object whose watch fails stays as it was.
func (n *named) takeUpdates() (changed bool) {
	if n.saved != nil {
		for name := range n.excess { // no watch would ever replace the copy's
			changed = n.apply(name, nil) || changed
		}
		n.saved = nil
	}
	for name, reading := range n.watches.Take() {
		if n.failures[name] = reading.Failure; reading.Failure == "" {
			delete(n.failures, name)
		}
		if reading.Read || reading.Forbidden && !n.isEssential(name) {
			delete(n.awaited, name)
		}
		if reading.Read {
			changed = n.apply(name, reading.Object) || changed
		}
	}
	return changed
}

func (n *named) apply(name translate.Named, object kubeclient.Object) (changed bool) {
	if changed = !reflect.DeepEqual(n.objects[name], object); changed {
		n.objects[name] = object
		n.translator.ApplyNamed(name, object)
	}
	return changed
}

// isEssential reports whether every route is closed without the object.
func (n *named) isEssential(name translate.Named) bool {
	return name.Kind == translate.ConfigMapKind && name.Namespace+"/"+name.Name == n.settings.NginxConfigMap
}

// reasonToWait says why the first state cannot be served yet, or nothing. It completes a sentence that starts with the API server.
func (n *named) reasonToWait() (reason string) {
	for name := range n.awaited {
		if n.failures[name] == "" {
			reason = "has not shown every Secret and ConfigMap that routes name"
		} else if n.isEssential(name) {
			return n.failures[name]
		}
	}
	return reason
}

// report adds the problems if they have changed. It leaves out the failures that are known already.
func (n *named) report(problems map[string][]route.Problem, known []string) {
	var failing, excess []string
	for _, failure := range slices.Compact(slices.Sorted(maps.Values(n.failures))) {
		if !slices.Contains(known, failure) {
			failing = append(failing, "what was read last stays in use, and what was never read counts as missing, because the API server "+failure)
		}
	}
	for _, name := range n.overLimit {
		excess = append(excess, fmt.Sprintf("the %s counts as missing, because Sluice watches at most %d objects by name, and %d in one namespace: let Ingresses share them",
			name, n.limits.all, n.limits.perNamespace))
	}
	var now []route.Problem
	for _, messages := range [][]string{failing, excess} {
		if len(messages) > namedProblems {
			messages = messages[:namedProblems]
			messages[namedProblems-1] += " (the same holds for more)"
		}
		for _, message := range messages {
			now = append(now, route.Problem{Origin: namedOrigin, Message: message})
		}
	}
	if !slices.Equal(now, n.told) {
		problems[namedOrigin], n.told = now, now
	}
}
