package main

import (
	"context"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/sources"
)

// process is a running Sluice: the proxy, and all that feeds or watches it.
type process struct {
	flags runFlags
	first *config.Config
	out   io.Writer
	log   *slog.Logger
	level slog.LevelVar

	proxy    *proxy.Proxy
	admin    *admin.Server // nil if it is off
	mirror   *replica.Mirror
	roster   *replica.Roster
	builder  *ingressbuilder.Builder
	rollouts *rollout.Manager
	services *bridge.Rules
	router   bridge.Router // nil unless the process is a hub or a node
	sources  []sources.Source
	// workers run beside the sources, until the drain is over.
	workers []func(context.Context)
	reload  func()

	started    time.Time
	storeURL   string // of the store in use, redacted
	advertised string // where other replicas reach the admin listener
	hubAddress string // and where they reach the hub's
	// server has the settings that are live.
	server atomic.Pointer[route.Server]
	// adminAt holds that listener's own address, and the advertised one.
	adminAt []netip.AddrPort
}

// serve runs until a signal, or until a part cannot start.
func serve(ctx context.Context, flags runFlags, cfg *config.Config, out io.Writer) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the traffic with it

	p := &process{flags: flags, first: cfg, out: out, started: time.Now()}
	p.server.Store(cfg.State.Server)
	p.level.Set(cfg.Logging.Level)
	p.log = newLogger(cfg.Logging.Format, &p.level)
	if cfg.Kubernetes != nil {
		p.workers = append(p.workers, collectSooner)
	}
	shared, err := p.openStore()
	if err != nil {
		return err
	}
	defer shared.Close()
	if err := p.wire(shared); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	followMemoryLimit(ctx, p.log) // before the budgets are sized
	if err := p.startAdmin(ctx, tasks); err != nil {
		return err
	}
	for _, work := range p.workers {
		tasks.Go(func() error {
			work(ctx)
			return nil
		})
	}
	for _, source := range p.sources {
		tasks.Go(func() error {
			return source.Run(ctx, sources.Sink{
				Publish: func(state route.State) error { return p.proxy.Publish(source.Name(), state) },
				Amend:   func(change route.Change) { p.amend(source.Name(), change) },
			})
		})
	}
	p.awaitStop(ctx, signals)

	// The sources run on through the drain, as pods still come and go.
	patience, giveUp := context.WithCancel(ctx)
	tasks.Go(func() error {
		p.awaitStop(ctx, signals)
		giveUp()
		return nil
	})
	p.shutdown(patience, p.server.Load())
	stop()
	return tasks.Wait()
}

func (p *process) amend(source route.Source, change route.Change) {
	if p.proxy.Amend(source, change); source == route.Store {
		p.roster.Changed()
	}
}

// awaitStop reloads on SIGHUP, and returns on any other signal.
func (p *process) awaitStop(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case s := <-signals:
			if s != syscall.SIGHUP {
				return
			}
			p.reload()
		case <-ctx.Done():
			return
		}
	}
}

// applied takes over the settings of the process from a configuration that has gone live.
func (p *process) applied(cfg *config.Config) {
	if p.admin != nil {
		p.admin.SetFileHosts(cfg.State.Hosts)
	}
	if cfg == p.first {
		// A program that reads the access log expects nothing else in it.
		if !cfg.State.Server.AccessLog {
			printURLs(p.out, cfg.State, p.proxy.Status().Listeners)
		}
		return
	}
	if p.server.Store(cfg.State.Server); p.router != nil {
		p.router.Reconfigure(cfg)
	}
	running, next := *p.first, *cfg
	running.Admin, next.Admin = p.adminSettings(p.first), p.adminSettings(cfg)
	if names := running.NeedsRestart(&next); len(names) > 0 {
		p.log.Warn("restart needed", "settings", names)
	}
	p.level.Set(cfg.Logging.Level)
	if next.Admin != nil && p.admin != nil {
		// The listener stays where it is until a restart, and there it may need a token.
		settings := config.Admin{Listen: running.Admin.Listen, Token: next.Admin.Token, ReadToken: next.Admin.ReadToken}
		if err := settings.Validate(); err != nil {
			p.log.Warn("the admin listener keeps its token", "reason", err)
			return
		}
		p.admin.SetTokens(settings.Token, settings.ReadToken)
	}
}
