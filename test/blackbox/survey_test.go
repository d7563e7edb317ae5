package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

// nginxIngress returns JSON, which is YAML too. Annotations are pairs of a name without its prefix and a value.
func nginxIngress(name, class string, annotations ...string) string {
	var fields []string
	for i := 0; i < len(annotations); i += 2 {
		fields = append(fields, fmt.Sprintf(`"nginx.ingress.kubernetes.io/%s": %q`, annotations[i], annotations[i+1]))
	}
	return fmt.Sprintf(`{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": %[1]q, "annotations": {%[3]s}},
  "spec": {"ingressClassName": %[2]q, "rules": [{"host": "%[1]s.test", "http": {"paths": [
    {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}}]}}]}}`, name, class, strings.Join(fields, ", "))
}

func documents(texts ...string) string { return strings.Join(texts, "\n---\n") }

func TestCheckReportsOnIngressNginxWorstFirst(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteFile("all.json", `{"apiVersion": "v1", "kind": "List", "items": [`+strings.Join([]string{
		nginxIngress("a", "nginx", "proxy-body-size", "8m", "made-up\\u001b[2J", "1"),
		nginxIngress("b", "nginx", "enable-modsecurity", "true"),
		nginxIngress("c", "traefik"),
	}, ",\n")+"]}")

	text := s.Exec("check", "--ingress-nginx", "all.json")
	assert.Equal(t, 1, text.Code)
	assert.Regexp(t, `(?s)^ingress/default/b: CLOSED \(class nginx, all.json:4 .*enable-modsecurity +unsupported +CLOSES: .*ingress/default/a: served .*proxy-body-size +same`, text.Stdout)
	assert.Regexp(t, `Ingresses: +2: 1 served, 0 partly served, 1 closed\nAnnotations: +3: 1 same.*\nOther classes: +1, not checked\n$`, text.Stdout)
	assert.NotContains(t, text.Stdout, "\x1b")
	assert.Contains(t, text.Stderr, "Service default/web")

	data := s.Exec("check", "--ingress-nginx", "-o", "json", "all.json")
	assert.Equal(t, 1, data.Code)
	assert.NotContains(t, data.Stdout, "null")
	var report struct {
		OK        *bool
		Ingresses []struct {
			Name, Outcome string
			Findings      []struct {
				Key, Verdict string
				Closes       bool
			}
		}
		OtherClasses []string
		Total        map[string]int
	}
	require.NoError(t, json.Unmarshal([]byte(data.Stdout), &report))
	assert.False(t, *report.OK)
	assert.Equal(t, "{b closed [{enable-modsecurity unsupported true}]}", fmt.Sprint(report.Ingresses[0]))
	assert.Equal(t, []string{"default/c"}, report.OtherClasses)
	assert.Subset(t, report.Total, map[string]int{"ingresses": 2, "served": 1, "partlyServed": 0, "closed": 1, "annotations": 3})

	assert.Zero(t, s.Exec("check", "--ingress-nginx", "--class=traefik", "all.json").Code)
}

func TestCheckOnlyWarnsOfTuningThatIsLeftOut(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteFile("chart.yaml", documents("{apiVersion: apps/v1, kind: Deployment}", nginxIngress("a", "nginx", "made-up", "1")))
	s.WriteFile("nginx.hcl", `kubernetes { compatibility = "ingress-nginx" }`)
	assert.Contains(t, commandOutput(t, s, "check --ingress-nginx -c nginx.hcl chart.yaml"), "made-up")

	plain := s.Exec("check", "-c", "nginx.hcl", "chart.yaml")
	assert.Zero(t, plain.Code, plain.Stderr)
	assert.Contains(t, plain.Stdout, "ingress/default/a is valid")
	assert.Regexp(t, "warning: .*made-up", plain.Stderr)

	s.WriteFile("chart.yaml", nginxIngress("a", "nginx", "enable-modsecurity", "true"))
	assert.Equal(t, 1, s.Exec("check", "-c", "nginx.hcl", "chart.yaml").Code)
}

func TestCheckPrintsNoSecret(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteFile("nginx.hcl", `kubernetes { compatibility = "ingress-nginx" }`)
	for _, data := range []string{`stringData: {auth: "sesame"}`, `stringData: {auth: "ops:$9$sesame"}`, `data: {auth: "sesame!"}`, "stringData: sesame"} {
		s.WriteFile("all.yaml", documents(
			nginxIngress("a", "nginx", "auth-type", "basic", "auth-secret", "staff"),
			"{apiVersion: v1, kind: Secret, metadata: {name: staff}, "+data+"}",
		))
		for _, flags := range []string{"--ingress-nginx", "--ingress-nginx -o json", "-c nginx.hcl"} {
			result := s.Exec(strings.Fields("check all.yaml " + flags)...)
			assert.Equal(t, 1, result.Code, "%s %s", data, flags)
			assert.NotContains(t, result.Stdout+result.Stderr, "sesame")
		}
	}
}

func TestCheckRefusesFlagsThatDoNotFit(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteFile("a.yaml", nginxIngress("a", "other"))
	for flags, reason := range map[string]string{
		"--cluster":                                  "no effect without --ingress-nginx",
		"-o json a.yaml":                             "no effect without --ingress-nginx",
		"--ingress-nginx":                            "either files or a cluster",
		"--ingress-nginx --cluster a.yaml":           "either files or a cluster",
		"--ingress-nginx --kubeconfig k a.yaml":      "no effect without --cluster",
		"--ingress-nginx --cluster --kubeconfig k":   "kubeconfig k cannot be used",
		"--ingress-nginx --nginx-configmap b a.yaml": "--nginx-configmap must name a ConfigMap with its namespace",
		"--ingress-nginx a.yaml":                     "nothing to check: no Ingress is of the class nginx",
	} {
		result := s.Exec(strings.Fields("check " + flags)...)
		assert.Equal(t, 1, result.Code, flags)
		assert.Contains(t, result.Stderr, reason, flags)
	}
}
