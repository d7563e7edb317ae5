package acme

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

const (
	// pace comes before each order.
	pace         = time.Second
	orderTimeout = 3 * time.Minute
	// longestTurn gives replicas that want other names their chance at the lease.
	longestTurn = 5 * time.Minute
	retryEvery  = 3 * time.Second
	// longestSleep allows for a clock that is set, or a machine that is suspended.
	longestSleep  = time.Minute
	lookupTimeout = 5 * time.Second
	maxLookups    = 32
)

// authority is the CA. One goroutine uses it.
type authority interface {
	// signIn finds or makes the account of a key, for the orders that follow.
	signIn(ctx context.Context, key crypto.Signer) error
	// order returns a new key and its chain, as PEM.
	order(ctx context.Context, name string) (string, error)
	// hangUp closes the idle connections.
	hangUp()
}

// work takes a turn at the queue whenever a name is due, until ctx ends.
func (m *Manager) work(ctx context.Context) {
	for ctx.Err() == nil {
		// Nothing more is ordered until the store has taken the last outcome.
		err := m.save(ctx)
		due, next := m.due(m.view.Load())
		if err == nil && len(due) > 0 {
			err = m.mirror.Hold(ctx, "acme-"+m.ca, m.takeTurn)
		}
		if err == nil || errors.Is(err, replica.ErrHeld) || ctx.Err() != nil {
			m.obstacle.Store(nil)
		} else if m.obstacle.Swap(&err) == nil {
			m.log.Warn("certificates wait for the store", "error", err)
		}
		if err != nil || len(due) > 0 {
			loop.Sleep(ctx, retryEvery/2+rand.N(retryEvery))
		} else {
			loop.Doze(ctx, m.wake, time.Until(next))
		}
	}
}

// due returns the names that may be ordered now, and when to look again.
func (m *Manager) due(v *view) (due []candidate, next time.Time) {
	now := time.Now()
	next = now.Add(longestSleep)
	if health := m.mirror.Health(); !health.Synced || health.Err != nil || v.accountErr != nil {
		return nil, next
	}
	for name, refusal := range m.allWanted() {
		e := v.entries[m.documentName(name)]
		switch at := later(e.NextAttempt, v.account.NextAttempt); {
		case refusal != nil || e.err != nil:
		case !at.After(now):
			c := candidate{name: name, failures: e.Failures}
			if e.certificate != nil {
				c.expires = e.certificate.Leaf.NotAfter
			}
			due = append(due, c)
		case at.Before(next):
			next = at
		}
	}
	return due, next
}

// takeTurn orders one name after another. It runs under the lease, so the pace holds for all replicas together.
func (m *Manager) takeTurn(ctx context.Context) error {
	defer m.authority.hangUp()
	m.obstacle.Store(nil)
	resolved, signedIn := map[string]bool{}, false
	for start := time.Now(); time.Since(start) < longestTurn; {
		if due, _ := m.due(m.load()); len(due) == 0 {
			break
		}
		loop.Sleep(ctx, pace)
		// This is the moment to notice a store that has been replaced.
		if err := m.mirror.Refresh(ctx); err != nil {
			return err
		}
		v := m.load()
		due, _ := m.due(v)
		if len(due) == 0 {
			break
		}
		if !signedIn {
			var err error
			if signedIn, err = m.signIn(ctx); !signedIn {
				return err
			}
		}
		m.lookUp(ctx, due, resolved)
		name := slices.MinFunc(due, byUrgency).name
		o := m.order(ctx, name, v.entries[m.documentName(name)])
		if err := m.conclude(ctx, o); err != nil {
			return err
		}
		// The fault may be the CA's. Signing in again tells, before every name in the queue is blamed for it.
		signedIn = o.err == nil
	}
	return m.prune(ctx)
}

// signIn stores a refusal by the CA as the account's failure. Its own error is the store's or the lease's.
func (m *Manager) signIn(ctx context.Context) (ok bool, _ error) {
	key, err := m.accountKey(ctx)
	if err != nil {
		return false, fmt.Errorf("storing the ACME account: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	if err := m.authority.signIn(limited, key); err != nil {
		return false, m.conclude(ctx, &outcome{err: fmt.Errorf("signing in to the CA: %w", err)})
	}
	return true, nil
}

func (m *Manager) order(ctx context.Context, name string, current entry) *outcome {
	m.log.Info("ordering a certificate", "host", name)
	limited, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	o := &outcome{name: name, basis: current.document.Version}
	if o.pem, o.err = m.authority.order(limited, name); o.err != nil {
		return o
	}
	switch c, err := certs.Load(route.Certificate{PEM: o.pem}); {
	case err != nil:
		o.err = fmt.Errorf("the CA's certificate cannot be used: %w", err)
	case c.Leaf.VerifyHostname(name) != nil:
		o.err = errors.New("the CA's certificate is for another name")
	case time.Now().After(c.Leaf.NotAfter):
		o.err = errors.New("the CA's certificate has expired already: check this machine's clock")
	default:
		o.certificate = c
	}
	return o
}

// conclude logs and stores an outcome. An attempt that was called off is no failure of its name.
func (m *Manager) conclude(ctx context.Context, o *outcome) error {
	switch {
	case o.err == nil:
		m.log.Info("certificate issued", "host", o.name, "expires", o.certificate.Leaf.NotAfter)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case o.name == "":
		m.log.Warn("no certificate is ordered", "error", o.err)
	default:
		m.log.Warn("certificate order failed", "host", o.name, "error", o.err)
	}
	o.at = time.Now()
	m.unsaved.Store(o)
	return m.save(ctx)
}

// lookUp finds out which candidates resolve, where that decides who is next. Known holds the answers so far.
func (m *Manager) lookUp(ctx context.Context, due []candidate, known map[string]bool) {
	if len(due) == 1 || slices.ContainsFunc(due, func(c candidate) bool { return !c.expires.IsZero() }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var lookups errgroup.Group
	lookups.SetLimit(maxLookups)
	var asked []*candidate
	for i := range due {
		c := &due[i]
		if answer, ok := known[c.name]; ok {
			c.resolves = answer
		} else if ctx.Err() == nil {
			asked = append(asked, c)
			lookups.Go(func() error {
				c.resolves = m.resolves(ctx, c.name)
				return nil
			})
		}
	}
	_ = lookups.Wait() // none fails
	for _, c := range asked {
		known[c.name] = c.resolves
	}
}

func resolves(ctx context.Context, name string) bool {
	if net.ParseIP(name) != nil {
		return true
	}
	// The final dot keeps search domains out of it.
	_, err := net.DefaultResolver.LookupHost(ctx, name+".")
	return err == nil
}
