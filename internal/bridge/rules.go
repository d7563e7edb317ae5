package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

// Rules checks and shows the manifests of services and nodes.
type Rules struct {
	store     *replica.Mirror
	admission catalog.Admission
	// writable is false on a process that is no hub.
	writable bool
	// survey is nil unless a hub runs.
	survey func() []census

	mu   sync.Mutex
	last *catalog.Catalog
}

// NewRules returns those of a process with that configuration.
func NewRules(mirror *replica.Mirror, cfg *config.Config) *Rules {
	r := &Rules{store: mirror, writable: cfg.Hub != nil, last: new(catalog.Catalog).Next(nil, store.Head{})}
	if cfg.Hub != nil {
		r.admission.Hub = *cfg.Hub
	}
	if cfg.Kubernetes != nil {
		r.admission.Platform = catalog.Kubernetes
	}
	return r
}

// NewOfflineRules returns those of a check that knows no node. Cfg may be nil.
func NewOfflineRules(mirror *replica.Mirror, cfg *config.Config) *Rules {
	known := cfg != nil && cfg.Hub != nil
	if !known {
		cfg = &config.Config{Hub: config.NewHub()}
	}
	r := NewRules(mirror, cfg)
	if r.admission.Offline = true; !known {
		r.admission.Platform = catalog.AnyPlatform
	}
	return r
}

// catalog returns the store as it is now.
func (r *Rules) catalog() *catalog.Catalog {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last.Head != r.store.Health().Head {
		r.last = r.last.Next(r.store.Snapshot(catalog.StoredKinds()...))
	}
	return r.last
}

func noHub() error {
	return manifest.Errorf(manifest.NotSupported, "", "this Sluice is no hub: add a hub block to its configuration, or name a hub with --server")
}

// Kinds returns the two kinds of manifest, for a registry.
func (r *Rules) Kinds() []manifest.Kind {
	services := manifest.Definition[tcpservice.Spec, catalog.ServiceRecord, tcpservice.Status]{
		Name: tcpservice.ServiceKind, Stored: catalog.Services(), Tagged: true,
		ParseName:  func(name string) (string, error) { return name, catalog.CheckServiceName(name) },
		StoredName: func(name string, spec json.RawMessage) (string, error) { return name, catalog.CheckUnassigned(spec) },
		Admit:      r.admitServices,
		View: func(name string, s catalog.ServiceRecord) (manifest.Metadata, tcpservice.Spec) {
			return manifest.Metadata{Name: name, Namespace: s.Namespace, Tags: s.Tags}, s.Spec
		},
		Observe: func() func(string, store.Revision, catalog.ServiceRecord) tcpservice.Status {
			c := r.catalog()
			return func(name string, version store.Revision, record catalog.ServiceRecord) tcpservice.Status {
				if s := c.Services[name]; s != nil && s.Version == version {
					return c.Status(s)
				}
				return c.Status(&catalog.Service{ServiceRecord: record, Name: name, Version: version})
			}
		},
	}
	nodes := manifest.Definition[tcpservice.NodeSpec, catalog.NodeRecord, tcpservice.NodeStatus]{
		Name: tcpservice.NodeKind, Stored: catalog.Nodes(),
		ParseName: func(name string) (string, error) {
			if n := r.catalog().Nodes[name]; n != nil {
				return n.Name, nil
			}
			return name, tcpservice.CheckNodeName(name)
		},
		Admit: func(*manifest.Plan) func(manifest.Input[tcpservice.NodeSpec, catalog.NodeRecord]) (catalog.NodeRecord, error) {
			return func(in manifest.Input[tcpservice.NodeSpec, catalog.NodeRecord]) (catalog.NodeRecord, error) {
				if !r.writable {
					return catalog.NodeRecord{}, noHub()
				}
				return catalog.AdmitNode(in)
			}
		},
		Review: r.warnOfOrphans,
		View: func(name string, n catalog.NodeRecord) (manifest.Metadata, tcpservice.NodeSpec) {
			return manifest.Metadata{Name: name, Namespace: n.Namespace}, n.Spec
		},
		Observe: r.observeNodes,
	}
	return []manifest.Kind{services.Kind(), nodes.Kind()}
}

