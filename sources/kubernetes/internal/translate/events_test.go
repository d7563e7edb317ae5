package translate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// allObjects returns those of the fixtures for ingress-nginx, or those of the others.
func allObjects(t *testing.T, forNginx bool) (objects []kubeclient.Object) {
	files, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		if strings.HasPrefix(filepath.Base(file), "nginx-") == forNginx {
			objects = append(objects, decode(t, text)...)
		}
	}
	return objects
}

// history is a translator that has heard events, beside the objects that they have left.
type history struct {
	options    translate.Options
	translator *translate.Translator
	objects    map[string]kubeclient.Object
	reserved   map[string]string
	watched    map[translate.Named]bool
	state      route.State
	verdicts   map[string]translate.Verdict
}

func newHistory(options translate.Options) *history {
	return &history{
		options: options, translator: translate.New(options), watched: map[translate.Named]bool{},
		objects: map[string]kubeclient.Object{}, reserved: map[string]string{}, verdicts: map[string]translate.Verdict{},
	}
}

func (h *history) apply(object kubeclient.Object, gone bool) {
	h.translator.Apply(kubeclient.Update{Object: object, Gone: gone})
	key := fmt.Sprintf("%T %s/%s", object, object.GetNamespace(), object.GetName())
	if h.objects[key] = object; gone {
		delete(h.objects, key)
	}
	if name := (translate.Named{Kind: reflect.TypeOf(object).Elem().Name(), Namespace: object.GetNamespace(), Name: object.GetName()}); h.watched[name] {
		h.translator.ApplyNamed(name, h.objects[key])
	}
}

func (h *history) reserve(host, namespace string) {
	h.translator.Reserve(host, namespace)
	h.reserved[host] = namespace
}

func (h *history) flush() translate.Result {
	result := h.translator.Flush()
	h.state = h.state.With(result.Change)
	maps.Copy(h.verdicts, result.Verdicts)
	maps.DeleteFunc(h.verdicts, func(_ string, v translate.Verdict) bool { return v.Ingress == nil })
	for name, needed := range result.Named {
		if h.watched[name] = needed; needed {
			h.translator.ApplyNamed(name, h.objects["*v1."+name.String()])
		} else {
			delete(h.watched, name)
		}
	}
	if len(result.Named) > 0 {
		h.flush()
	}
	return result
}

func (h *history) fromScratch() *history {
	fresh := newHistory(h.options)
	for _, object := range h.objects {
		fresh.apply(object, false)
	}
	for host, namespace := range h.reserved {
		fresh.reserve(host, namespace)
	}
	fresh.flush()
	return fresh
}

// The fixtures share names, so their objects replace and contradict each other.
func TestAnyOrderOfEventsGivesTheRoutesOfAFreshTranslation(t *testing.T) {
	const compatibility = "#: kubernetes {\n#: compatibility = \"ingress-nginx\"\n"
	pools := map[bool][]kubeclient.Object{false: allObjects(t, false), true: allObjects(t, true)}
	settings := []string{
		"",
		"#: kubernetes { reserve_hosts = true }\n#: lets_encrypt {}\n",
		"#: kubernetes {\n#: external_names = true\n#: wildcard_namespaces = [\"shop\"]\n#: }\n",
		compatibility + "#: reserve_hosts = true\n#: nginx_tcp_services = \"ingress/tcp\"\n#: }\n",
		compatibility + "#: nginx_configmap = \"ingress/controller\"\n#: nginx_default_backend = \"ingress/pages\"\n#: }\n",
	}
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(optionsOf(t, settings[seed%5]))
		pool := pools[h.options.Compatibility != ""]
		for round := range 60 {
			for range 1 + random.IntN(12) {
				object := pool[random.IntN(len(pool))]
				if random.IntN(4) == 0 {
					object = disguise(object, pool[random.IntN(len(pool))])
				}
				h.apply(object, random.IntN(4) == 0)
			}
			if hosts := h.state.Hosts; len(hosts) > 0 {
				h.reserve(hosts[random.IntN(len(hosts))].Name, []string{"", "shop", "other"}[random.IntN(3)])
			}
			h.flush()
			fresh := h.fromScratch()
			require.Equal(t, render(fresh.state, false), render(h.state, false), "seed %d, round %d", seed, round)
			require.True(t, reflect.DeepEqual(fresh.state, h.state) && reflect.DeepEqual(fresh.verdicts, h.verdicts) && maps.Equal(fresh.watched, h.watched), "seed %d, round %d", seed, round)
		}

		for _, object := range h.objects {
			h.apply(object, true)
		}
		for host := range h.reserved {
			h.reserve(host, "")
		}
		h.flush()
		empty := newHistory(h.options)
		empty.flush()
		assert.Equal(t, render(empty.state, false), render(h.state, false))
		assert.Equal(t, empty.translator.Entries(), h.translator.Entries(), "nothing is kept of what has gone")
		if h.options.Compatibility == "" {
			assert.Empty(t, h.state.Hosts)
			assert.Zero(t, h.translator.Entries())
		}
	}
}

// disguise gives an object the name of another.
func disguise(object, as kubeclient.Object) kubeclient.Object {
	object = object.DeepCopyObject().(kubeclient.Object)
	object.SetName(as.GetName())
	if object.GetNamespace() != "" && as.GetNamespace() != "" {
		object.SetNamespace(as.GetNamespace())
	}
	return object
}

