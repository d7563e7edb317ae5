package kubernetes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/sources/kubernetes"
)

const (
	// writtenIngress has seven lines, with the separator.
	writtenIngress = `---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
`
	writtenService = "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n"
	writtenSecret  = "---\n{apiVersion: v1, kind: Secret, metadata: {name: staff, labels: {sluice.ingress/auth: x}}, stringData: {user: ops, pass: sesame}}\n"
	writtenClass   = "---\n{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: sluice}, spec: {controller: sluice.ingress/controller}}\n"
)

func TestCheck(t *testing.T) {
	const valid = "^valid: ingress/default/shop$"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(writtenIngress) }
	annotated := func(annotations string) string {
		return edit("{name: shop}", "{name: shop, annotations: {"+annotations+"}}")
	}
	guarded := annotated(`sluice.ingress/auth-secret: staff, sluice.ingress/blocks: "basic_auth {}"`)
	classless := edit("  ingressClassName: sluice\n", "")
	const item = `{"metadata": {"name": "shop"}, "spec": {}}`

	for name, c := range map[string]struct {
		text       string
		namespaces []string
		want       []string
	}{
		"alone":             {text: writtenIngress, want: []string{"^warning: Service default/web is not among the inputs", valid}},
		"with its Service":  {text: writtenIngress + writtenService, want: []string{valid}},
		"among other kinds": {text: writtenIngress + writtenService + "---\n{apiVersion: other.example/v1, kind: Ingress, x: 1}\n---\n{apiVersion: apps/v1, kind: Deployment}", want: []string{valid}},
		"as it was read": {
			text: edit("{name: shop}", `{name: shop, creationTimestamp: 2020-01-01T00:00:00Z, managedFields: [{fieldsV1: {"f:spec": {}}}]}`) + "status: {loadBalancer: {}}\n" + writtenService,
			want: []string{valid},
		},
		"a merge key":       {text: edit("{number: 80}", "{<<: [{number: 81}], number: 80}", "name: web", "<<: {name: web}") + writtenService, want: []string{valid}},
		"a wrong port":      {text: writtenService + edit("80", "81"), want: []string{"^error: line 4: ingress/default/shop: .* has no TCP port 81"}},
		"by the cluster IP": {text: annotated("sluice.ingress/upstream: service") + writtenService, want: []string{valid}},
		"stringData":        {text: guarded + writtenService + writtenSecret, want: []string{valid}},
		"an absent Secret":  {text: guarded + writtenService, want: []string{"^warning: Secret default/staff is not among", valid}},
		"a Secret without its label": {
			text: guarded + writtenService + strings.Replace(writtenSecret, "sluice.ingress/auth", "app", 1),
			want: []string{"^error: line 2: .* answers 503, because there is no Secret default/staff with the label"},
		},
		"automatic certificates may be on": {text: edit("  rules", "  tls: [{}]\n  rules") + writtenService, want: []string{valid}},
		"or off":                           {text: edit("shop.example.com", `"*.example.com"`) + writtenService, want: []string{valid}},
		"the one in the cluster is older": {
			text: edit("{name: shop}", "{name: a}") + edit("{name: shop}", "{name: shop, creationTimestamp: 2020-01-01T00:00:00Z}") + writtenService,
			want: []string{"^error: line 2: ingress/default/a: .*Ingress default/shop claimed those requests first", valid},
		},
		"twice":                  {text: writtenIngress + writtenIngress + writtenService, want: []string{"^error: line 9: ingress/default/shop is also at line 2", valid}},
		"no class":               {text: classless + writtenService, want: []string{"^warning: .* no ingressClassName", valid}},
		"no class, nor default":  {text: classless + writtenClass, want: []string{"^warning: .* not checked"}},
		"another class":          {text: edit("Name: sluice", "Name: other"), want: []string{"^warning: .* not checked"}},
		"an unwatched namespace": {text: writtenIngress, namespaces: []string{"shop"}, want: []string{"^error: .* its namespace is not watched"}},
		"an old apiVersion":      {text: edit("networking.k8s.io/v1", "extensions/v1beta1"), want: []string{"^error: line 2: apiVersion: .* use networking.k8s.io/v1"}},
		"a misspelt kind":        {text: edit("kind: Ingress", "kind: Ingres"), want: []string{"^error: line 2: kind: .* did you mean Ingress"}},
		"an unknown field":       {text: edit("pathType", "pathtype"), want: []string{`^error: line 2: spec.rules\[0\].http.paths\[0\].pathtype: .* did you mean "pathType"`}},
		"a field one level up":   {text: writtenIngress + "namespace: shop", want: []string{`^error: line 2: namespace: there is no field`}},
		"a number in quotes":     {text: edit("80", `"80"`), want: []string{`^error: line 2: spec.rules\[0\].http.paths\[0\].backend.service.port.number: it must be a number .*: remove the quotes`}},
		"a bare off":             {text: annotated("example.com/buffering: off"), want: []string{`^error: line 2: metadata.annotations.example.com/buffering: it must be text, in quotes`}},
		"no pathType":            {text: edit("pathType: Prefix,", ""), want: []string{`^error: .*pathType: it is required`}},
		"a List": {
			text: "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod}\n- {apiVersion: networking.k8s.io/v1, kind: Ingress}",
			want: []string{"^error: line 5: metadata.name: it is required"},
		},
		"an IngressList in JSON": {
			text: `{"apiVersion": "networking.k8s.io/v1", "kind": "IngressList", "items": [` + "\n" + item + ",\n\n" + item + "]}",
			want: []string{"^error: line 2: spec: give it rules", "^error: line 4: spec: give it rules"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, foreign, err := manifest.ParseMixed([]byte(c.text))
			require.NoError(t, err)
			var documents []kubernetes.Document
			for _, object := range foreign {
				documents = append(documents, kubernetes.Document{Foreign: object, Place: fmt.Sprint("line ", object.Position.Line)})
			}
			found := kubernetes.Check(documents, kubernetes.CheckOptions{
				Kubernetes:  config.Kubernetes{IngressClass: "sluice", Namespaces: c.namespaces},
				LetsEncrypt: []*config.LetsEncrypt{{Directory: "https://ca.invalid"}, nil}, Namespace: "default",
			})
			got := slices.Concat(prefixed("error: ", found.Errors), prefixed("warning: ", found.Warnings), prefixed("valid: ", found.Valid))
			require.Len(t, got, len(c.want))
			for i, want := range c.want {
				assert.Regexp(t, want, got[i])
			}
		})
	}
}

func prefixed(prefix string, lines []string) (all []string) {
	for _, line := range lines {
		all = append(all, prefix+line)
	}
	return all
}
