//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
)

// The ServiceMonitor's kind only exists here: it has no schema.
const chartSurroundings = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: edge}, value: 1000}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

func TestChartInACluster(t *testing.T) {
	cluster := testbed.Start(t)
	cluster.Apply(chartSurroundings)
	cluster.Kubectl("wait", "--for=condition=Established", "crd/servicemonitors.monitoring.coreos.com")
	o := operatorOf(t, cluster)
	token := func(name string) string {
		text, err := base64.StdEncoding.DecodeString(cluster.Kubectl("get", "secret", name, "--namespace=sluice", "--output=jsonpath={.data.token}"))
		require.NoError(t, err)
		return string(text)
	}

	t.Run("tokens survive an upgrade", func(t *testing.T) {
		assert.Contains(t, o.install(t, ""), "rollout status daemonset/sluice")
		admin, read := token("sluice-admin"), token("sluice-read")
		assert.Regexp(t, "^[[:alnum:]]{43}$", admin)
		assert.NotEqual(t, admin, read)
		assert.Contains(t, o.install(t, "kind: Deployment"), "rollout status deployment/sluice")
		assert.Equal(t, admin, token("sluice-admin"))

		cluster.Kubectl("delete", "secret", "sluice-admin", "--namespace=sluice")
		o.install(t, "")
		assert.NotContains(t, []string{"", admin}, token("sluice-admin"))
		assert.Equal(t, read, token("sluice-read"))
		o.run(t, "", "helm", "uninstall", "sluice", "--namespace=sluice")
	})

	t.Run("the hub keeps its join token, and needs a shared store", func(t *testing.T) {
		assert.Contains(t, o.install(t, "hub: {enabled: true}"), `"ADDRESS:45671"`)
		join := token("sluice-join")
		assert.Regexp(t, "^[[:alnum:]]{43}$", join)
		for values, address := range map[string]string{
			`hub: {enabled: true, advertise: "2001:db8::1", service: {port: 443}}`:            "[2001:db8::1]:443",
			`hub: {enabled: true, service: {type: NodePort, nodePort: 30671}}`:                "ADDRESS:30671",
			`{hub: {enabled: true, advertise: hub.test}, hostPorts: {enabled: true, hub: 7}}`: "hub.test:7",
		} {
			assert.Contains(t, o.install(t, values), strconv.Quote(address))
			assert.Equal(t, join, token("sluice-join"))
		}

		for url, shared := range map[string]bool{"memory:": false, "file:/var/lib/sluice/store": false, "redis://redis:6379": true} {
			cluster.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: sluice, name: store}, stringData: {url: %q}}", url))
			_, err := o.try(t, "", "helm", "upgrade", "sluice", chartDir, "--namespace=sluice", "--dry-run=server", "--set=hub.enabled=true,store.existingSecret=store")
			if shared {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "needs a store that the pods share", url)
			}
		}
		o.run(t, "", "helm", "uninstall", "sluice", "--namespace=sluice")
	})

	t.Run("the cluster gives the plain manifests their tokens", func(t *testing.T) {
		cluster.StartTokenController()
		o.run(t, "", "kubectl", "apply", "--filename="+plainManifests)
		o.run(t, "", "kubectl", "wait", "secret/sluice-admin", "secret/sluice-read", "--namespace=sluice", "--for=jsonpath={.data.token}", "--timeout=2m")
		admin := token("sluice-admin")
		o.run(t, "", "kubectl", "apply", "--filename="+plainManifests)
		assert.Equal(t, admin, token("sluice-admin"))

		s := renderChart(t, "").sluice()
		s.WriteFile("admin-token", admin)
		s.WriteFile("read-token", token("sluice-read"))
		result := s.Exec("check")
		assert.Zero(t, result.Code, result.Stderr)
		o.run(t, "", "kubectl", "delete", "--filename="+plainManifests, "--selector=app.kubernetes.io/name=sluice")
	})

	kubeconfig := cluster.NewAccount("sluice", "sluice") // a pod is only admitted if its account exists
	cluster.Kubectl("label", "namespace", "sluice", "pod-security.kubernetes.io/enforce=restricted")
	for _, c := range chartCases(t) {
		t.Run(c.name, func(t *testing.T) {
			r := renderChart(t, c.values)
			c.check(t, r)
			for _, port := range r.service().Ports {
				assert.NotContains(t, []string{"admin", "7555"}, port.TargetPort.String())
			}
			result := r.sluice().Exec("check")
			assert.Zero(t, result.Code, result.Stderr)
			assert.Empty(t, result.Stderr)
			hostPorts := strings.Contains(c.values, "hostPorts")
			o.run(t, r.text, "kubectl", "apply", "--server-side", "--dry-run=server", fmt.Sprint("--warnings-as-errors=", !hostPorts), "--filename=-")

			// The level is enforced on pods, and not on what makes them.
			pod, err := yaml.Marshal(corev1.Pod{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
				ObjectMeta: metav1.ObjectMeta{Namespace: "sluice", Name: "sluice"},
				Spec:       r.pod().Spec,
			})
			require.NoError(t, err)
			_, err = o.try(t, string(pod), "kubectl", "create", "--dry-run=server", "--filename=-")
			if hostPorts {
				assert.ErrorContains(t, err, `violates PodSecurity "restricted:latest": hostPort`)
			} else {
				assert.NoError(t, err)
			}
		})
	}

	t.Run("Roles are enough", func(t *testing.T) {
		r := renderChart(t, "{namespaces: [shop], hostPorts: {enabled: true}, shutdownDelay: 0s}")
		cluster.Apply(r.text, `
{apiVersion: v1, kind: Node, metadata: {name: edge}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: sluice, name: sluice, labels: {kubernetes.io/service-name: sluice}}
addressType: IPv4
endpoints: [{addresses: [10.244.9.9], nodeName: edge}]`, ingress("shop", "web", "shop.test", path("Prefix", "/", "web")))
		cluster.Kubectl("patch", "node", "edge", "--subresource=status", `--patch={"status": {"addresses": [{"type": "ExternalIP", "address": "192.0.2.7"}]}}`)
		deploy(cluster, "shop", "web")

		s := r.sluice()
		s.Env = append(s.Env, "KUBECONFIG="+kubeconfig)
		s.Run("run")
		controller{s, t}.awaitAnswers("shop.test/", "web")
		cluster.Kubectl("wait", "ingress/web", "--namespace=shop", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}=192.0.2.7")
		assert.Equal(t, http.StatusOK, harness.Get(t, s.Admin, s.Admin+"/metrics", "Authorization: Bearer read-token").Status)

		for _, beyond := range []string{"list secrets --namespace=default", "get secrets --namespace=shop", "update ingresses --namespace=shop"} {
			_, err := o.try(t, "", "kubectl", strings.Fields("auth can-i --as=system:serviceaccount:sluice:sluice "+beyond)...)
			assert.ErrorContains(t, err, "\nno\n", beyond)
		}
	})
}

