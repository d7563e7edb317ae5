// Package admin is the listener for operators and probes.
package admin

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// Proxy is what the admin listener reports on.
type Proxy interface {
	Ready() bool
	Status() route.Status
	Metrics() http.Handler
}

// Server answers probes and the admin API.
type Server struct {
	proxy   Proxy
	version string
	token   atomic.Pointer[string]
	http    http.Server
}

// New returns a server. With an empty token it trusts whoever reaches it
// through a loopback name, so it must then listen on loopback only.
func New(proxy Proxy, version, token string, log *slog.Logger) *Server {
	s := &Server{proxy: proxy, version: version}
	s.SetToken(token)

	api := http.NewServeMux()
	api.HandleFunc("GET /api/v1/status", s.status)
	api.Handle("GET /metrics", proxy.Metrics())
	api.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, "NOT_FOUND", fmt.Sprintf("there is no route %s %s", r.Method, r.URL.EscapedPath()))
	})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.Handle("/", s.guard(api))

	s.http = http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return s
}

// SetToken replaces the token.
func (s *Server) SetToken(token string) { s.token.Store(&token) }

// Serve answers on l until Close, and then returns [http.ErrServerClosed].
func (s *Server) Serve(l net.Listener) error { return s.http.Serve(l) }

// Close ends the listener and its connections.
func (s *Server) Close() error { return s.http.Close() }

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	if !s.proxy.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, struct {
		Version string `json:"version"`
		route.Status
	}{s.version, s.proxy.Status()})
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	type detail struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	writeJSON(w, status, struct {
		Error detail `json:"error"`
	}{detail{code, message}})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
}
