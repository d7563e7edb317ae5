//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const rolloutPatience = 2 * time.Minute

func apiGroupOf(resource string) string {
	return map[string]string{"replicasets": "apps", "deployments": "apps", "horizontalpodautoscalers": "autoscaling", "endpointslices": "discovery.k8s.io"}[resource]
}

// rolloutRole returns a ClusterRole with the rights in the guide's table, and no more.
func rolloutRole(t *testing.T) string {
	page, err := os.ReadFile("../../docs/rollouts.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)\| Resources \| Verbs \|\n.*?\n(.*?)\n\n`).FindSubmatch(page)
	require.NotNil(t, table)
	words := func(cell string) []string { return regexp.MustCompile("`[a-z]+`").FindAllString(cell, -1) }
	var role strings.Builder
	role.WriteString("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: rollouts}\nrules:\n")
	var verbs []string
	for row := range strings.Lines(string(table[1])) {
		cells := strings.Split(row, "|")
		if !strings.Contains(cells[2], "those") {
			verbs = nil
		}
		verbs = append(verbs, words(cells[2])...)
		for _, resource := range words(cells[1]) {
			names := ""
			if resource = strings.Trim(resource, "`"); resource == "secrets" {
				names = "registry"
			}
			fmt.Fprintf(&role, "- {apiGroups: [%q], resources: [%s], resourceNames: [%s], verbs: [%s]}\n", apiGroupOf(resource), resource, names, strings.Join(verbs, ", "))
		}
	}
	return strings.ReplaceAll(role.String(), "`", "")
}

// stage is one test's namespace, with the command line of a Sluice that may act there.
type stage struct {
	t         *testing.T
	namespace string
	server    string
	api       *rest.RESTClient
	// kubeconfig is Sluice's own.
	kubeconfig string
	// since is a resource version from before the test.
	since string
}

// startStages returns a cluster with controllers, and a stage that has no namespace yet.
// The account "private" differs from "default" in having a Docker registry.
func startStages(t *testing.T, namespaces []string) (*testbed.Cluster, stage) {
	cluster, kubeconfig := startCluster(t)
	cluster.StartWorkloadControllers()
	cluster.PlayKubelet()
	credential := cluster.NewAccount("sluice", "rollouts")
	objects := []string{rolloutRole(t)}
	for _, namespace := range append(slices.Clip(namespaces), "outside") { // where only Sluice itself says no
		objects = append(objects, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}", `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rollouts, namespace: `+namespace+`}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollouts}
subjects: [{kind: ServiceAccount, namespace: sluice, name: rollouts}]`)
	}
	cluster.Apply(objects...)

	settings := []string{harness.Set("kubeconfig", credential), `namespaces = ["` + strings.Join(namespaces, `", "`) + `"]`}
	accounts := harness.Block(`account "default"`, settings...) + "\n" + harness.Block(`account "private"`, append(settings, `docker_registries = ["registry"]`)...)
	sluice := launchWith(t, accounts, kubeconfig)
	sluice.awaitReady()

	connection, err := kubeclient.Connect(cluster.AdminKubeconfig(), 1000)
	require.NoError(t, err)
	groups, err := connection.Groups()
	require.NoError(t, err)
	return cluster, stage{t: t, server: sluice.Admin, api: groups.Core, kubeconfig: kubeconfig}
}

// in returns the stage of a subtest, once pods can be made there.
func (s stage) in(t *testing.T, namespace string) stage {
	s.t, s.namespace = t, namespace
	s.await("the namespace has its service account", func() bool { return len(s.names("serviceaccounts")) > 0 })
	s.since = fetch[metav1.PartialObjectMetadata](s, "serviceaccounts/default").ResourceVersion
	return s
}

// request is the administrator's. The path starts with a resource. A patch is JSON, and any other body YAML.
func (s stage) request(verb, path string) *rest.Request {
	resource, _, _ := strings.Cut(path, "/")
	root := map[string]string{"": "/api/v1", "apps": "/apis/apps/v1", "autoscaling": "/apis/autoscaling/v2"}[apiGroupOf(resource)]
	contentType := "application/yaml"
	if verb == "PATCH" {
		contentType = "application/merge-patch+json"
	}
	return s.api.Verb(verb).AbsPath(root, "namespaces", s.namespace, path).SetHeader("Accept", "application/json").SetHeader("Content-Type", contentType)
}

func (s stage) send(request *rest.Request) []byte {
	s.t.Helper()
	body, err := request.DoRaw(s.t.Context())
	require.NoError(s.t, err, "%s: %s", request.URL(), body)
	return body
}

func (s stage) create(resource, object string) {
	s.t.Helper()
	s.send(s.request("POST", resource).Body([]byte(object)))
}

func fetch[T any](s stage, path string) (object T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal(s.send(s.request("GET", path)), &object))
	return object
}

func (s stage) names(resource string) (names []string) {
	s.t.Helper()
	for _, object := range fetch[metav1.PartialObjectMetadataList](s, resource).Items {
		names = append(names, object.Name)
	}
	return names
}

func (s stage) set(name string) appsv1.ReplicaSet {
	s.t.Helper()
	return fetch[appsv1.ReplicaSet](s, "replicasets/"+name)
}

// pods leaves out those that are ending.
func (s stage) pods(group string) []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(fetch[corev1.PodList](s, "pods").Items, func(pod corev1.Pod) bool {
		return pod.Labels[group] != "true" || pod.DeletionTimestamp != nil
	})
}

// change is one write to an object, with the fields that the tests ask about.
type change struct {
	Type   string
	Object struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Replicas int
			Template corev1.PodTemplateSpec
		}
	}
}

// revision orders changes across resources, as one etcd holds them all.
func (c change) revision() int {
	n, _ := strconv.Atoi(c.Object.Metadata.ResourceVersion)
	return n
}

// first returns the earliest change of the test that matches.
func (s stage) first(resource string, matches func(change) bool) change {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), rolloutPatience)
	defer cancel()
	stream, err := s.request("GET", resource).Param("watch", "true").Param("resourceVersion", s.since).Stream(ctx)
	require.NoError(s.t, err)
	defer stream.Close()
	for changes := json.NewDecoder(stream); ; {
		var c change
		require.NoError(s.t, changes.Decode(&c), "waiting for a change of %s", resource)
		if matches(c) {
			return c
		}
	}
}

func (s stage) await(what string, condition func() bool) {
	s.t.Helper()
	for start := time.Now(); !condition(); time.Sleep(100 * time.Millisecond) {
		require.Less(s.t, time.Since(start), rolloutPatience, "waiting until %s", what)
	}
}

// exec runs a command line in the stage's namespace, unless it names another. Input goes to "-f -".
func (s stage) exec(line string, input ...string) harness.Result {
	s.t.Helper()
	args := strings.Fields(line)
	if !regexp.MustCompile(`^(apply|rollout (status|cancel))| -n `).MatchString(line) {
		args = append(args, "-n", s.namespace)
	}
	if len(input) > 0 {
		args = append(args, "-f", "-")
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), rolloutPatience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, harness.Binary(s.t), args...)
	cmd.Env = []string{"SLUICE_SERVER=http://" + s.server, "SLUICE_TOKEN=" + adminToken}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(input, "\n---\n")), &stdout, &stderr
	require.NoError(s.t, cmd.Start())
	_ = cmd.Wait() // the code tells
	return harness.Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// run returns the output of a command that must succeed.
func (s stage) run(line string, input ...string) string {
	s.t.Helper()
	result := s.exec(line, input...)
	require.Zero(s.t, result.Code, "%s\n%s", line, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

func (s stage) refused(reason, line string, input ...string) {
	s.t.Helper()
	result := s.exec(line, input...)
	assert.Equal(s.t, 1, result.Code, line)
	assert.Regexp(s.t, "error: .*"+reason, result.Stderr, line)
}

func (s stage) balancer(name string, fields ...string) string {
	if len(fields) == 0 {
		fields = []string{"ports: [{port: 80, targetPort: 8080}]"}
	}
	return fmt.Sprintf("apiVersion: sluice/v1\nkind: LoadBalancer\nmetadata: {name: %s}\nspec: {namespace: %s, %s}", name, s.namespace, strings.Join(fields, ", "))
}

func serverGroup(cluster, image string, fields ...string) string {
	fields = append(fields, "template: {spec: {containers: [{name: app, image: "+image+"}]}}")
	return fmt.Sprintf("apiVersion: sluice/v1\nkind: ServerGroup\nmetadata: {name: %s}\nspec: {%s}", cluster, strings.Join(fields, ", "))
}

// deploy makes the next group of the cluster "shop" behind the load balancer "web", and returns its name.
func (s stage) deploy(fields ...string) string {
	s.t.Helper()
	if !slices.Contains(s.names("services"), "web") {
		s.run("apply", s.balancer("web"))
	}
	output := s.run("rollout deploy", serverGroup("shop", "shop", append(fields, "loadBalancers: [web]")...))
	return strings.TrimSuffix(strings.TrimPrefix(output, "servergroup/"), " deployed")
}

// assertGroup checks the size of a group, and whether its template and each of its pods are enabled behind "web".
func (s stage) assertGroup(name string, size int, enabled bool) {
	s.t.Helper()
	set, pods := s.set(name), s.pods(name)
	assert.EqualValues(s.t, size, *set.Spec.Replicas, name)
	assert.Equal(s.t, strconv.FormatBool(enabled), set.Spec.Template.Labels["load-balancer-web"], name)
	assert.Len(s.t, pods, size, name)
	for _, pod := range pods {
		assert.Equal(s.t, set.Spec.Template.Labels, pod.Labels, pod.Name)
		assert.NotContains(s.t, pod.Annotations, corev1.PodDeletionCost, pod.Name)
	}
}
