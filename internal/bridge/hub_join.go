package bridge

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

const (
	maxNodes = 10_000
	// ownLifetime is that of a replica's certificate, which it never stores.
	ownLifetime = 7 * 24 * time.Hour
)

// ensureAuthority stores one, unless another replica has.
func (h *Hub) ensureAuthority(ctx context.Context) error {
	key := catalog.Authorities().Key(tcpservice.DefaultRouter)
	current := h.options.Store.Get(key)
	if current.Version != 0 {
		return h.options.Rules.catalog().Unreadable[key]
	}
	authority, err := trust.NewAuthority()
	if err != nil {
		return err
	}
	write, err := catalog.Authorities().Put(current, authority)
	if err == nil {
		_, err = h.options.Store.Commit(ctx, write)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// credentials returns this replica's, which it makes itself: whoever can read the store is the hub.
func (h *Hub) credentials() (*trust.Credentials, error) {
	authority := h.live.Load().Authority
	if authority.Certificate == nil {
		return nil, errors.New("this replica has not read the hub's authority from the store yet")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.issuer == authority.Fingerprint() && time.Until(h.own.Expires) > ownLifetime/2 {
		return h.own, nil
	}
	identity := trust.NewIdentity()
	var err error
	if identity.Certificate, err = authority.Issue(tcpservice.DefaultRouter, h.options.Store.ID, identity.PublicKey(), ownLifetime); err != nil {
		return nil, err
	}
	own, err := trust.NewCredentials(identity, authority.Certificate)
	if err == nil {
		h.own, h.issuer = own, authority.Fingerprint()
	}
	return own, err
}

// join answers a node that asks for a certificate, and returns why it got none.
func (h *Hub) join(ctx context.Context, conn *tls.Conn) error {
	request, err := link.Read[joinRequest](conn, link.SmallMessage)
	if err != nil {
		return err
	}
	var reply joinReply
	if token := h.token.Load(); token.Verify(conn, trust.AsNode, request.Proof) {
		reply, err = h.enrol(ctx, request)
		reply.Proof = token.Prove(conn, trust.AsHub)
	} else {
		err = errors.New("the join token is wrong: give the node the join_token of the hub")
	}
	reply.Refusal = link.AsRefusal(err)
	if sendErr := link.Write(conn, reply); err == nil {
		h.log.Info("a node has joined", "node", request.Name, "address", conn.RemoteAddr().String())
		return sendErr
	}
	return fmt.Errorf("the node %.80q cannot join: %w", request.Name, err)
}

func (h *Hub) enrol(ctx context.Context, request joinRequest) (reply joinReply, _ error) {
	if err := tcpservice.CheckNodeName(request.Name); err != nil {
		return reply, err
	} else if len(request.Key) != ed25519.PublicKeySize {
		return reply, errors.New("its key cannot be read")
	}
	if err := h.options.Store.Refresh(ctx); err != nil {
		return reply, link.Later("%v", err)
	}
	record, err := h.editNode(ctx, request.Name, func(r *catalog.NodeRecord) error {
		switch {
		case request.ID != "" && request.ID != r.ID:
			return removed(request.Name)
		case len(r.Key) > 0 && !bytes.Equal(r.Key, request.Key):
			return fmt.Errorf(`the name belongs to another node: choose another, or if that one is gone, run "sluice delete node %s"`, request.Name)
		case r.ID == "" && len(h.live.Load().Nodes) >= maxNodes:
			return fmt.Errorf("a hub has at most %d nodes", maxNodes)
		case r.ID == "":
			r.ID = uuid.NewString()
		}
		if len(r.Key) == 0 {
			r.Key, r.Joined = request.Key, time.Now().UTC().Truncate(time.Second)
		}
		return nil
	})
	if err != nil {
		return reply, err
	}
	authority := h.live.Load().Authority
	reply.Authority = authority.Certificate
	reply.Certificate, err = authority.Issue(record.ID, request.Name, record.Key, h.settings.Load().CertificateLifetime)
	return reply, err
}

func removed(name string) error {
	return fmt.Errorf("the node %s has been removed from this hub: to let it join anew, delete its identity file", name)
}

// editNode stores a change to a node's record, which is empty if there is none. A failure of the store is temporary.
func (h *Hub) editNode(ctx context.Context, name string, edit func(*catalog.NodeRecord) error) (record catalog.NodeRecord, err error) {
	const attempts = 5
	for range attempts {
		current := h.options.Store.Get(catalog.Nodes().Key(name))
		if record = (catalog.NodeRecord{}); current.Version != 0 {
			if record, err = catalog.Nodes().Decode(current); err != nil {
				return record, err
			}
		}
		if err = edit(&record); err != nil {
			return record, err
		}
		var write store.Write
		if write, err = catalog.Nodes().Put(current, record); err != nil || bytes.Equal(write.Data, current.Data) {
			return record, err
		}
		if _, err = h.options.Store.Commit(ctx, write); err == nil {
			return record, nil
		} else if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return record, link.Later("%v", err)
}

// checkMember refuses a certificate whose node is not in the store.
func (h *Hub) checkMember(ctx context.Context, peer trust.Peer) error {
	if h.live.Load().Nodes[peer.ID] != nil {
		return nil
	}
	// It may have joined a moment ago, at another replica.
	if err := h.options.Store.Refresh(ctx); err != nil {
		return link.Later("the hub cannot look the node %s up: %v", peer.Name, err)
	}
	c := h.options.Rules.catalog()
	if err := c.Unreadable[catalog.Nodes().Key(peer.Name)]; err != nil {
		return err
	} else if c.Nodes[peer.ID] == nil {
		return removed(peer.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for h.live.Load().Nodes[peer.ID] == nil {
		if !loop.Sleep(ctx, 5*time.Millisecond) {
			return link.Later("the hub is still taking the node %s in", peer.Name)
		}
	}
	return nil
}
