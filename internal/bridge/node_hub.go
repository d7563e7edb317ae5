package bridge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/tcpservice"
)

// session is a node's side of one control stream. The node's lock guards it.
type session struct {
	changed           chan struct{}
	sequence, applied uint64
}

// received accepts nil.
func (s *session) received() uint64 {
	if s == nil {
		return 0
	}
	return s.sequence
}

// keepHub keeps one link to the hub in charge, until ctx ends.
func (n *Node) keepHub(ctx context.Context) {
	var trouble complaint
	n.keepLinked(ctx, tcpservice.DefaultRouter, n.reconfigured, n.dialHub, n.control, func(err error) {
		if trouble.note(n.log, "cannot connect to the hub", err); err == nil {
			n.log.Info("connected to the hub", "node", n.first.Name)
		}
		n.change(func() { n.hubErr = err })
	})
}

func (n *Node) dialHub(ctx context.Context) (conn *tls.Conn, err error) {
	if c := n.identity.credentials(); c == nil || time.Now().After(c.Expires) {
		err = n.join(ctx)
	}
	if err == nil {
		conn, err = link.Dial(ctx, n.settings.Load().HubAddresses(), n.identity.credentials().Client(tcpservice.DefaultRouter), link.Greeted)
		if refusal, ok := errors.AsType[*link.Refusal](err); ok && !refusal.Temporary {
			// The hub has proved itself and disowns the node, which so gives up all that it was given.
			n.change(func() { n.assign(catalog.Table{}) })
			err = &link.Refusal{Reason: fmt.Sprintf("%s (%s)", refusal.Reason, n.identity.path)}
		}
	}
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		err = fmt.Errorf("%w: this is not the hub that the node joined; if that has lost its store, delete %s and restart the node", err, n.identity.path)
	}
	return conn, err
}

// assign is called with the lock held.
func (n *Node) assign(table catalog.Table) {
	n.table.Store(&table)
	saved := savedTable{n.identity.credentials().ID, table}
	n.copy.Save(func() savedTable { return saved })
	loop.Wake(n.assigned)
}

// control tells the hub of the node and takes its assignments, until the stream or ctx ends.
func (n *Node) control(ctx context.Context, conn *tls.Conn, l *link.Link) {
	stream, err := l.Open(ctx, link.Request{Kind: link.Control})
	if err != nil {
		return
	}
	s := &session{changed: make(chan struct{}, 1)}
	n.change(func() { n.session = s })
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stream.Close()
	defer cancel()
	tasks.Go(func() {
		defer cancel()
		n.takeAssignments(stream, s)
	})
	for last := (update{}); ; {
		select {
		case <-s.changed:
		case <-ctx.Done():
			return
		}
		n.mu.Lock()
		next := update{Report: n.report(), Proof: n.token.Load().Prove(conn, trust.AsNode), Applied: s.applied, Unbound: n.unbound}
		n.mu.Unlock()
		if !reflect.DeepEqual(next, last) && link.Write(stream, next) != nil {
			return
		}
		last = next
	}
}

func (n *Node) takeAssignments(stream *link.Stream, s *session) {
	for {
		a, err := link.Read[assignment](stream, link.LargeMessage)
		if err != nil {
			return
		}
		if a.Certificate != nil {
			if err := n.identity.renew(a.Certificate, nil); err != nil {
				n.log.Warn("cannot keep the node's new certificate", "error", err)
			} else {
				n.log.Info("renewed the node's certificate", "expires", n.identity.credentials().Expires)
			}
		}
		n.change(func() {
			if n.session != s {
				return
			}
			for _, problem := range a.Problems {
				if !slices.Contains(n.problems, problem) {
					n.log.Warn("the hub reports a problem", "reason", problem)
				}
			}
			s.sequence, n.problems = a.Sequence, a.Problems
			n.assign(a.Table)
		})
	}
}
