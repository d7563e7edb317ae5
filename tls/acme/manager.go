// Package acme gets certificates from an ACME CA (RFC 8555) and keeps them in the
// store. One replica at a time orders, in the background; every replica answers
// the challenges and serves the result.
package acme

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
)

// Manager is one replica's part in automatic certificates. It orders while Run runs.
type Manager struct {
	settings config.LetsEncrypt
	mirror   *replica.Mirror
	log      *slog.Logger
	// ca stands for the directory in the names of documents and of the lease.
	ca         string
	authority  authority
	resolves   func(ctx context.Context, name string) bool
	challenges *challenges

	wanting sync.Mutex
	// wanted maps each name to why it cannot be ordered, or to nil.
	wanted map[string]error

	loading sync.Mutex
	view    atomic.Pointer[view]
	// unsaved is the last order's outcome, until the store has taken it.
	unsaved atomic.Pointer[outcome]
	// obstacle is why this replica's last try at the queue failed.
	obstacle atomic.Pointer[error]
	wake     chan struct{}
}

// New returns a manager that wants no name yet. It does not contact the CA.
func New(cfg config.LetsEncrypt, mirror *replica.Mirror, log *slog.Logger) (*Manager, error) {
	sum := sha256.Sum256([]byte(cfg.Directory))
	m := &Manager{settings: cfg, mirror: mirror, log: log, ca: hex.EncodeToString(sum[:6]), resolves: resolves, wake: make(chan struct{}, 1)}
	m.challenges = newChallenges(mirror)
	var err error
	if m.authority, err = newClient(cfg, m.challenges); err != nil {
		return nil, err
	}
	m.wanted = map[string]error{}
	m.view.Store(&view{})
	m.load() // the local copy serves handshakes even before the store answers
	return m, nil
}

// Run follows the stored certificates, and orders those that are due, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var queue sync.WaitGroup
	defer queue.Wait()
	queue.Go(func() { m.work(ctx) })
	changed, stop := m.mirror.Subscribe()
	defer stop()
	for {
		select {
		case <-changed:
			m.load()
			loop.Wake(m.wake)
		case <-ctx.Done():
			return
		}
	}
}

// Want says of each name whether it should have a certificate now. Only one that should is ordered or renewed.
func (m *Manager) Want(names map[string]bool) {
	m.wanting.Lock()
	defer m.wanting.Unlock()
	for name, wanted := range names {
		if wanted {
			m.wanted[name] = m.settings.CanIssue(name)
			loop.Wake(m.wake)
		} else {
			delete(m.wanted, name)
		}
	}
}

func (m *Manager) wants(name string) bool {
	m.wanting.Lock()
	defer m.wanting.Unlock()
	refusal, ok := m.wanted[name]
	return ok && refusal == nil
}

// allWanted returns a copy, so that Want never waits for whoever goes through it.
func (m *Manager) allWanted() map[string]error {
	m.wanting.Lock()
	defer m.wanting.Unlock()
	return maps.Clone(m.wanted)
}

// Certificate returns the one for a name, or nil. Once the store has been read, it takes no lock.
func (m *Manager) Certificate(name string) *tls.Certificate {
	if o := m.unsaved.Load(); o != nil && o.name == name && o.certificate != nil {
		return o.certificate
	}
	v := m.view.Load()
	if c := v.served[name]; c != nil || v.synced {
		return c
	}
	// A new replica turns ready with its mirror, which is before it has parsed every record.
	return parseEntry(m.mirror.Get(records().Key(m.documentName(name)))).certificate
}

// HTTPChallenge returns the answer to an HTTP-01 challenge of any replica's order.
// This replica need not want the name: during a rolling update, only the new ones have a new host.
func (m *Manager) HTTPChallenge(ctx context.Context, token string) (answer []byte, ok bool) {
	return m.challenges.answerHTTP(ctx, token)
}

// TLSChallenge returns the certificate for a TLS-ALPN-01 challenge of any replica's order, or nil.
func (m *Manager) TLSChallenge(_ context.Context, name string) *tls.Certificate {
	return m.challenges.answerTLS(name)
}

// Report describes the wanted names, in order.
func (m *Manager) Report() []report.Certificate {
	wanted, v, now := m.allWanted(), m.view.Load(), time.Now()
	reports := make([]report.Certificate, 0, len(wanted))
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		r := report.Certificate{Name: name, Kind: "automatic", State: "pending"}
		if refusal := wanted[name]; refusal != nil {
			r.Error = refusal.Error()
		} else {
			r.NextAttempt, r.Failures, r.Error = m.prospect(v, name, now)
		}
		if c := m.Certificate(name); c != nil {
			r.State, r.Issuer, r.Serial = "valid", c.Leaf.Issuer.String(), c.Leaf.SerialNumber.Text(16)
			r.NotBefore, r.NotAfter = c.Leaf.NotBefore, c.Leaf.NotAfter
		}
		switch {
		case r.State == "valid" && now.After(r.NotAfter):
			r.State = "expired"
		case r.Error != "":
			r.State = "failing"
		}
		reports = append(reports, r)
	}
	return reports
}

// prospect says when a name is next ordered, and what has gone wrong or stands in the way.
func (m *Manager) prospect(v *view, name string, now time.Time) (next time.Time, failures int, reason string) {
	e := v.entries[m.documentName(name)]
	if e.err != nil {
		return time.Time{}, 0, e.err.Error()
	}
	next, failures, reason = later(e.NextAttempt, v.account.NextAttempt), e.Failures, e.Error
	if e.NextAttempt.After(now) {
		return next, failures, reason
	}
	switch obstacle, health := m.obstacle.Load(), m.mirror.Health(); {
	case v.accountErr != nil:
		reason = v.accountErr.Error()
	case health.Err != nil:
		reason = "nothing is ordered without the store: " + health.Err.Error()
	case obstacle != nil:
		reason = (*obstacle).Error()
	case v.account.Error != "":
		failures, reason = max(failures, v.account.Failures), v.account.Error
	}
	return next, failures, reason
}