func (r *Rules) admitServices(p *manifest.Plan) func(manifest.Input[tcpservice.Spec, catalog.ServiceRecord]) (catalog.ServiceRecord, error) {
	// The guard is read before the catalog, so a port that another replica assigns meanwhile makes this plan start again.
	const guard = "bridge-ports"
	guardErr := p.Guard(guard, true)
	admission := r.admission
	admission.Catalog = r.catalog()
	admission.Warn = func(name, message string) { p.Warn(tcpservice.ServiceKind, name, "%s", message) }
	return func(in manifest.Input[tcpservice.Spec, catalog.ServiceRecord]) (catalog.ServiceRecord, error) {
		if !r.writable {
			return catalog.ServiceRecord{}, noHub()
		} else if guardErr != nil {
			return catalog.ServiceRecord{}, guardErr
		}
		p.Affect(tcpservice.ServiceKind, in.Metadata.Name)
		return admission.Admit(in)
	}
}

// warnOfOrphans does not refuse: a node that is in the wrong hands must go at once.
func (r *Rules) warnOfOrphans(p *manifest.Plan) error {
	for _, step := range p.Steps(catalog.Nodes().Name) {
		c := r.catalog()
		n := c.Node(step.Name)
		if step.Action != manifest.Deleted || n == nil {
			continue
		}
		var orphans []string
		for _, name := range slices.Sorted(maps.Keys(c.Services)) {
			if s := c.Services[name]; s.Site == n.ID || s.Spec.DefaultBridge == n.ID {
				orphans = append(orphans, name)
			}
		}
		if len(orphans) > 0 {
			p.Warn(tcpservice.NodeKind, n.Name, "%d services depend on it, and will fail: %q", len(orphans), orphans[:min(len(orphans), maxListed)])
		}
	}
	return nil
}

func (r *Rules) observeNodes() func(string, store.Revision, catalog.NodeRecord) tcpservice.NodeStatus {
	var all []census
	if r.survey != nil {
		all = r.survey()
	}
	c := r.catalog()
	return func(name string, _ store.Revision, record catalog.NodeRecord) tcpservice.NodeStatus {
		status := c.NodeStatus(&catalog.Node{NodeRecord: record, Name: name})
		if p, ok := presenceOf(all, record.ID); ok {
			status.State, status.Since, status.Address, status.Replica = tcpservice.Connected, p.Since, p.Address, p.Replica
			status.Problems = append(append(status.Problems, p.Problems...), unboundProblems(p.Unbound)...)
		} else if r.survey != nil && status.State == tcpservice.Unknown {
			status.State = tcpservice.Disconnected
		}
		return status
	}
}

func unboundProblems(unbound map[string]string) (problems []string) {
	for _, name := range slices.Sorted(maps.Keys(unbound))[:min(len(unbound), maxListed)] {
		problems = append(problems, fmt.Sprintf("%s has no listener: %s", manifest.Reference(tcpservice.ServiceKind, name), unbound[name]))
	}
	return problems
}

// Reconcile has a service provisioned anew, with all its attempts. Its errors are [*manifest.Error].
func (r *Rules) Reconcile(ctx context.Context, name string) (manifest.Outcome, error) {
	if !r.writable {
		return manifest.Outcome{}, noHub()
	}
	reference := manifest.Reference(tcpservice.ServiceKind, name)
	refuse := func(code manifest.Code, reason string) (manifest.Outcome, error) {
		return manifest.Outcome{}, &manifest.Error{Code: code, Details: manifest.Details{Object: reference, Reason: reason}}
	}
	if err := r.store.Refresh(ctx); err != nil {
		return refuse(manifest.Unavailable, err.Error())
	}
	const attempts = 10
	for range attempts {
		c := r.catalog()
		s := c.Services[name]
		if s == nil {
			return refuse(manifest.NotFound, "it is not in the store, or cannot be read")
		}
		next := s.Provision
		next.Retries, next.Version, next.State, next.Reason = next.Retries+1, s.Version, tcpservice.Pending, ""
		write, err := provisionWrite(c, name, next)
		if err != nil {
			return refuse(manifest.Unreadable, err.Error())
		}
		switch revision, err := r.store.Commit(ctx, write); {
		case err == nil:
			result := manifest.Result{Kind: tcpservice.ServiceKind, Name: name, Action: manifest.Reconciling}
			return manifest.Outcome{Revision: uint64(revision), Results: []manifest.Result{result}, Warnings: []string{}, Affected: []string{reference}}, nil
		case !errors.Is(err, store.ErrConflict):
			return refuse(manifest.Unavailable, err.Error())
		}
	}
	return refuse(manifest.Conflict, "its status kept changing: try again")
}

func provisionWrite(c *catalog.Catalog, name string, p catalog.Provision) (store.Write, error) {
	current := c.Provisions[name]
	current.Key = catalog.Provisions().Key(name)
	return catalog.Provisions().Put(current, p)
}
