package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/file"
	"github.com/sluice/sluice/sources/kubernetes"
)

// process is a running Sluice: the proxy, and all that feeds or watches it.
type process struct {
	flags runFlags
	first *config.Config
	out   io.Writer
	log   *slog.Logger
	level slog.LevelVar

	proxy   *proxy.Proxy
	admin   *admin.Server // nil if it is off
	sources []sources.Source
	reload  func()
}

// serve runs until a signal, or until a part cannot start.
func serve(ctx context.Context, flags runFlags, cfg *config.Config, out io.Writer) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the traffic with it

	p := &process{flags: flags, first: cfg, out: out}
	p.level.Set(cfg.Logging.Level)
	p.log = newLogger(cfg.Logging.Format, &p.level)
	if err := p.wire(); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	if err := p.startAdmin(ctx, tasks); err != nil {
		return err
	}
	for _, source := range p.sources {
		tasks.Go(func() error {
			return source.Run(ctx, func(state route.State) error { return p.proxy.Publish(source.Name(), state) })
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
	p.proxy.Shutdown(patience)
	stop()
	return tasks.Wait()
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

func newLogger(format string, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if wantsText(format, os.Stderr) {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

func wantsText(format string, sink *os.File) bool {
	return format == "text" || format == "" && term.IsTerminal(int(sink.Fd()))
}

func (p *process) wire() error {
	if p.flags.withoutFile() {
		p.sources = append(p.sources, fixedSource{p.first.State, func() { p.applied(p.first) }})
		p.reload = func() { p.log.Info("there is no file to reload") }
	} else {
		source := file.New(p.flags.config, p.first, p.log, p.applied)
		p.sources, p.reload = append(p.sources, source), source.Reload
	}
	if p.first.Kubernetes != nil {
		source, err := kubernetes.New(*p.first.Kubernetes, p.log)
		if err != nil {
			return err
		}
		p.sources = append(p.sources, source)
	}
	var names []route.Source
	for _, source := range p.sources {
		names = append(names, source.Name())
	}
	p.proxy = proxy.New(proxy.Options{Log: p.log, Sources: names, AccessLog: os.Stdout, AccessLogText: wantsText(p.first.Logging.Format, os.Stdout)})
	return nil
}

// adminSettings returns the file's admin block with --admin applied, or nil.
func (p *process) adminSettings(cfg *config.Config) *config.Admin {
	if p.flags.admin == "" {
		return cfg.Admin
	}
	settings := cmp.Or(cfg.Admin, &config.Admin{})
	return &config.Admin{Listen: p.flags.admin, Token: cmp.Or(settings.Token, os.Getenv("SLUICE_ADMIN_TOKEN"))}
}

func (p *process) startAdmin(ctx context.Context, tasks *errgroup.Group) error {
	settings := p.adminSettings(p.first)
	if settings == nil {
		return nil
	}
	if err := route.CheckListenAddress("--admin", settings.Listen); err != nil {
		return err
	}
	if err := settings.Validate(); err != nil {
		return fmt.Errorf("--admin: %w (the token is the file's, or else SLUICE_ADMIN_TOKEN)", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("cannot open the admin listener: %w", err)
	}
	p.log.Info("listening", "protocol", "admin", "address", listener.Addr().String())
	p.admin = admin.New(p.proxy, version(), settings.Token, p.log)
	tasks.Go(func() error {
		defer context.AfterFunc(ctx, func() { p.admin.Close() })()
		if err := p.admin.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return nil
}

// applied takes over the settings of the process from a configuration that has gone live.
func (p *process) applied(cfg *config.Config) {
	if cfg == p.first {
		// A program that reads the access log expects nothing else in it.
		if !cfg.State.Server.AccessLog {
			printURLs(p.out, cfg.State, p.proxy.Status().Listeners)
		}
		return
	}
	running, next := *p.first, *cfg
	running.Admin, next.Admin = p.adminSettings(p.first), p.adminSettings(cfg)
	if names := running.NeedsRestart(&next); len(names) > 0 {
		p.log.Warn("restart needed", "settings", names)
	}
	p.level.Set(cfg.Logging.Level)
	if next.Admin != nil && p.admin != nil {
		// The listener stays where it is until a restart, and there it may need a token.
		settings := config.Admin{Listen: running.Admin.Listen, Token: next.Admin.Token}
		if err := settings.Validate(); err != nil {
			p.log.Warn("the admin listener keeps its token", "reason", err)
			return
		}
		p.admin.SetToken(settings.Token)
	}
}

// fixedSource stands in for the file when the routes come from flags.
type fixedSource struct {
	state   route.State
	applied func()
}

func (fixedSource) Name() route.Source { return route.File }

func (fixedSource) LastContact() time.Time { return time.Now() }

func (s fixedSource) Run(ctx context.Context, publish sources.Publish) error {
	if err := publish(s.state); err != nil {
		return err
	}
	s.applied()
	<-ctx.Done()
	return nil
}
