package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/store"
)

// assigner is the state of the hub's side of a control stream.
type assigner struct {
	*tunnel

	stream  *link.Stream
	since   time.Time
	expires time.Time
	sent    assignment
	// stored is the update that the record has, and problems is what came of it.
	stored   *update
	problems []string
	// storing keeps one node from making the store busy.
	storing *rate.Limiter
	trouble complaint
}

var errLeaving = errors.New("this replica is leaving")

// step returns when the next is due, if nothing changes before.
func (a *assigner) step(ctx context.Context) (again time.Duration, _ error) {
	h := a.hub
	h.mu.Lock()
	leaving := h.leaving
	h.mu.Unlock()
	a.mu.Lock()
	latest := a.latest
	a.mu.Unlock()
	if leaving {
		return 0, errLeaving
	} else if latest == nil {
		return time.Hour, nil
	}
	lifetime := h.settings.Load().CertificateLifetime
	again = min(time.Hour, lifetime/10)
	if !a.storeReport(ctx, latest) {
		again = min(again, time.Second)
	}

	// Not the store's, which may be ahead: the node would ask for what this replica still refuses.
	c := h.live.Load()
	n := c.Nodes[a.peer.ID]
	if n == nil {
		return 0, removed(a.peer.Name)
	}
	next := assignment{Sequence: a.sent.Sequence, Table: c.Table(n), Problems: append(c.NodeProblems(n), a.problems...)}
	if time.Until(a.expires) < lifetime/2 {
		var err error
		if next.Certificate, err = c.Authority.Issue(n.ID, n.Name, n.Key, lifetime); err != nil {
			return 0, err
		}
		a.expires = time.Now().Add(lifetime)
	}
	if !reflect.DeepEqual(next, a.sent) {
		next.Sequence++
		if err := link.Write(a.stream, next); err != nil {
			return 0, err
		}
		a.sent, a.sent.Certificate = next, nil
	}
	a.observe(latest, c.Head.Revision)
	return again, nil
}

func (a *assigner) observe(latest *update, revision store.Revision) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.observed.Address, a.observed.Since, a.observed.Problems = a.link.RemoteAddr(), a.since, a.problems
	if latest.Applied == a.sent.Sequence {
		a.observed.progress = progress{revision, latest.Unbound}
	}
}

// storeReport reports whether there is nothing left to store.
func (a *assigner) storeReport(ctx context.Context, u *update) bool {
	if a.stored != nil && reflect.DeepEqual(u.Report, a.stored.Report) && slices.Equal(u.Proof, a.stored.Proof) && a.problems == nil {
		return true
	} else if !a.storing.Allow() {
		return false
	}
	var withheld []string
	err := u.Report.Check()
	if err == nil {
		knowsToken := a.hub.token.Load().Verify(a.conn, trust.AsNode, u.Proof)
		_, err = a.hub.editNode(ctx, a.peer.Name, func(r *catalog.NodeRecord) error {
			if r.ID != a.peer.ID {
				return removed(a.peer.Name)
			}
			r.Report, withheld = u.Report.Taken(r.Report, knowsToken)
			return nil
		})
	}
	if err == nil && len(withheld) > 0 {
		err = fmt.Errorf("it gains the tags %q only once it has the hub's join token", withheld)
	}
	if a.stored, a.problems = u, nil; err != nil && ctx.Err() == nil {
		a.problems = []string{"the hub has not taken the node's settings: " + err.Error()}
		a.trouble.note(a.hub.log.With("node", a.peer.Name), "a node's settings are not taken", err)
	}
	return err == nil
}
