package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/open"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/docker"
	"github.com/sluice/sluice/sources/file"
	"github.com/sluice/sluice/sources/kubernetes"
	storesource "github.com/sluice/sluice/sources/store"
	"github.com/sluice/sluice/tls/acme"
)

const memoryStore = "memory:"

// openStore does not wait for the store, which may be down.
func (p *process) openStore() (store.Store, error) {
	cfg := p.first
	url := cfg.Store.URL
	// A home folder that is not the user's own must not keep a proxy with no stored state from turning ready.
	if _, err := os.Stat(cfg.Store.StateDir); !cfg.Store.Explicit && err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.log.Warn("the state folder cannot be used, so state is kept in memory: set url in a store block", "error", err)
		url = memoryStore
	}
	if cfg.LetsEncrypt != nil {
		if url == memoryStore {
			p.log.Warn("certificates are kept in memory, so each restart orders them again: set url in a store block")
		} else if path, ok := strings.CutPrefix(url, "file:"); ok {
			if warning := docker.StateWarning(filepath.Dir(path)); warning != "" {
				p.log.Warn("the state would not outlive this container", "reason", warning)
			}
		}
	}
	if cfg.Kubernetes != nil && (url == memoryStore || strings.HasPrefix(url, "file:")) {
		p.log.Warn("the store is not shared", "store", url,
			"effect", "each replica writes Ingress status and Events, orders certificates and reserves hosts by itself",
			"remedy", `with more than one replica, set url = "kubernetes://NAMESPACE" in a store block`)
	}
	p.storeURL = config.RedactURL(url)
	klog.SetSlogLogger(p.log) // client-go has one logger for the process
	return open.Store(url, open.Options{Kubeconfig: p.kubeconfig()})
}

func (p *process) kubeconfig() string {
	return cmp.Or(p.first.Kubernetes, &config.Kubernetes{}).Kubeconfig
}

// cluster tells one Kubernetes cluster from another, as far as the settings do.
func (p *process) cluster() string { return cmp.Or(p.kubeconfig(), os.Getenv("KUBECONFIG")) }

// wire makes the parts of the process, and starts none of them.
func (p *process) wire(s store.Store) error {
	cfg := p.first
	// Only a store that was asked for can have other replicas, or come back empty.
	shared, copyPath := cfg.Store.Explicit && cfg.Store.URL != memoryStore, ""
	if strings.HasPrefix(p.storeURL, "kubernetes:") {
		copyPath = p.copyPath(route.Store, p.storeURL, p.cluster())
	} else if shared {
		copyPath = p.copyPath(route.Store, p.storeURL)
	}
	hostname, _ := os.Hostname() // the id is unique without it
	p.mirror = replica.NewMirror(s, cmp.Or(hostname, "sluice"), copyPath, p.log)
	p.roster = replica.NewRoster(p.mirror, p.describe, shared)
	cookies := replica.NewSecret(p.mirror, "cookies")
	if shared {
		cookies.Value() // agreed on before the first cookie needs it
	}
	p.workers = append(p.workers, p.mirror.Run, p.roster.Run, cookies.Run, tidyMemory)

	if err := p.addSources(); err != nil {
		return err
	}
	p.builder = ingressbuilder.New(ingressbuilder.Options{Store: p.mirror, Kubernetes: cfg.Kubernetes, Log: p.log})
	if cfg.IngressBuilder {
		if err := p.builder.Connect(); err != nil {
			return fmt.Errorf("ingress_builder: %w", err)
		}
		p.workers = append(p.workers, p.builder.Run)
	}
	var err error
	if p.rollouts, err = rollout.New(rollout.Options{Accounts: cfg.Accounts, Store: p.mirror, Traffic: p.traffic, Log: p.log}); err != nil {
		return err
	}
	p.workers = append(p.workers, p.rollouts.Run)
	if err := p.addRouter(); err != nil {
		return err
	}
	options := proxy.Options{
		Log:            p.log,
		AccessLog:      os.Stdout,
		AccessLogText:  wantsText(cfg.Logging.Format, os.Stdout),
		CookieKey:      cookies.Value,
		Replicas:       p.roster.Count,
		LastContact:    p.lastContact,
		AdminListeners: p.adminListeners,
	}
	if p.router != nil {
		options.DialService, options.Collectors = p.router.Dial, p.router.Metrics()
	}
	for _, source := range p.sources {
		options.Sources = append(options.Sources, source.Name())
	}
	if cfg.LetsEncrypt != nil {
		issuer, err := acme.New(*cfg.LetsEncrypt, p.mirror, p.log)
		if err != nil {
			return fmt.Errorf("lets_encrypt: %w", err)
		}
		options.Issuer, p.workers = issuer, append(p.workers, issuer.Run)
	}
	p.proxy = proxy.New(options)
	return nil
}