// The API server refuses most of these objects, but a file or a local copy may hold anything.
func TestNoMalformedObjectStopsTheOthers(t *testing.T) {
	checkMalformedObjects(t, allObjects(t, false), "#: kubernetes { external_names = true }\n")
	checkMalformedObjects(t, allObjects(t, true), "#: kubernetes { compatibility = \"ingress-nginx\" }\n")
}

func checkMalformedObjects(t *testing.T, pool []kubeclient.Object, settings string) {
	h, random := newHistory(optionsOf(t, settings)), rand.New(rand.NewPCG(3, 4))
	for _, object := range site(t, "good") {
		object.SetNamespace("apart")
		if ingress, ok := object.(*networkingv1.Ingress); ok {
			ingress.Spec.IngressClassName = &h.options.IngressClass
		}
		h.apply(object, false)
	}
	h.flush()
	good := h.state.Hosts[0]
	for range 3000 {
		object := pool[random.IntN(len(pool))].DeepCopyObject().(kubeclient.Object)
		spoil(reflect.ValueOf(object).Elem(), random)
		h.apply(object, false)
		require.NotContains(t, h.translator.Flush().Hosts, good.Name)
	}
}

// spoil zeroes some fields, and puts odd text into others.
func spoil(v reflect.Value, random *rand.Rand) {
	odd := []string{"", "*", "*.", ".", "/", "//", "/%", "/:", "^(", "\x00", "a b", "::", "{", "é", strings.Repeat("a", 300)}
	switch kind := v.Kind(); {
	case !v.CanSet():
	case random.IntN(25) == 0:
		v.SetZero()
	case kind == reflect.String && random.IntN(12) == 0:
		v.SetString(odd[random.IntN(len(odd))])
	case kind == reflect.Int32 && random.IntN(12) == 0:
		v.SetInt(random.Int64N(200_000) - 100_000)
	case kind == reflect.Pointer:
		spoil(v.Elem(), random)
	case kind == reflect.Slice:
		for i := range v.Len() {
			spoil(v.Index(i), random)
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			spoil(field, random)
		}
	case v.Type() == reflect.TypeFor[map[string]string]():
		values := v.Interface().(map[string]string)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if at := random.IntN(len(values[key]) + 1); random.IntN(4) == 0 {
				values[key] = values[key][:at] + odd[random.IntN(len(odd))] + values[key][min(at+random.IntN(20), len(values[key])):]
			}
		}
	}
}

// site returns an Ingress, its Service and their EndpointSlice.
func site(t *testing.T, name string) []kubeclient.Object {
	return decode(t, fmt.Appendf(nil, `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: %[1]s}
spec:
  ingressClassName: sluice
  rules: [{host: %[1]s.example.org, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: %[1]s}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]`, name))
}

func TestAChangeHoldsOnlyWhatChanged(t *testing.T) {
	h := newHistory(optionsOf(t, ""))
	objects := slices.Concat(site(t, "a"), site(t, "b"))
	for _, object := range objects {
		h.apply(object, false)
	}
	h.flush()
	changed := func(object kubeclient.Object) (hosts []string, backends []route.BackendID) {
		h.apply(object, false)
		result := h.flush()
		return slices.Collect(maps.Keys(result.Hosts)), slices.Collect(maps.Keys(result.Backends))
	}

	slice := objects[2].(*discoveryv1.EndpointSlice).DeepCopy()
	slice.Endpoints[0].Addresses[0] = "10.0.0.2"
	hosts, backends := changed(slice)
	assert.Empty(t, hosts)
	assert.Equal(t, []route.BackendID{"kubernetes:shop/a:80"}, backends)

	ingress := objects[0].(*networkingv1.Ingress).DeepCopy()
	ingress.Spec.Rules[0].HTTP.Paths[0].Path = "/app"
	hosts, backends = changed(ingress)
	assert.Equal(t, []string{"a.example.org"}, hosts)
	assert.Empty(t, backends)

	ingress = ingress.DeepCopy()
	ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}}
	for _, object := range []kubeclient.Object{ingress, objects[1].(*corev1.Service).DeepCopy()} {
		hosts, backends = changed(object)
		assert.Empty(t, hosts)
		assert.Empty(t, backends)
	}
	assert.Same(t, ingress, h.verdicts["shop/a"].Ingress, "the status is passed on")
}

func TestAnOlderIngressCannotBeEditedToTakeAReservedHost(t *testing.T) {
	h := newHistory(optionsOf(t, "#: kubernetes { reserve_hosts = true }\n"))
	owner := site(t, "a")[0]
	h.apply(owner, false)
	assert.Equal(t, map[string]string{"a.example.org": "shop"}, h.flush().Owners)
	h.reserve("a.example.org", "shop")

	older := site(t, "a")[0]
	older.SetNamespace("earlier") // by name, as their ages are equal
	h.apply(older, false)
	h.flush()
	assert.Equal(t, "Ingress shop/a", h.state.Hosts[0].Origin)
	assert.Contains(t, h.verdicts["earlier/a"].Problems[0], "the namespace shop claimed it first")

	h.apply(owner, true)
	assert.Equal(t, map[string]string{"a.example.org": "earlier"}, h.flush().Owners)
	assert.Equal(t, "Ingress earlier/a", h.state.Hosts[0].Origin)
}
