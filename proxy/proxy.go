// Package proxy serves the routes that sources publish. It owns the listeners,
// compiles each change into an immutable snapshot, and drains on the way out.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/tls/certs"
)

// Proxy is a running reverse proxy. It listens once the file source has published.
type Proxy struct {
	log      *slog.Logger
	sources  []route.Source
	options  Options
	started  time.Time
	backends *upstream.Registry
	budgets  blocks.Budgets
	observer *observe.Observer
	unrouted *observe.Route
	// fallback is for the names that no host has.
	fallback *certs.Lazy
	// cookieKey is the configured secret, if there is one.
	cookieKey atomic.Pointer[[]byte]
	sealer    *upstream.Sealer
	tasks     sync.WaitGroup // of the blocks
	synced    atomic.Bool    // every source has published
	leaving   atomic.Bool

	// closing ends the connections that have outlasted the drain.
	closing  context.Context //nolint:containedctx // spans the listeners, not a call
	close    context.CancelFunc
	serving  sync.WaitGroup
	active   activeListeners
	capacity *capacity

	mu sync.Mutex
	catalog
	view      *view // nil until a report asks for it
	listeners map[binding]*listener
	// unopened has the addresses that are wanted, but could not be opened.
	unopened map[binding]error
	keyring  keyring
	// unsent is what the issuer is still to be told.
	unsent  map[string]bool
	stopped bool
}

// Options are what a proxy needs from its process.
type Options struct {
	Log *slog.Logger
	// Sources must each publish once before the proxy is ready.
	Sources []route.Source
	// AccessLog gets the access log while that is on: as JSON, unless AccessLogText is set.
	AccessLog     io.Writer
	AccessLogText bool

	// The rest may be nil.

	// CookieKey returns the secret that replicas share, for when none is configured. It must not wait.
	CookieKey func() []byte
	// Replicas returns how many replicas are alive. It must not wait.
	Replicas func() int
	// LastContact returns when a source was last known to be reachable.
	LastContact func(route.Source) time.Time
	Issuer      Issuer
	// AdminListeners returns the addresses of the admin listeners, here and on other replicas. It must not wait.
	AdminListeners func() []netip.AddrPort
	// DialService returns a socket that leads to the TCP service of an upstream "service://NAME".
	DialService func(ctx context.Context, name string) (net.Conn, error)
	// Collectors are scraped with the proxy's own metrics.
	Collectors []prometheus.Collector
}

// New returns a proxy, which must be ended with Shutdown.
func New(options Options) *Proxy {
	if options.CookieKey == nil {
		own := []byte(rand.Text())
		options.CookieKey = func() []byte { return own }
	}
	if options.LastContact == nil {
		options.LastContact = func(route.Source) time.Time { return time.Time{} }
	}
	p := &Proxy{
		log:       options.Log,
		sources:   options.Sources,
		options:   options,
		started:   time.Now(),
		backends:  upstream.NewRegistry(options.Log, options.AdminListeners),
		observer:  observe.New(options.AccessLog, options.AccessLogText),
		catalog:   newCatalog(),
		unopened:  map[binding]error{},
		unsent:    map[string]bool{},
		listeners: map[binding]*listener{},
		keyring:   keyring{},
		fallback:  certs.NewLazy(),
	}
	p.sealer = upstream.NewSealer(p.currentCookieKey)
	p.backends.Services = options.DialService
	p.observer.Include(options.Collectors...)
	p.closing, p.close = context.WithCancel(context.Background())
	p.capacity = newCapacity(p.log, &p.active)
	// Another source may come before the file, and its blocks start to fetch keys at once.
	p.configure(&route.Server{Budgets: route.NewServer().Budgets})
	p.unrouted = p.observer.Route(observe.Labels{})
	p.observer.Watch(p.state)
	return p
}

// settings returns the server's, which are empty until the file has published.
func (c *catalog) settings() *route.Server { return cmp.Or(c.server, &route.Server{}) }

// configure applies the settings that concern the process instead of a snapshot.
func (p *Proxy) configure(server *route.Server) {
	p.observer.Configure(server.Metrics, server.AccessLog)
	p.budgets.Resize(server.Budgets)
	p.capacity.resize(server.MaxConnections)
	p.cookieKey.Store(new([]byte(server.CookieKey)))
}

func (p *Proxy) currentCookieKey() []byte {
	if key := *p.cookieKey.Load(); len(key) > 0 {
		return key
	}
	return p.options.CookieKey()
}

// Ready reports whether the proxy should be sent traffic.
func (p *Proxy) Ready() bool { return p.synced.Load() && !p.leaving.Load() }

// Shutdown turns unready, serves on for the shutdown delay, stops accepting and
// waits for the requests in flight. The drain timeout, or ctx, ends what is left.
func (p *Proxy) Shutdown(ctx context.Context) {
	p.leaving.Store(true)
	p.mu.Lock()
	server := p.settings()
	p.mu.Unlock()
	p.log.Info("draining", "delay", server.ShutdownDelay.String(), "timeout", server.DrainTimeout.String())
	loop.Sleep(ctx, server.ShutdownDelay)

	p.mu.Lock()
	p.stopped = true
	p.retire(func(binding) bool { return true })
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, server.DrainTimeout)
	defer cancel()
	context.AfterFunc(ctx, p.close)
	p.serving.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.close()
	for _, h := range p.compiled {
		p.closeHost(h, nil)
	}
	p.compiled, p.view = nil, nil
	p.tasks.Wait()
	p.backends.Close()
	p.observer.Close()
}
