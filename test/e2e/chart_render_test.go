//go:build e2e

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const (
	chartDir       = "../../deploy/kubernetes/chart"
	plainManifests = "../../deploy/kubernetes/sluice.yaml"
)

// operator runs helm and kubectl, and sees their failures. The zero kubeconfig reaches no cluster.
type operator struct{ kubeconfig string }

func operatorOf(t *testing.T, cluster *testbed.Cluster) operator {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, []byte(cluster.Kubectl("config", "view", "--flatten")), 0o600))
	return operator{file}
}

func (o operator) try(t *testing.T, input, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + o.kubeconfig}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, &stderr)
	}
	return string(output), nil
}

func (o operator) run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	output, err := o.try(t, input, program, args...)
	require.NoError(t, err)
	return output
}

// install installs or upgrades the release "sluice", and returns its notes among the rest.
func (o operator) install(t *testing.T, values string) string {
	t.Helper()
	return o.run(t, values, "helm", "upgrade", "--install", "sluice", chartDir, "--namespace=sluice", "--create-namespace", "--values=-")
}

// rendering is what the chart makes of some values.
type rendering struct {
	t    *testing.T
	text string
	// objects has each document by "KIND NAME" or "KIND NAMESPACE/NAME".
	objects map[string][]byte
}

func tryRenderChart(t *testing.T, values string) (string, error) {
	return operator{}.try(t, values, "helm", "template", "sluice", chartDir, "--namespace=sluice", "--values=-")
}

func renderChart(t *testing.T, values string) rendering {
	t.Helper()
	text, err := tryRenderChart(t, values)
	require.NoError(t, err)
	return parseRendering(t, text)
}

func parseRendering(t *testing.T, text string) rendering {
	t.Helper()
	r := rendering{t, text, map[string][]byte{}}
	for documents := yamlstream.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return r
		}
		require.NoError(t, err)
		var head metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal(document, &head))
		key := head.Kind + " " + strings.TrimPrefix(head.Namespace+"/"+head.Name, "/")
		require.NotContains(t, r.objects, key)
		r.objects[key] = document
	}
}

func rendered[T any](r rendering, key string) (object T) {
	r.t.Helper()
	require.NotEmpty(r.t, r.objects[key], "the chart has no %s", key)
	require.NoError(r.t, yaml.UnmarshalStrict(r.objects[key], &object))
	return object
}

func (r rendering) has(key string) bool { return r.objects[key] != nil }

func (r rendering) pod() corev1.PodTemplateSpec {
	if r.has("Deployment sluice/sluice") {
		return rendered[appsv1.Deployment](r, "Deployment sluice/sluice").Spec.Template
	}
	return rendered[appsv1.DaemonSet](r, "DaemonSet sluice/sluice").Spec.Template
}

func (r rendering) service() corev1.ServiceSpec {
	return rendered[corev1.Service](r, "Service sluice/sluice").Spec
}

func (r rendering) config() string {
	return rendered[corev1.ConfigMap](r, "ConfigMap sluice/sluice").Data["config.hcl"]
}

// sluice returns a program with the files and variables of the pod. Each token is the name of its file.
func (r rendering) sluice() *harness.Sluice {
	s, pod := harness.New(r.t), r.pod().Spec
	outsideAPod := strings.NewReplacer("/var/lib/sluice", s.Dir, `":8080"`, `"127.0.0.1:0"`)
	s.WriteFile(harness.ConfigFile, outsideAPod.Replace(r.config()))
	for _, source := range pod.Volumes[0].Projected.Sources {
		if source.Secret != nil {
			s.WriteFile(source.Secret.Items[0].Path, source.Secret.Items[0].Path)
		}
	}
	if slices.ContainsFunc(pod.Containers[0].Ports, func(p corev1.ContainerPort) bool { return p.Name == "hub" }) {
		s.WriteFile("join-token", "a-join-token-that-is-long-enough")
	}
	secrets := map[string]string{"url": "redis://127.0.0.1:6379", "key": "a2V5"}
	for _, variable := range pod.Containers[0].Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			variable.Value = map[string]string{"status.podIP": "127.0.0.1"}[from.FieldRef.FieldPath]
		} else if from != nil {
			variable.Value = secrets[variable.ValueFrom.SecretKeyRef.Key]
		}
		s.Env = append(s.Env, variable.Name+"="+variable.Value)
	}
	return s
}