type chartCase struct {
	name, values string
	check        func(*testing.T, rendering)
}

func chartCases(t *testing.T) []chartCase {
	budget := func(r rendering) policyv1.PodDisruptionBudgetSpec {
		return rendered[policyv1.PodDisruptionBudget](r, "PodDisruptionBudget sluice/sluice").Spec
	}
	surge := func(r rendering) string {
		update := rendered[appsv1.DaemonSet](r, "DaemonSet sluice/sluice").Spec.UpdateStrategy.RollingUpdate
		return fmt.Sprintf("+%s -%s", update.MaxSurge, update.MaxUnavailable)
	}
	return []chartCase{
		{"defaults", "", func(t *testing.T, r rendering) {
			assert.Equal(t, "+1 -0", surge(r))
			assert.Equal(t, "1", budget(r).MinAvailable.String())
			assert.Equal(t, corev1.ServiceTypeLoadBalancer, r.service().Type)
			assert.Equal(t, corev1.ServiceExternalTrafficPolicyLocal, r.service().ExternalTrafficPolicy)
			assert.True(t, *r.pod().Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
			assert.Contains(t, r.config(), `publish_service = "sluice/sluice"`)
			assert.Contains(t, r.config(), `url = "kubernetes://sluice"`)
			assert.Contains(t, r.config(), "public_https_port = 443\n")
			assert.NotContains(t, r.config(), "lets_encrypt")
			assert.NotContains(t, r.config(), "wildcard_namespaces")
			assert.NotContains(t, r.text, "[nodes]")
			assert.NotRegexp(t, "ingress_builder|configmaps|middlewares", r.text)
		}},
		{"the ingress builder", "ingressBuilder: {enabled: true}", func(t *testing.T, r rendering) {
			assert.Contains(t, r.config(), "ingress_builder { enabled = true }")
			_, documented, _ := strings.Cut(guide(t, "yaml")[1], "rules:\n")
			documented, _, _ = strings.Cut(documented, "---")
			assert.Contains(t, r.text, strings.TrimSpace(documented))
		}},
		{"a Deployment on node ports", `
kind: Deployment
replicas: 1
service: {type: NodePort, nodePorts: {https: 30443}}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
admin: {tokensFrom: cluster}`, func(t *testing.T, r rendering) {
			update := rendered[appsv1.Deployment](r, "Deployment sluice/sluice").Spec.Strategy.RollingUpdate
			assert.Equal(t, "+1 -0", fmt.Sprintf("+%s -%s", update.MaxSurge, update.MaxUnavailable))
			assert.Equal(t, "1", budget(r).MaxUnavailable.String())
			assert.Contains(t, r.config(), "public_https_port = 30443\n")
			assert.Contains(t, r.config(), `publish_nodes = "sluice/sluice"`)
			assert.Contains(t, string(r.objects["ServiceMonitor sluice/sluice"]), `name: "sluice-read"`)
			assert.Equal(t, "None", rendered[corev1.Service](r, "Service sluice/sluice-metrics").Spec.ClusterIP)
		}},
		{"host ports", `
hostPorts: {enabled: true, https: 4443}
tcp: [{name: db, port: 5432, upstreams: ["db.shop.svc:5432"]}]`, func(t *testing.T, r rendering) {
			assert.Equal(t, "+0 -1", surge(r))
			assert.Equal(t, corev1.ServiceTypeClusterIP, r.service().Type)
			hostPorts := map[string]int32{}
			for _, port := range r.pod().Spec.Containers[0].Ports {
				hostPorts[port.Name] = port.HostPort
			}
			assert.Equal(t, map[string]int32{"http": 80, "https": 4443, "db": 5432, "admin": 0}, hostPorts)
			assert.Contains(t, r.config(), "public_https_port = 4443\n")
			assert.Contains(t, r.config(), `publish_nodes = "sluice/sluice"`)
		}},
		{"a hub", `
hub:
  enabled: true
  advertise: "2001:db8::1"
  bridgePorts: 20000-20100
  loadBalancerTimeout: 90s
  service: {port: 443, nodePort: 30671, annotations: {pool: edge}, loadBalancerSourceRanges: [192.0.2.0/24]}
tcp: [{name: db, port: 5432, upstreams: ["service://db"]}]`, checkHub},
		{"a hub on host ports", `
hub: {enabled: true, existingSecret: own}
hostPorts: {enabled: true, hub: 7000}
admin: {tokensFrom: cluster}`, checkHubOnHostPorts},
		{"the fewest rights", `
namespaces: [shop]
wildcardNamespaces: []
status: {enabled: false}
store: {existingSecret: store}
admin: {existingSecret: own}
ingressClass: {create: false}
podDisruptionBudget: {enabled: false}
metrics: {enabled: false}
resources: null
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
letsEncrypt: {enabled: true, staging: true}`, func(t *testing.T, r rendering) {
			assert.ElementsMatch(t, []string{
				"ServiceAccount sluice/sluice", "ConfigMap sluice/sluice", "Service sluice/sluice", "DaemonSet sluice/sluice",
				"ClusterRole sluice", "ClusterRoleBinding sluice", "Role shop/sluice:routes", "RoleBinding shop/sluice:routes",
			}, slices.Collect(maps.Keys(r.objects)))
			assert.NotContains(t, r.text, "ingresses/status")
			assert.Contains(t, r.config(), "wildcard_namespaces = []")
			assert.Contains(t, r.config(), "write_status = false")
			assert.Nil(t, r.pod().Spec.SecurityContext.RunAsUser)
		}},
		{"everything else", `
kind: Deployment
replicas: 3
image: {repository: team/sluice, tag: v2, digest: "sha256:` + strings.Repeat("a", 64) + `", pullSecrets: [pull]}
service:
  ports: {https: 4443}
  externalTrafficPolicy: Cluster
  loadBalancerClass: example.com/lb
  loadBalancerSourceRanges: [192.0.2.0/24]
  ipFamilyPolicy: PreferDualStack
trustedProxies: [10.0.0.0/8, "2001:db8::/32"]
proxyProtocol: [192.0.2.1]
tcp: [{name: ssh, port: 22, nodePort: 30022, upstreams: ["git.shop.svc:22"], config: 'ip_filter { allow = ["10.0.0.0/8"] }'}]
ingressClass: {name: edge, default: true}
namespaces: [shop, sluice]
externalNames: true
reserveHosts: true
wildcardNamespaces: [shop]
status: {addresses: [192.0.2.1, "2001:db8::1", edge.example.com]}
admin: {existingReadSecret: reader}
letsEncrypt: {enabled: true, email: ops@example.com, directory: "https://ca.test/acme", eabKeyID: id, eabSecret: eab, ca: ` + strconv.Quote(testca.New(t).PEM) + `}
logging: {level: warn, format: text, accessLog: true}
metrics: {detail: namespace}
extraServerConfig: idle_timeout = "1m"
extraConfig: |-
  host "hello.example.com" {
    location "/" {
      respond {
        body = <<-END
          ${env("GREETING")}
        END
      }
    }
  }
podDisruptionBudget: {minAvailable: 2}
podLabels: {tier: edge}
priorityClassName: edge
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: edge, operator: Exists}]}]}}}
topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {tier: edge}}}]
extraEnv: [{name: GREETING, value: hello}]
extraVolumes: [{name: pages, configMap: {name: pages}}]
extraVolumeMounts: [{name: pages, mountPath: /pages}]`, func(t *testing.T, r rendering) {
			pod := r.pod().Spec
			assert.Equal(t, "team/sluice:v2@sha256:"+strings.Repeat("a", 64), pod.Containers[0].Image)
			assert.Equal(t, []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}}, pod.SecurityContext.Sysctls)
			assert.Equal(t, "edge", pod.PriorityClassName)
			assert.Len(t, pod.TopologySpreadConstraints, 1)
			assert.Equal(t, "2", budget(r).MinAvailable.String())
			assert.Equal(t, "true", rendered[networkingv1.IngressClass](r, "IngressClass edge").Annotations[networkingv1.AnnotationIsDefaultIngressClass])
			assert.False(t, r.has("Secret sluice/sluice-read"))
			for _, line := range []string{
				"public_https_port = 4443", `trusted_proxies = ["10.0.0.0/8","2001:db8::/32"]`, `proxy_protocol = ["192.0.2.1"]`, `idle_timeout = "1m"`,
				"external_names = true", "reserve_hosts = true", `wildcard_namespaces = ["shop"]`, "access_log = true", `listen = ":22"`, "ip_filter",
			} {
				assert.Contains(t, r.config(), line)
			}
		}},
	}
}
