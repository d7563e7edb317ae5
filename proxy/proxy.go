// Package proxy serves the routes that sources publish. It owns the listeners,
// compiles each change into an immutable snapshot, and drains on the way out.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/router"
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
	tasks     sync.WaitGroup // of the blocks
	synced    atomic.Bool    // every source has published
	leaving   atomic.Bool

	// closing ends the connections that have outlasted the drain.
	closing context.Context //nolint:containedctx // spans the listeners, not a call
	close   context.CancelFunc
	serving sync.WaitGroup
	active  activeListeners

	mu        sync.Mutex
	snapshot  *snapshot
	listeners map[binding]*listener
	keyring   keyring
	stopped   bool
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
		snapshot:  &snapshot{server: &route.Server{}},
		listeners: map[binding]*listener{},
		keyring:   keyring{},
		fallback:  certs.NewLazy(),
	}
	p.closing, p.close = context.WithCancel(context.Background())
	p.unrouted = p.observer.Route(observe.Labels{})
	p.observer.Watch(p.state)
	return p
}

// Publish makes state the live state of its source. If an address cannot be
// opened, it returns the error and changes nothing.
func (p *Proxy) Publish(source route.Source, state route.State) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil {
		return nil
	}
	previous := p.snapshot
	states := map[route.Source]route.State{}
	maps.Copy(states, previous.states)
	states[source] = state
	last, known := previous.states[source]
	unchanged := known && sameRoutes(last, state)
	if unchanged {
		next := *previous
		next.states = states
		p.snapshot = &next
	} else if err := p.apply(states, source); err != nil {
		return err
	}
	p.logNews(previous)
	if len(states) == len(p.sources) && !p.synced.Swap(true) {
		p.log.Info("ready")
	}
	// Only a change of routes changes the names, and the last source to sync brings one.
	if p.synced.Load() && !unchanged {
		p.wantCertificates()
	}
	return nil
}

// sameRoutes reports that two states differ at most in what they say of their source.
func sameRoutes(a, b route.State) bool {
	return a.Server == b.Server && slices.Equal(a.Hosts, b.Hosts) && maps.Equal(a.Backends, b.Backends)
}

// apply compiles the states, of which that of source is new, and makes them live.
func (p *Proxy) apply(states map[route.Source]route.State, source route.Source) error {
	start := time.Now()
	server := cmp.Or(states[route.File].Server, p.snapshot.server)
	merged := router.Merge(states)
	if !p.stopped {
		if err := p.open(bindings(server, merged)); err != nil {
			return err
		}
	}

	p.configure(server)
	next := &snapshot{server: server, states: states, merged: merged}
	compiled := p.compile(next, source)
	p.snapshot = next
	p.swap()
	compiled.closeUnused()
	p.observer.Applied(time.Since(start))
	return nil
}

// live returns the snapshot that is being served.
func (p *Proxy) live() *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.snapshot
}

// configure applies the settings that concern the process instead of a snapshot.
func (p *Proxy) configure(server *route.Server) {
	p.observer.Configure(server.Metrics, server.AccessLog)
	p.budgets.Resize(server.Budgets)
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
	server := p.live().server
	p.log.Info("draining", "delay", server.ShutdownDelay.String(), "timeout", server.DrainTimeout.String())
	select {
	case <-time.After(server.ShutdownDelay):
	case <-ctx.Done():
	}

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
	for _, h := range p.snapshot.hosts() {
		p.closeHost(h, nil)
	}
	p.snapshot = &snapshot{server: server, states: p.snapshot.states}
	p.tasks.Wait()
	p.backends.Close()
	p.observer.Close()
}
