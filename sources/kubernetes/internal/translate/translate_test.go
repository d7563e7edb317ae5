package translate_test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

var update = flag.Bool("update", false, "rewrite testdata/*.routes from the translation")

// fixture is testdata/NAME.yaml, whose objects must give testdata/NAME.routes.
type fixture struct {
	objects    []runtime.Object
	options    translate.Options
	routesFile string
}

func (f fixture) translate() route.State {
	var objects translate.Objects
	for _, object := range f.objects {
		objects.Add(object)
	}
	return translate.Routes(objects, f.options)
}

func TestObjectsGiveTheirRoutes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		got := render(f.translate())
		if *update {
			require.NoError(t, os.WriteFile(f.routesFile, []byte(got), 0o644))
		}
		want, err := os.ReadFile(f.routesFile)
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
	})
}

func TestListOrderNeverMatters(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		want := f.translate()
		random := rand.New(rand.NewPCG(1, 2))
		for range 25 {
			random.Shuffle(len(f.objects), func(i, j int) { f.objects[i], f.objects[j] = f.objects[j], f.objects[i] })
			require.Equal(t, want, f.translate())
		}
	})
}

func TestObjectsAreLeftUnchanged(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		var before []runtime.Object
		for _, object := range f.objects {
			before = append(before, object.DeepCopyObject())
		}
		f.translate()
		assert.Equal(t, before, f.objects)
	})
}

func TestRoutesAreValid(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		state := f.translate()
		unused := maps.Clone(state.Backends)
		for _, host := range state.Hosts {
			keys := map[string]bool{}
			for _, location := range host.Locations {
				pattern, err := location.Path.Parse()
				require.NoError(t, err)
				assert.NotContains(t, keys, pattern.Key())
				keys[pattern.Key()] = true
				assert.Equal(t, location.Fault == "", state.Backends[location.Backend] != nil, "a location has a fault or a backend")
				delete(unused, location.Backend)
			}
		}
		assert.Empty(t, unused)
		for _, backend := range state.Backends {
			assert.NoError(t, backend.Validate())
			for _, upstream := range backend.Upstreams {
				assert.Equal(t, 1, upstream.Weight)
			}
		}
	})
}

func TestStripKeepsWhatRoutesNeed(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		want := f.translate()
		for _, object := range f.objects {
			translate.Strip(object)
		}
		assert.Equal(t, want, f.translate())
	})
}

func TestStripDropsTheRest(t *testing.T) {
	kept := metav1.ObjectMeta{Namespace: "shop", Name: "web", ResourceVersion: "7"}
	full := kept
	full.Labels = map[string]string{"app": "web"}
	full.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
	full.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	for object, want := range map[runtime.Object]runtime.Object{
		&networkingv1.Ingress{ObjectMeta: full}:                                            &networkingv1.Ingress{ObjectMeta: kept},
		&networkingv1.IngressClass{ObjectMeta: full}:                                       &networkingv1.IngressClass{ObjectMeta: kept},
		&corev1.Service{ObjectMeta: full, Spec: corev1.ServiceSpec{Selector: full.Labels}}: &corev1.Service{ObjectMeta: kept},
		&discoveryv1.EndpointSlice{ObjectMeta: full, Endpoints: []discoveryv1.Endpoint{{NodeName: new("node-1")}}}: &discoveryv1.EndpointSlice{
			ObjectMeta: kept, Endpoints: []discoveryv1.Endpoint{{}},
		},
	} {
		translate.Strip(object)
		assert.Equal(t, want, object)
	}
}

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	files, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(file, ".yaml")
		t.Run(filepath.Base(name), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			options := translate.Options{IngressClass: "sluice", ExternalNames: bytes.HasPrefix(text, []byte("# external_names = true\n"))}
			test(t, fixture{objects: decode(t, text), options: options, routesFile: name + ".routes"})
		})
	}
}

// decode is strict, so that a misspelt field cannot make a fixture test nothing.
func decode(t *testing.T, text []byte) []runtime.Object {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme)))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	var objects []runtime.Object
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		object, _, err := decoder.Decode(document, nil, nil)
		require.NoError(t, err)
		objects = append(objects, object)
	}
}

func render(state route.State) string {
	var out strings.Builder
	for _, host := range state.Hosts {
		fmt.Fprintf(&out, "host %s (%s)", host.Name, host.Origin)
		if host.FallsBack {
			out.WriteString(", then *")
		}
		out.WriteString("\n")
		for _, location := range host.Locations {
			kind, target := "pattern", string(location.Backend)
			if location.Path.Exact {
				kind = "exact"
			} else if location.Path.Literal {
				kind = "prefix"
			}
			if location.Fault != "" {
				target += "503"
			}
			fmt.Fprintf(&out, "  %s %s -> %s (%s)\n", kind, location.Path.Text, target, location.Origin)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Backends)) {
		fmt.Fprintf(&out, "backend %s\n", id)
		for _, upstream := range state.Backends[id].Upstreams {
			fmt.Fprintf(&out, "  %s\n", strings.TrimSpace(upstream.Address+" "+string(upstream.Protocol)))
		}
	}
	for _, problem := range state.Problems {
		fmt.Fprintf(&out, "problem %s\n  %s\n", problem.Origin, problem.Message)
	}
	return out.String()
}
