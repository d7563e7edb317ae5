package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type apiDescription struct {
	Paths      map[string]map[string]operation
	Components struct {
		Schemas    map[string]schema
		Parameters map[string]parameter
		Responses  map[string]response
	}
}

type operation struct {
	Parameters []parameter
	Responses  map[string]response
}

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

type response struct {
	Ref     string `json:"$ref"`
	Content map[string]struct{ Schema schema }
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 string
	Nullable             bool
	Enum, Required       []string
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
	Items                *schema
	AnyOf                []schema
}

// faults is stricter than OpenAPI: a property that is not described is one too.
func (d apiDescription) faults(s schema, value any, at string) (faults []string) {
	if s.Ref != "" {
		return d.faults(d.Components.Schemas[path.Base(s.Ref)], value, at)
	}
	if s.AnyOf != nil {
		return d.faults(s.AnyOf[0], value, at) // the others are users' own text
	}
	var fits bool
	switch value := value.(type) {
	case nil:
		fits = s.Nullable
	case string:
		fits = s.Type == "string" && (s.Enum == nil || slices.Contains(s.Enum, value))
	case bool:
		fits = s.Type == "boolean"
	case float64:
		fits = s.Type == "number" || s.Type == "integer" && value == math.Trunc(value)
	case []any:
		if fits = s.Type == "array"; fits {
			for _, item := range value {
				faults = append(faults, d.faults(*s.Items, item, at+"[]")...)
			}
		}
	case map[string]any:
		fits = s.Type == "object" && !slices.ContainsFunc(s.Required, func(name string) bool { return value[name] == nil })
		for name, member := range value {
			if s.AdditionalProperties == nil {
				faults = append(faults, d.faults(s.Properties[name], member, at+"."+name)...)
			}
		}
	}
	if !fits {
		faults = append(faults, fmt.Sprintf("%s is %v", at, value))
	}
	return faults
}

func (f *fixture) description() (d apiDescription) {
	require.NoError(f.t, json.Unmarshal(f.do("GET /api/v1/openapi.json", "").Body.Bytes(), &d))
	return d
}

func TestDescriptionHasTheHandlersPathsMethodsAndParameters(t *testing.T) {
	f := newFixture(t)
	served := map[string][]string{"GET /healthz": nil, "GET /readyz": nil, "GET /metrics": nil}
	for _, e := range append(f.endpoints(), f.sessionEndpoints()...) {
		served[e.method+" "+e.path] = e.parameters
	}
	d, described := f.description(), map[string][]string{}
	for route, operations := range d.Paths {
		for method, op := range operations {
			var query []string
			for _, p := range op.Parameters {
				if p.Ref != "" {
					p = d.Components.Parameters[path.Base(p.Ref)]
				}
				if p.In == "query" {
					query = append(query, p.Name)
				}
			}
			described[strings.ToUpper(method)+" "+route] = query
		}
	}
	assert.Equal(t, served, described)
}

func TestDescriptionFitsWhatTheHandlersSend(t *testing.T) {
	f := newFixture(t).withAccount()
	d, untried := f.description(), map[string]bool{}
	for route, operations := range d.Paths {
		for method, op := range operations {
			for status := range op.Responses {
				untried[method+" "+route+" "+status] = true
			}
		}
	}
	check := func(method, route string, w *httptest.ResponseRecorder) {
		responses, status := d.Paths[route][method].Responses, strconv.Itoa(w.Code)
		want, ok := responses[status]
		if !ok {
			status, want = "default", d.Components.Responses[path.Base(responses["default"].Ref)]
		}
		at := method + " " + route + " " + status
		delete(untried, at)
		mediaType, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
		require.Contains(t, want.Content, mediaType, at)
		if mediaType == jsonType {
			var value any
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &value), at)
			assert.Empty(t, d.faults(want.Content[mediaType].Schema, value, at))
		}
	}
	const enable = `{"type": "enable", "name": "shop-v000"}`
	started := f.do("POST /api/v1/operations", enable)
	check("post", "/api/v1/operations", started)
	names := strings.NewReplacer("{host}", "a.test", "{id}", path.Base(started.Header().Get("Location")), "servergroups/{name}", "servergroups/shop-v000",
		"clusters/{name}", "clusters/default", "environments/{name}", "environments/lab",
		"drivers/{name}", "drivers/shop@1.0", "deployments/{name}", "deployments/shop-lab", "{name}", "one")
	try := func(method, route, query, body string) {
		check(method, route, f.do(strings.ToUpper(method)+" "+names.Replace(route)+query, body))
	}

	const one = "/api/v1/routes/{host}"
	try("put", one, "?dryRun=true", site("a"))
	try("put", one, "", site("a"))
	try("post", "/api/v1/apply", "", routeManifest("b.test", site("b")))
	try("post", "/api/v1/apply", "", strings.Replace(routeManifest("b.test", ""), "hcl", "hc", 1))
	managedRoutes := []string{"/api/v1/clusters/{name}", "/api/v1/environments/{name}", "/api/v1/drivers/{name}", "/api/v1/deployments/{name}", "/api/v1/services/{name}", "/api/v1/nodes/{name}", "/api/v1/loadbalancers/{name}"}
	const serviceManifest = "{kind: Service, metadata: {name: one, tags: [a]}, spec: {type: external, resource: db.test, targetPort: 1}}"
	const nodeManifest = "{apiVersion: sluice/v1, kind: Node, metadata: {name: one}, spec: {}}"
	for i, text := range []string{clusterManifest, environmentManifest, driverManifest, deploymentManifest, serviceManifest, nodeManifest, balancerManifest} {
		try("put", managedRoutes[i], "?dryRun=true", text)
		try("put", managedRoutes[i], "", text)
	}
	try("put", "/api/v1/deployments/{name}/version", "", `{"version": "1.0"}`)
	try("put", "/api/v1/deployments/{name}/config", "", `{"services": [{"name": "db", "tls": true}]}`)
	try("put", "/api/v1/deployments/{name}/config", "?dryRun=true", `{"services": [{"name": "web", "tls": true}]}`)
	try("post", "/api/v1/services/{name}/reconcile", "", "")
	try("get", one, "?format=manifest", "")
	try("get", "/api/v1/explain", "?url=a.test", "")
	for route, operations := range d.Paths {
		if route == "/api/v1/stats/stream" {
			check("get", route, f.do("HEAD "+route, ""))
		} else if _, ok := operations["get"]; ok {
			try("get", route, "", "")
		}
	}
	try("post", "/api/v1/operations", "?dryRun=true", `{"type": "delete-load-balancer", "name": "one"}`)
	try("post", "/api/v1/operations/{id}/cancel", "", "")
	for _, route := range slices.Backward(append(managedRoutes, one)) {
		try("delete", route, "", "")
	}

	f.SetTokens("full", "")
	check("post", sessionPath, f.do("POST "+sessionPath, "", "Authorization: Bearer full"))
	try("delete", sessionPath, "?unknown", "")
	f.proxy.unready = true
	for route, operations := range d.Paths {
		for method := range operations {
			try(method, route, "", "")
		}
	}
	assert.Empty(t, slices.Sorted(maps.Keys(untried)), "described, but never sent")
}