func (p *process) addSources() error {
	cfg := p.first
	if p.flags.withoutFile() {
		p.sources = append(p.sources, fixedSource{cfg.State, func() { p.applied(cfg) }})
		p.reload = func() { p.log.Info("there is no file to reload") }
	} else {
		source := file.New(p.flags.config, cfg, p.log, p.applied)
		p.sources, p.reload = append(p.sources, source), source.Reload
	}
	if d := cfg.Docker; d != nil {
		source, err := docker.New(*d, cfg.LetsEncrypt, p.copyPath(route.Docker, d.Mode, cmp.Or(d.Endpoint, os.Getenv("DOCKER_HOST"))), p.log)
		if err != nil {
			return err
		}
		p.sources = append(p.sources, source)
	}
	if k := cfg.Kubernetes; k != nil {
		source, err := kubernetes.New(kubernetes.Options{
			Kubernetes: *k, LetsEncrypt: cfg.LetsEncrypt, Store: p.mirror, Log: p.log,
			CopyPath: p.copyPath(route.Kubernetes, p.cluster(), strings.Join(k.Namespaces, ",")),
		})
		if err != nil {
			return err
		}
		p.sources = append(p.sources, source)
		p.roster.Addresses() // known before a tenant's first connection needs them
	}
	p.sources = append(p.sources, storesource.New(p.mirror, cfg.LetsEncrypt))
	return nil
}

// copyPath names a source's local copy after where it connects, so that a copy never stands in for another place.
func (p *process) copyPath(source route.Source, place ...string) string {
	if p.first.Store.StateDir == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(strings.Join(place, "\x00")))
	return filepath.Join(p.first.Store.StateDir, fmt.Sprintf("%s-%x.json", source, digest[:6]))
}

func (p *process) lastContact(name route.Source) time.Time {
	return p.sources[slices.IndexFunc(p.sources, func(s sources.Source) bool { return s.Name() == name })].LastContact()
}

// describe is what other replicas learn of this one.
func (p *process) describe() report.Replica {
	self := report.Replica{Version: version(), Address: p.advertised, HubAddress: p.hubAddress, Started: p.started.UTC(), Ready: p.proxy.Ready(), InFlight: p.proxy.InFlight()}
	for _, source := range p.proxy.Status().Sources {
		if source.Name == route.Store {
			self.Revision = source.Revision
		}
	}
	return self
}

// traffic is what every replica, this one included, sends to the pods of some Kubernetes Services.
func (p *process) traffic(ctx context.Context, services []string) ([]report.Traffic, error) {
	others, err := p.roster.Traffic(ctx, services)
	return append(others, report.Traffic{Replica: p.mirror.ID, Services: p.proxy.Pods(services)}), err
}

// fixedSource stands in for the file when the routes come from flags.
type fixedSource struct {
	state   route.State
	applied func()
}

func (fixedSource) Name() route.Source { return route.File }

func (fixedSource) LastContact() time.Time { return time.Now() }

func (s fixedSource) Run(ctx context.Context, sink sources.Sink) error {
	if err := sink.Publish(s.state); err != nil {
		return err
	}
	s.applied()
	<-ctx.Done()
	return nil
}
