package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/report"
)

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	if !s.options.Proxy.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) error {
	replicas, health := s.listReplicas(r.Context()), s.options.Mirror.Health()
	status := client.Status{
		Version:     s.options.Version,
		ProxyStatus: s.options.Proxy.Status(),
		Store:       report.Store{URL: s.options.StoreURL, Identity: health.Head.Identity, Revision: uint64(health.Head.Revision)},
		Replicas:    replicas.Items,
		Warnings:    append(replicas.Warnings, s.options.Builder.Warnings()...),
	}
	if s.options.Router != nil {
		status.Warnings = append(status.Warnings, s.options.Router.Warnings()...)
	}
	if health.Err != nil {
		status.Store.Error = health.Err.Error()
	}
	return writeJSON(w, http.StatusOK, status)
}

func listOf[T any](items []T) client.List[T] {
	return client.List[T]{Items: append([]T{}, items...)}
}

func (s *Server) certificates(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, listOf(s.options.Proxy.Certificates()))
}

func (s *Server) listReplicas(ctx context.Context) client.List[report.Replica] {
	replicas, err := s.options.Roster.List(ctx)
	list := listOf(replicas)
	if err != nil {
		list.Warnings = []string{"the other replicas cannot be listed: " + err.Error()}
	}
	return list
}

func (s *Server) replicas(w http.ResponseWriter, r *http.Request) error {
	return writeJSON(w, http.StatusOK, s.listReplicas(r.Context()))
}

func (s *Server) replica(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, s.options.Roster.Self())
}

func (s *Server) explain(w http.ResponseWriter, r *http.Request) error {
	query, header := r.URL.Query(), http.Header{}
	if query.Get("url") == "" {
		return refuse(badRequest, "give the URL to explain, as in ?url=https://example.com/path")
	}
	for i, line := range query["header"] {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return refuse(badRequest, `header %d is not of the form "Name: value"`, i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	explanation, err := s.options.Proxy.Explain(cmp.Or(query.Get("method"), http.MethodGet), query.Get("url"), header)
	if err != nil {
		return refuse(badRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, explanation)
}
