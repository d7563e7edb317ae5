package bridge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/tcpservice"
)

// savedIdentity is the format of a node's identity file.
type savedIdentity struct {
	trust.Identity

	Name      string `json:"name"`
	Authority []byte `json:"authority,omitempty"`
}

// identityFile holds a node's key, and once it has joined, its certificate.
type identityFile struct {
	path string
	// saved never changes: it has the name and the key.
	saved   savedIdentity
	current atomic.Pointer[membership]
}

type membership struct {
	*trust.Credentials

	authority []byte
}

// openIdentity stores a new key before it is used, so that a join whose answer is lost can be repeated.
func openIdentity(path, name string) (*identityFile, error) {
	f := &identityFile{path: path}
	var err error
	if f.saved, _, err = localcopy.Read[savedIdentity](path); errors.Is(err, fs.ErrNotExist) {
		f.saved = savedIdentity{Identity: trust.NewIdentity(), Name: name}
		if err := localcopy.Write(path, f.saved); err != nil {
			return nil, fmt.Errorf("cannot keep the node's key: %w: set identity_file to a place that is writable and lasts", err)
		}
		return f, nil
	}
	if err == nil {
		err = f.saved.Check()
	}
	if err == nil && f.saved.Name != name {
		return nil, fmt.Errorf("%s is the identity of the node %q, not of %q: set identity_file to another place", path, f.saved.Name, name)
	}
	if err == nil && f.saved.Certificate != nil {
		err = f.adopt(f.saved.Certificate, f.saved.Authority)
	}
	if err != nil {
		return nil, fmt.Errorf(`cannot read the node's identity %s: %w: restore it, or delete it and run "sluice delete node %s" at the hub`, path, err, name)
	}
	return f, nil
}

// credentials returns nil until the node has joined.
func (f *identityFile) credentials() *trust.Credentials {
	if m := f.current.Load(); m != nil {
		return m.Credentials
	}
	return nil
}

func (f *identityFile) adopt(certificate, authority []byte) error {
	credentials, err := trust.NewCredentials(trust.Identity{Seed: f.saved.Seed, Certificate: certificate}, authority)
	if err == nil {
		f.current.Store(&membership{credentials, authority})
	}
	return err
}

// renew takes a certificate into use, and stores it. The first authority stays for good.
func (f *identityFile) renew(certificate, authority []byte) error {
	if m := f.current.Load(); m != nil {
		authority = m.authority
	}
	if err := f.adopt(certificate, authority); err != nil {
		return err
	}
	saved := f.saved
	saved.Certificate, saved.Authority = certificate, authority
	return localcopy.Write(f.path, saved)
}

// join gets a certificate with the join token.
func (n *Node) join(ctx context.Context) error {
	token, former := n.token.Load(), n.identity.credentials()
	request := joinRequest{Name: n.first.Name, Key: n.identity.saved.PublicKey()}
	if former != nil {
		request.ID = former.ID
	}
	var reply joinReply
	conn, err := link.Dial(ctx, n.settings.Load().HubAddresses(), former.JoinClient(tcpservice.DefaultRouter), func(conn *tls.Conn) (err error) {
		request.Proof = token.Prove(conn, trust.AsNode)
		if err = link.Write(conn, request); err == nil {
			reply, err = link.Read[joinReply](conn, link.SmallMessage)
		}
		switch {
		case err != nil:
			return err
		case reply.Refusal != nil:
			return reply.Refusal
		case !token.Verify(conn, trust.AsHub, reply.Proof):
			return &link.Refusal{Reason: "what answers at the hub's address does not know the join token"}
		}
		return nil
	})
	if err != nil {
		return err
	}
	conn.Close()
	if err := n.identity.renew(reply.Certificate, reply.Authority); err != nil {
		return err
	}
	n.log.Info("joined the hub", "node", n.first.Name, "id", n.identity.credentials().ID, "identity_file", n.identity.path)
	return nil
}
