// Package rollout moves traffic between the versions of an application. Kubernetes holds the
// server groups and the load balancers. The store holds the operations on them, each as
// steps that are safe to repeat, so that any replica can finish what another has begun.
package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout/internal/cluster"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/store"
)

// The codes of this package.
const (
	Forbidden          manifest.Code = "FORBIDDEN"
	InProgress         manifest.Code = "OPERATION_IN_PROGRESS"
	OperationFailed    manifest.Code = "OPERATION_FAILED"
	ClusterUnavailable manifest.Code = "CLUSTER_UNAVAILABLE"
	LastEnabledGroup                 = plan.LastEnabledGroup
	WrongStrategy                    = plan.WrongStrategy
)

const (
	// maxUnfinished bounds the operations that run at once, and maxFinished those that are remembered.
	maxUnfinished = 64
	maxFinished   = 200
	maxAttempts   = 5
)

// Options are what a manager needs from its process.
type Options struct {
	Accounts []config.Account
	// Store is run by its owner.
	Store *replica.Mirror
	// Traffic asks every replica about the Kubernetes Services with those UIDs.
	Traffic func(ctx context.Context, services []string) ([]report.Traffic, error)
	Log     *slog.Logger
}

// Manager plans operations, runs them and shows what there is. Its errors are [*manifest.Error].
type Manager struct {
	options  Options
	accounts map[string]*account

	mu sync.Mutex
	// seen is what is shown of a site while its API server cannot be reached.
	seen map[servergroup.Scope]*sighting
}

// New finds each account's credentials, and sends no request yet.
func New(options Options) (*Manager, error) {
	m := &Manager{options: options, accounts: map[string]*account{}, seen: map[servergroup.Scope]*sighting{}}
	for _, settings := range options.Accounts {
		c, err := cluster.Connect(settings.Kubeconfig, settings.Context)
		if err != nil {
			return nil, fmt.Errorf("account %q: %w", settings.Name, err)
		}
		m.accounts[settings.Name] = &account{settings, c}
	}
	return m, nil
}

// Run carries out an account's operations whenever this replica holds its lease, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for name := range m.accounts {
		tasks.Go(func() { m.options.Store.Lead(ctx, "rollouts:"+name, func(ctx context.Context) { m.lead(ctx, name) }) })
	}
	if len(m.accounts) > 0 {
		tasks.Go(func() { m.keepSightings(ctx) })
	}
}

func withDefaults(scope servergroup.Scope) servergroup.Scope {
	return servergroup.Scope{Account: cmp.Or(scope.Account, servergroup.Default), Namespace: cmp.Or(scope.Namespace, servergroup.Default)}
}

func unavailable(err error) error {
	if errors.Is(err, store.ErrInvalid) {
		return manifest.Errorf(manifest.Invalid, "", "%v", err)
	}
	return manifest.Errorf(manifest.Unavailable, "", "%v", err)
}

// Submit plans an operation and, unless this is a dry run, stores it for a replica to carry out.
func (m *Manager) Submit(ctx context.Context, request servergroup.Request, dryRun bool) (servergroup.Operation, error) {
	if len(m.accounts) == 0 {
		return servergroup.Operation{}, noAccounts()
	} else if err := checkRequest(&request); err != nil {
		return servergroup.Operation{}, err
	}
	for range maxAttempts {
		if err := m.options.Store.Refresh(ctx); err != nil {
			return servergroup.Operation{}, unavailable(err)
		}
		// The locks are read before Kubernetes is.
		held, _ := m.options.Store.List(locks().Name)
		r, err := m.draft(ctx, request)
		current := store.Document{Key: locks().Key(r.Lock)}
		if i := slices.IndexFunc(held, func(d store.Document) bool { return d.Key == current.Key }); i >= 0 {
			current = held[i]
		}
		// What a running operation has half done is beside the point.
		if err = cmp.Or(m.checkFree(current), asRefusal(err)); err != nil || dryRun {
			return r.Operation, err
		}
		r.ID = strings.ToLower(rand.Text()[:10])
		write, writeErr := records().Put(store.Document{Key: records().Key(r.ID)}, r)
		take, takeErr := locks().Put(current, lock{r.ID})
		if err = cmp.Or(writeErr, takeErr); err == nil {
			_, err = m.options.Store.Commit(ctx, write, take)
		}
		if err == nil {
			return r.Operation, nil
		} else if !errors.Is(err, store.ErrConflict) {
			return servergroup.Operation{}, unavailable(err)
		}
	}
	return servergroup.Operation{}, manifest.Errorf(manifest.Conflict, "", "other operations kept changing the cluster, so nothing was started: try again")
}

func (m *Manager) checkFree(current store.Document) error {
	unfinished := 0
	for _, o := range m.Operations(servergroup.Scope{}) {
		if !o.State.Over() {
			unfinished++
		}
	}
	if unfinished >= maxUnfinished {
		return manifest.Errorf(InProgress, "", "%d operations are under way, which is the limit: wait for one to end", unfinished)
	} else if current.Version == 0 {
		return nil
	}
	holder, err := locks().Decode(current)
	var last record
	if d := m.options.Store.Get(records().Key(holder.Operation)); err == nil && d.Version == 0 {
		return nil
	} else if err == nil {
		last, err = records().Decode(d)
	}
	switch {
	case err != nil:
		return manifest.Errorf(manifest.Unreadable, "", "%v", err)
	case !last.State.Over():
		return manifest.Errorf(InProgress, "", `the operation %s (%s %s) is still under way: follow it with "sluice rollout status %[1]s", or end it with "sluice rollout cancel %[1]s"`, last.ID, last.Type, last.Name)
	}
	return nil
}

// Operations returns those that are remembered, from the oldest.
func (m *Manager) Operations(query servergroup.Scope) (operations []servergroup.Operation) {
	for _, r := range m.stored() {
		if cmp.Or(query.Account, r.Account) == r.Account && cmp.Or(query.Namespace, r.Namespace) == r.Namespace {
			operations = append(operations, r.Operation)
		}
	}
	return operations
}

// Operation returns one, even if another replica has only just stored it.
func (m *Manager) Operation(ctx context.Context, id string) (servergroup.Operation, error) {
	if m.options.Store.Get(records().Key(id)).Version == 0 {
		if err := m.options.Store.Refresh(ctx); err != nil {
			return servergroup.Operation{}, unavailable(err)
		}
	}
	r, _, err := m.load(id)
	return r.Operation, err
}

// Cancel has an operation stop at its next wait or step, and undo what it can. One that is past undoing ends early.
func (m *Manager) Cancel(ctx context.Context, id string) (servergroup.Operation, error) {
	if _, err := m.Operation(ctx, id); err != nil {
		return servergroup.Operation{}, err
	}
	r, err := m.edit(ctx, id, func(r *record) error {
		switch {
		case r.State.Over():
			return manifest.Errorf(manifest.Conflict, "", "the operation %s has ended already, as %s", id, r.State)
		case r.State == servergroup.Pending: // no replica may have its account any more
			r.finish(servergroup.Failed, errCancelled, time.Now())
		}
		r.Cancelled = true
		return nil
	})
	return r.Operation, err
}
