package admin

import (
	_ "embed"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/admin/console"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/tcpservice"
)

//go:embed openapi.yaml
var description string

type endpoint struct {
	method, path string
	// parameters are all that the query may hold: a misspelt dryRun must not write.
	parameters []string
	serve      handle
}

func (s *Server) endpoints() []endpoint {
	dryRun, window := []string{"dryRun"}, []string{"window"}
	all := []endpoint{
		{http.MethodGet, sessionPath, nil, s.session},
		{http.MethodGet, "/api/v1/status", nil, s.status},
		{http.MethodGet, "/api/v1/hosts", []string{"name", "search", "unhealthy", "offset", "limit"}, s.hosts},
		{http.MethodGet, "/api/v1/certificates", nil, s.certificates},
		{http.MethodGet, "/api/v1/replicas", nil, s.replicas},
		{http.MethodGet, replica.AskPath, nil, s.replica},
		{http.MethodGet, "/api/v1/stats", window, s.stats},
		{http.MethodGet, "/api/v1/stats/stream", window, s.streamStats},
		{http.MethodGet, "/api/v1/stats/series", []string{"window", "host"}, s.series},
		{http.MethodGet, "/api/v1/explain", []string{"url", "method", "header"}, s.explain},
		{http.MethodGet, "/api/v1/routes", nil, s.list(routes.Name)},
		{http.MethodGet, "/api/v1/routes/{host}", []string{"format"}, s.getRoute},
		{http.MethodPut, "/api/v1/routes/{host}", dryRun, s.putRoute},
		{http.MethodDelete, "/api/v1/routes/{host}", dryRun, s.deleteRoute},
		{http.MethodPut, "/api/v1/deployments/{name}/config", dryRun, s.editDeployment(ingressbuilder.ReplaceConfig)},
		{http.MethodPut, "/api/v1/deployments/{name}/version", dryRun, s.editDeployment(ingressbuilder.ChangeVersion)},
		{http.MethodPost, "/api/v1/services/{name}/reconcile", nil, s.reconcile},
		{http.MethodPost, "/api/v1/apply", dryRun, s.apply},
		{http.MethodGet, "/api/v1/openapi.json", nil, openAPI},
	}
	for _, kind := range append(managed.Kinds(), tcpservice.ServiceKind, tcpservice.NodeKind) {
		path := "/api/v1/" + manifest.Plural(kind)
		all = append(all,
			endpoint{http.MethodGet, path, nil, s.list(kind)},
			endpoint{http.MethodGet, path + "/{name}", nil, s.get(kind)},
			endpoint{http.MethodPut, path + "/{name}", dryRun, s.put(kind)},
			endpoint{http.MethodDelete, path + "/{name}", dryRun, s.delete(kind)},
		)
	}
	return append(all, s.rolloutEndpoints()...)
}

func (s *Server) handler() http.Handler {
	mux, api := http.NewServeMux(), http.NewServeMux() // api is behind the guard
	api.Handle("GET /metrics", s.options.Proxy.Metrics())
	allowed := map[string][]string{"/metrics": {http.MethodGet}, "/healthz": {http.MethodGet}, "/readyz": {http.MethodGet}}
	for _, e := range s.endpoints() {
		api.Handle(e.method+" "+e.path, handle(e.checkAndServe))
		allowed[e.path] = append(allowed[e.path], e.method)
	}
	for _, e := range s.sessionEndpoints() {
		mux.Handle(e.method+" "+e.path, handle(e.checkAndServe))
		allowed[e.path] = append(allowed[e.path], e.method)
	}
	for path, methods := range allowed {
		api.Handle(path, onlyMethods(methods))
	}
	api.Handle("/", handle(func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(manifest.NotFound, "there is no route %s %s: see /api/v1/openapi.json", r.Method, r.URL.EscapedPath())
	}))

	mux.HandleFunc("GET /{$}", console.Serve)
	mux.HandleFunc("GET "+console.Prefix, console.Serve)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.Handle("/", s.guard(api))
	return mux
}

func (e endpoint) checkAndServe(w http.ResponseWriter, r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refuse(badRequest, "the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(e.parameters, name) {
			return refuse(badRequest, "there is no parameter %.80q here; known are: %q", name, e.parameters)
		}
		if len(query[name]) > 1 && name != "header" {
			return refuse(badRequest, "the parameter %s is given twice", name)
		}
	}
	return e.serve(w, r)
}

func onlyMethods(methods []string) handle {
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	slices.Sort(methods)
	allow := strings.Join(methods, ", ")
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", allow)
		return refuse(methodNotAllowed, "%s takes %s", r.URL.EscapedPath(), allow)
	}
}

func openAPI(w http.ResponseWriter, _ *http.Request) error {
	data, err := yaml.YAMLToJSON([]byte(description))
	if err == nil {
		write(w, http.StatusOK, jsonType, data)
	}
	return err
}
