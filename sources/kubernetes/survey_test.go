package kubernetes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/sources/kubernetes"
)

func TestSurvey(t *testing.T) {
	site := func(name, class, annotations string) string {
		return strings.NewReplacer("{name: shop}", "{name: "+name+", annotations: {"+annotations+"}}", "Name: sluice", "Name: "+class).Replace(writtenIngress)
	}
	labels := func(instance string) string {
		return fmt.Sprintf("labels: {app.kubernetes.io/name: ingress-nginx, app.kubernetes.io/instance: %q}", instance)
	}
	class := func(name string) string {
		return fmt.Sprintf("---\n{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: %s, %s}, spec: {controller: k8s.io/ingress-nginx}}\n", name, labels(name))
	}
	configMap := func(name, instance, data string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {%s}}\n", name, labels(instance), data)
	}
	shop := site("shop", "nginx", "")
	guarded := site("shop", "nginx", "nginx.ingress.kubernetes.io/auth-type: basic, nginx.ingress.kubernetes.io/auth-secret: staff")
	two := site("a", "inside", "") + site("b", "outside", "") + class("inside") + class("outside") + configMap("in-controller", "inside", "") + configMap("out-controller", "outside", "")

	for name, c := range map[string]struct {
		text          string
		settings      config.Kubernetes
		want, warning string
	}{
		"no ConfigMap": {text: shop, want: "ok, shop served", warning: "no ConfigMap of the controller of class nginx"},
		"its ConfigMap": {
			text: shop + configMap("x-controller", "x", "proxy-body-size: 8m") + configMap("x-tcp", "x", ""),
			want: "ok, shop served, x-controller served",
		},
		"two ConfigMaps": {
			text: shop + configMap("x-controller", "x", "") + configMap("y-controller", "y", ""),
			want: "ok, shop served", warning: "may be default/x-controller or default/y-controller",
		},
		"a ConfigMap that closes": {
			text: configMap("settings", "x", `enable-modsecurity: "true"`), settings: config.Kubernetes{NginxConfigMap: "default/settings"},
			want: "not ok, settings closed",
		},
		"two controllers with one host": {text: two, want: "ok, a served, b served, in-controller served, out-controller served"},
		"one of them":                   {text: two, settings: config.Kubernetes{IngressClass: "inside"}, want: "ok, a served, in-controller served"},
		"a collision":                   {text: site("a", "nginx", "") + site("b", "nginx", ""), want: "not ok, b partly served, a served", warning: "no ConfigMap"},
		"no class, and none is the default": {
			text: site("shop", "null", "") + class("nginx"), want: "ok", warning: "--watch-ingress-without-class: default/shop",
		},
		"an unseen Secret": {text: guarded, want: "ok, shop served", warning: "taken to exist and to fit: Secret default/staff"},
		"a Secret": {
			text: guarded + configMap("x-controller", "x", "") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: staff}, stringData: {auth: 'ops:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g='}}\n",
			want: "ok, shop served, x-controller served",
		},
		"a namespace that is not watched": {text: shop, settings: config.Kubernetes{Namespaces: []string{"bank"}}, want: "not ok, shop closed", warning: "no ConfigMap"},
		"an invalid document":             {text: shop + site("Cart", "nginx", ""), want: "not ok, shop served", warning: "no ConfigMap"},
	} {
		t.Run(name, func(t *testing.T) {
			survey := surveyOf(t, c.text, c.settings)
			got := []string{map[bool]string{true: "ok", false: "not ok"}[survey.OK]}
			for _, o := range append(survey.Ingresses, survey.ConfigMaps...) {
				got = append(got, o.Name+" "+string(o.Outcome))
			}
			assert.Equal(t, c.want, strings.Join(got, ", "), "%+v", survey)
			if c.warning == "" {
				assert.Empty(t, survey.Warnings)
			} else {
				assert.Contains(t, strings.Join(survey.Warnings, "\n"), c.warning)
			}
		})
	}
}

func surveyOf(t *testing.T, text string, settings config.Kubernetes) kubernetes.Survey {
	_, foreign, err := manifest.ParseMixed([]byte(text + writtenService))
	require.NoError(t, err)
	var documents []kubernetes.Document
	for _, object := range foreign {
		documents = append(documents, kubernetes.Document{Foreign: object})
	}
	survey, err := kubernetes.InventoryOf(documents, "default").Survey(settings, nil)
	require.NoError(t, err)
	return survey
}

func TestASurveyNamesAnAnnotationWithoutQuotes(t *testing.T) {
	text := strings.Replace(writtenIngress, "{name: shop}", "{name: shop, annotations: {nginx.ingress.kubernetes.io/ssl-redirect: false}}", 1)
	assert.Contains(t, strings.Join(surveyOf(t, text, config.Kubernetes{}).Invalid, ""), "/ssl-redirect: it must be text, in quotes")
}

func TestASurveyPointsOutAnIngressThatOnlyTheDefaultClassServes(t *testing.T) {
	const class = `---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: k8s.io/ingress-nginx}
`
	survey := surveyOf(t, strings.Replace(writtenIngress, "Name: sluice", "Name: null", 1)+class, config.Kubernetes{})
	require.Len(t, survey.Ingresses, 1)
	assert.Contains(t, strings.Join(survey.Ingresses[0].Warnings, ""), "only with --watch-ingress-without-class")
}
