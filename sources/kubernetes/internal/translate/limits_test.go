package translate_test

import (
	"fmt"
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

// wideSite is a site whose one rule has many paths.
type wideSite struct {
	ingress *networkingv1.Ingress
	paths   []networkingv1.HTTPIngressPath
	service *corev1.Service
	slice   *discoveryv1.EndpointSlice
}

func newWideSite(t *testing.T, paths int) wideSite {
	objects := site(t, "a")
	s := wideSite{ingress: objects[0].(*networkingv1.Ingress), service: objects[1].(*corev1.Service), slice: objects[2].(*discoveryv1.EndpointSlice)}
	rule := s.ingress.Spec.Rules[0].HTTP
	for i := range paths {
		s.paths = append(s.paths, *rule.Paths[0].DeepCopy())
		s.paths[i].Path = fmt.Sprint("/", i)
	}
	rule.Paths = s.paths
	return s
}

func (s wideSite) translate(t *testing.T) route.State {
	return routesOf([]kubeclient.Object{s.ingress, s.service, s.slice}, optionsOf(t, ""))
}

func requireOneProblem(t *testing.T, state route.State, part string) {
	t.Helper()
	require.Len(t, state.Problems, 1)
	require.Contains(t, state.Problems[0].Message, part)
}

func TestBlocksTimesPathsAreBounded(t *testing.T) {
	with := func(paths int, name, value string) route.State {
		s := newWideSite(t, paths)
		s.ingress.Annotations = map[string]string{"sluice.ingress/" + name: value}
		return s.translate(t)
	}
	requireOneProblem(t, with(300, "blocks", "request_id {}\n#"+strings.Repeat("-", 4000)), "come to more than 1048576 bytes")
	requireOneProblem(t, with(1001, "blocks", "request_id {}"), "the limit with blocks is 1000")
	assert.Empty(t, with(1000, "blocks", "request_id {}").Problems)
	assert.Empty(t, with(1001, "protocol", "h2c").Problems)
}

func TestPortsTimesEndpointsAreBounded(t *testing.T) {
	with := func(ports int) route.State {
		s := newWideSite(t, ports)
		for i := range s.paths {
			s.paths[i].Backend.Service.Port.Number = int32(1000 + i)
			s.service.Spec.Ports = append(s.service.Spec.Ports, corev1.ServicePort{Port: int32(1000 + i)})
		}
		return s.translate(t)
	}
	assert.Len(t, with(100).Backends, 100)
	state := with(101)
	requireOneProblem(t, state, "101 ports of the Service a")
	assert.Empty(t, state.Backends)
}

func TestCertifiedNamesTimesWildcardPathsAreBounded(t *testing.T) {
	with := func(names int) route.State {
		s := newWideSite(t, 100)
		s.ingress.Spec.Rules[0].Host = "*.example.org"
		lister := site(t, "lister")[0].(*networkingv1.Ingress)
		lister.Spec.Rules[0].HTTP.Paths = s.paths[:1]
		for i := range names {
			lister.Spec.TLS = append(lister.Spec.TLS, networkingv1.IngressTLS{Hosts: []string{fmt.Sprintf("n%d.example.org", i)}})
		}
		return routesOf([]kubeclient.Object{s.ingress, s.service, s.slice, lister}, optionsOf(t, "#: lets_encrypt {}\n"))
	}
	assert.Len(t, with(100).Hosts, 102)
	state := with(101)
	assert.Len(t, state.Hosts, 2, "the wildcard serves the names")
	assert.Contains(t, render(state, false), "problem Ingress shop/lister\n  spec.tls is not used for hosts that only a wildcard has paths for")
}

func TestAMissingPortIsOfferedOnlyAFewOthers(t *testing.T) {
	s := newWideSite(t, 1)
	s.service.Spec.Ports = nil
	for port := range int32(500) {
		s.service.Spec.Ports = append(s.service.Spec.Ports, corev1.ServicePort{Port: 1000 + port})
	}
	requireOneProblem(t, s.translate(t), "or 1009 or another")
}

func TestOnlyAFewBadEndpointsAreNamed(t *testing.T) {
	s := newWideSite(t, 1)
	for i := range 500 {
		s.slice.Endpoints = append(s.slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("pod-", i)}})
	}
	state := s.translate(t)
	assert.Len(t, state.Problems, 11)
	assert.Contains(t, render(state, false), "has more problems than are listed")
}

const asNginx = "#: kubernetes {\n#: compatibility = \"ingress-nginx\"\n#: ingress_class = \"sluice\"\n#: }\n"

// withNeighbours adds an Ingress for each value of the annotation, with one path on the site's host.
func (s wideSite) withNeighbours(t *testing.T, annotation string, values ...string) route.State {
	objects := []kubeclient.Object{s.ingress, s.service, s.slice}
	for i, value := range values {
		other := site(t, "a")[0].(*networkingv1.Ingress)
		other.Name, other.Annotations = fmt.Sprint("other-", i), map[string]string{"nginx.ingress.kubernetes.io/" + annotation: value}
		other.Spec.Rules[0].HTTP.Paths[0].Path = "/" + other.Name
		objects = append(objects, other)
	}
	return routesOf(objects, optionsOf(t, asNginx))
}

func TestTheAliasesOfAllIngressesTimesTheirHostAreBounded(t *testing.T) {
	var aliases []string
	for i := range 100 {
		aliases = append(aliases, fmt.Sprintf("n%d.example.org", i))
	}
	s := newWideSite(t, 1)
	assert.Len(t, s.withNeighbours(t, "server-alias", aliases[:5]...).Hosts, 6)
	state := s.withNeighbours(t, "server-alias", aliases...)
	assert.Len(t, state.Hosts, 1)
	assert.Contains(t, state.Problems[0].Message, "times its 101 paths")

	s.ingress.Annotations = map[string]string{"nginx.ingress.kubernetes.io/proxy-buffer-size": strings.Repeat("1", 100_000)}
	requireOneProblem(t, s.withNeighbours(t, "server-alias", strings.Join(aliases, ",")), "bytes of its paths' annotations")
}

func TestAServerSnippetTimesThePathsOfOthersIsBounded(t *testing.T) {
	snippet := "deny 10.0.0.1; #" + strings.Repeat("-", 60_000)
	assert.Empty(t, newWideSite(t, 100).withNeighbours(t, "server-snippet", snippet).Problems)
	state := newWideSite(t, 200).withNeighbours(t, "server-snippet", snippet)
	assert.Empty(t, state.Backends)
	assert.Contains(t, state.Problems[0].Message, "times the host's 201 paths")
}

func TestAHostTriesOnlyAFewSecretsOfOthers(t *testing.T) {
	s := newWideSite(t, 1)
	for i := range 100 {
		s.ingress.Spec.TLS = append(s.ingress.Spec.TLS, networkingv1.IngressTLS{Hosts: []string{fmt.Sprintf("n%d.example.org", i)}, SecretName: fmt.Sprint("n", i)})
	}
	translator := translate.New(optionsOf(t, asNginx))
	translator.Apply(kubeclient.Update{Object: s.ingress})
	assert.Len(t, translator.Flush().Named, 32)
}
