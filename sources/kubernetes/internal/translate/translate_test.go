package translate_test

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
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

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
	"github.com/sluice/sluice/tls/certs"
)

var update = flag.Bool("update", false, "rewrite testdata/*.routes from the translation")

// fixture is testdata/NAME.yaml, whose objects must give testdata/NAME.routes.
type fixture struct {
	objects    []kubeclient.Object
	options    translate.Options
	routesFile string
}

func (f fixture) translate() route.State { return routesOf(f.objects, f.options) }

func TestObjectsGiveTheirRoutes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		got := render(f.translate(), f.options.Compatibility != "")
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
		var before []kubeclient.Object
		for _, object := range f.objects {
			before = append(before, object.DeepCopyObject().(kubeclient.Object))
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
				assert.NotContains(t, keys, pattern.Key()+location.Match.Key())
				keys[pattern.Key()+location.Match.Key()] = true
				assert.True(t, location.Tenant)
				answers := slices.ContainsFunc(location.Blocks, func(b route.Block) bool {
					_, owns := b.Settings.(route.PathOwner)
					return owns || route.AlwaysAnswers(b.Settings)
				})
				if len(location.Backends()) > 0 || !answers {
					assert.Equal(t, location.Fault == "", len(location.Backends()) > 0, "a location has a fault or a backend")
				}
				for _, split := range location.Backends() {
					assert.Contains(t, state.Backends, split.Backend)
					delete(unused, split.Backend)
				}
				if location.ErrorPages != nil {
					assert.Contains(t, state.Backends, location.ErrorPages.Backend)
					delete(unused, location.ErrorPages.Backend)
				}
				for _, block := range location.Blocks {
					assert.NoError(t, block.Settings.Validate())
				}
			}
		}
		assert.Empty(t, unused)
		for _, backend := range state.Backends {
			assert.NoError(t, backend.Validate())
			for _, upstream := range backend.Upstreams {
				assert.Equal(t, 1, upstream.Weight)
				assert.True(t, upstream.Tenant)
			}
		}
	})
}

func TestStripKeepsWhatRoutesNeed(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		want := f.translate()
		for _, object := range f.objects {
			if _, isSecret := object.(*corev1.Secret); isSecret && f.options.Compatibility != "" {
				translate.StripNamed(object)
			} else {
				translate.Strip(object)
			}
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
		&networkingv1.Ingress{ObjectMeta: full}:                                                       &networkingv1.Ingress{ObjectMeta: kept},
		&corev1.Secret{ObjectMeta: full, Data: map[string][]byte{"ca.crt": nil, "keystore.jks": nil}}: &corev1.Secret{ObjectMeta: kept, Data: map[string][]byte{"ca.crt": nil}},
		&networkingv1.IngressClass{ObjectMeta: full}:                                                  &networkingv1.IngressClass{ObjectMeta: kept},
		&corev1.Service{ObjectMeta: full, Spec: corev1.ServiceSpec{Selector: full.Labels}}:            &corev1.Service{ObjectMeta: kept},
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
			test(t, fixture{objects: decode(t, text), options: optionsOf(t, string(text)), routesFile: name + ".routes"})
		})
	}
}

// optionsOf reads the comments that start with "#:" as Sluice's configuration.
func optionsOf(t *testing.T, fixture string) translate.Options {
	var settings strings.Builder
	for line := range strings.Lines(fixture) {
		if setting, ok := strings.CutPrefix(line, "#:"); ok {
			settings.WriteString(setting)
		}
	}
	if !strings.Contains(settings.String(), "kubernetes {") {
		settings.WriteString("kubernetes {}\n")
	}
	file := filepath.Join(t.TempDir(), "config.hcl")
	require.NoError(t, os.WriteFile(file, []byte(settings.String()), 0o600))
	cfg, err := config.Load(file)
	require.NoError(t, err)
	return translate.Options{Kubernetes: *cfg.Kubernetes, LetsEncrypt: cfg.LetsEncrypt}
}

// issue fills in a Secret whose annotation "test/names" asks for a certificate, as no key is checked in.
func issue(t *testing.T, secret *corev1.Secret) {
	if names, ok := secret.Annotations["test/names"]; ok {
		pair, err := certs.NewLazy(strings.Fields(names)...).Get()
		require.NoError(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		require.NoError(t, err)
		chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
		secret.Data = map[string][]byte{"tls.crt": chain, "ca.crt": chain, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})}
		return
	}
	secret.Data = map[string][]byte{}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
}

// decode is strict, so that a misspelt field cannot make a fixture test nothing.
func decode(t *testing.T, text []byte) []kubeclient.Object {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme)))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	var objects []kubeclient.Object
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		object, _, err := decoder.Decode(document, nil, nil)
		require.NoError(t, err)
		if secret, ok := object.(*corev1.Secret); ok {
			issue(t, secret)
		}
		objects = append(objects, object.(kubeclient.Object))
	}
}

// routesOf translates objects from scratch. Hosts and problems are sorted.
func routesOf(objects []kubeclient.Object, options translate.Options) route.State {
	t := translate.New(options)
	for _, object := range objects {
		t.Apply(kubeclient.Update{Object: object})
		switch object.(type) {
		case *corev1.Secret:
			t.ApplyNamed(translate.Named{Kind: translate.SecretKind, Namespace: object.GetNamespace(), Name: object.GetName()}, object)
		case *corev1.ConfigMap:
			t.ApplyNamed(translate.Named{Kind: translate.ConfigMapKind, Namespace: object.GetNamespace(), Name: object.GetName()}, object)
		}
	}
	return route.State{}.With(t.Flush().Change)
}
