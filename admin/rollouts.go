package admin

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/servergroup"
)

func (s *Server) rolloutEndpoints() []endpoint {
	scope := []string{"account", "namespace"}
	scopedWrite := append(slices.Clip(scope), "dryRun")
	notApplied := func(http.ResponseWriter, *http.Request) error { return rollout.NotApplied() }
	return []endpoint{
		{http.MethodGet, replica.TrafficPath, []string{"services"}, s.traffic},
		{http.MethodGet, "/api/v1/servergroups", scope, s.list(servergroup.GroupKind)},
		{http.MethodGet, "/api/v1/servergroups/{name}", scope, s.getScoped(servergroup.GroupKind)},
		{http.MethodPut, "/api/v1/servergroups/{name}", scopedWrite, notApplied},
		{http.MethodDelete, "/api/v1/servergroups/{name}", scopedWrite, notApplied},
		{http.MethodGet, "/api/v1/loadbalancers", scope, s.list(servergroup.BalancerKind)},
		{http.MethodGet, "/api/v1/loadbalancers/{name}", scope, s.getScoped(servergroup.BalancerKind)},
		{http.MethodPut, "/api/v1/loadbalancers/{name}", scopedWrite, s.put(servergroup.BalancerKind)},
		{http.MethodDelete, "/api/v1/loadbalancers/{name}", scopedWrite, s.deleteBalancer},
		{http.MethodGet, "/api/v1/operations", scope, s.operations},
		{http.MethodPost, "/api/v1/operations", []string{"dryRun"}, s.startOperation},
		{http.MethodGet, "/api/v1/operations/{id}", nil, s.operation},
		{http.MethodPost, "/api/v1/operations/{id}/cancel", nil, s.cancelOperation},
	}
}

func scopeIn(r *http.Request) servergroup.Scope {
	return servergroup.Scope{Account: r.URL.Query().Get("account"), Namespace: r.URL.Query().Get("namespace")}
}

func (s *Server) traffic(w http.ResponseWriter, r *http.Request) error {
	services := strings.Split(r.URL.Query().Get("services"), ",")
	return writeJSON(w, http.StatusOK, report.Traffic{Replica: s.options.Mirror.ID, Services: s.options.Proxy.Pods(services)})
}

func (s *Server) getScoped(kind string) handle {
	return func(w http.ResponseWriter, r *http.Request) error {
		object, err := s.options.Rollouts.Get(r.Context(), kind, r.PathValue("name"), scopeIn(r))
		if err != nil {
			return err
		}
		if version := object.Metadata.ResourceVersion; version != "" {
			w.Header().Set("ETag", strconv.Quote(version))
		}
		return writeJSON(w, http.StatusOK, object)
	}
}

// applyAll writes to Kubernetes only once that has checked its part, and the store has taken its own.
func (s *Server) applyAll(r *http.Request, objects []manifest.Object, options manifest.Options) (manifest.Outcome, error) {
	stored := slices.DeleteFunc(slices.Clone(objects), rollout.IsManifest)
	if len(stored) == len(objects) {
		return s.manifests.Apply(r.Context(), objects, options)
	}
	balancers := slices.DeleteFunc(objects, func(o manifest.Object) bool { return !rollout.IsManifest(o) })
	switch first := balancers[0]; {
	case options.Target != "" && options.Target != manifest.Reference(first.Kind, first.Metadata.Name):
		return manifest.Outcome{}, refuse(manifest.Invalid, "the path names %.200s: correct one of them", options.Target)
	case options.IfMatch != nil && len(stored)+len(balancers) > 1:
		return manifest.Outcome{}, refuse(manifest.Invalid, "If-Match is for one manifest: give each of several its metadata.resourceVersion")
	}
	outcome := manifest.Outcome{DryRun: options.DryRun, Warnings: []string{}}
	written, err := s.options.Rollouts.Apply(r.Context(), balancers, scopeIn(r), options, func() (err error) {
		if len(stored) > 0 {
			outcome, err = s.manifests.Apply(r.Context(), stored, options)
		}
		return err
	})
	outcome.Results, outcome.Warnings = append(outcome.Results, written.Results...), append(outcome.Warnings, written.Warnings...)
	return outcome, err
}

func (s *Server) deleteBalancer(w http.ResponseWriter, r *http.Request) error {
	options, err := writeOptions(r)
	if err != nil {
		return err
	}
	outcome, err := s.options.Rollouts.Delete(r.Context(), r.PathValue("name"), scopeIn(r), options)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, outcome)
}

func (s *Server) operations(w http.ResponseWriter, r *http.Request) error {
	return writeJSON(w, http.StatusOK, listOf(s.options.Rollouts.Operations(scopeIn(r))))
}

func (s *Server) startOperation(w http.ResponseWriter, r *http.Request) error {
	options, text, err := readWrite(w, r)
	if err != nil {
		return err
	} else if options.IfMatch != nil || options.IfAbsent {
		return refuse(badRequest, "an operation has no version to set a condition on")
	}
	var request servergroup.Request
	body, err := manifest.JSON(text)
	if err == nil {
		err = manifest.Decode(body, "", &request)
	}
	if err != nil {
		return err
	}
	operation, err := s.options.Rollouts.Submit(r.Context(), request, options.DryRun)
	if err != nil {
		return err
	} else if options.DryRun {
		return writeJSON(w, http.StatusOK, operation)
	}
	s.options.Log.Info("operation started", "operation", operation.ID, "type", operation.Type, "name", operation.Name, "client", r.RemoteAddr)
	w.Header().Set("Location", "/api/v1/operations/"+operation.ID)
	return writeJSON(w, http.StatusCreated, operation)
}

func (s *Server) operation(w http.ResponseWriter, r *http.Request) error {
	operation, err := s.options.Rollouts.Operation(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, operation)
}

func (s *Server) cancelOperation(w http.ResponseWriter, r *http.Request) error {
	operation, err := s.options.Rollouts.Cancel(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	s.options.Log.Info("operation cancelled", "operation", operation.ID, "client", r.RemoteAddr)
	return writeJSON(w, http.StatusOK, operation)
}
