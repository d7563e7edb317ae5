// Package admin is the listener for operators and probes. It serves the console, and the API that openapi.yaml describes.
package admin

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/manifest/routes"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/route"
)

// Proxy is what the admin listener reports on.
type Proxy interface {
	Ready() bool
	Status() route.Status
	Metrics() http.Handler
	Hosts() []report.Host
	Certificates() []report.Certificate
	Explain(method, url string, header http.Header) (report.Explanation, error)
	Stats(window time.Duration) (report.Stats, error)
	Series(window time.Duration, host string) (report.Series, error)
	Pods(services []string) map[string]report.ServiceTraffic
}

// Options are the parts that a server answers from. Their owner runs them.
type Options struct {
	Proxy    Proxy
	Mirror   *replica.Mirror
	Roster   *replica.Roster
	Builder  *ingressbuilder.Builder
	Rollouts *rollout.Manager
	// Services has the rules of TCP services. Router is nil unless the process is a hub or a node.
	Services *bridge.Rules
	Router   bridge.Router
	Version  string
	// StoreURL is shown in the status, so it must hold no password.
	StoreURL string
	// LetsEncrypt is nil while automatic certificates are off.
	LetsEncrypt *config.LetsEncrypt
	Log         *slog.Logger
}

// Server answers probes and the admin API.
type Server struct {
	options   Options
	routes    *routes.Rules
	manifests *manifest.Registry
	tokens    atomic.Pointer[tokens]
	streams   chan struct{} // holds one for each open stream
	http      http.Server
}

// New returns a server. Until it has a token, it answers only local clients.
func New(options Options) *Server {
	options.Log = cmp.Or(options.Log, slog.Default())
	s := &Server{options: options, routes: routes.New(options.Proxy, options.LetsEncrypt), streams: make(chan struct{}, maxStreams)}
	s.manifests = manifest.NewRegistry(options.Mirror, append(slices.Concat(options.Builder.Kinds(), options.Services.Kinds()), s.routes.Kind())...)
	s.SetTokens("", "")
	s.http = http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	return s
}

// SetTokens replaces the token, and the one that may only read. Either may be empty.
func (s *Server) SetTokens(token, readToken string) { s.tokens.Store(&tokens{token, readToken}) }

// SetFileHosts tells of the configuration file's hosts, so that a write which a locked one shadows gets a warning.
func (s *Server) SetFileHosts(hosts []*route.Host) { s.routes.SetFileHosts(hosts) }

// Serve answers on l until Close, and then returns [http.ErrServerClosed].
func (s *Server) Serve(l net.Listener) error { return s.http.Serve(l) }

// Close ends the listener, its connections and their streams.
func (s *Server) Close() error { return s.http.Close() }
