package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/bridge/internal/trust"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store/memory"
	"github.com/sluice/sluice/internal/tcpservice"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token    = "the-join-token-of-the-tests"
	patience = 15 * time.Second
)

type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) await(t *testing.T, part string) {
	t.Helper()
	require.Eventually(t, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return strings.Contains(j.text.String(), part)
	}, patience, time.Millisecond, part)
}

func run(t *testing.T, work func(context.Context)) {
	t.Helper()
	var tasks sync.WaitGroup
	tasks.Go(func() { work(t.Context()) })
	t.Cleanup(tasks.Wait)
}

type rig struct {
	*Hub

	journal   *journal
	manifests *manifest.Registry
}

func newRig(t *testing.T) rig {
	t.Helper()
	r, cfg := rig{journal: &journal{}}, &config.Config{Hub: config.NewHub()}
	// The bridge address is one that cannot be bound, as these tests use no bridge port.
	cfg.Hub.Listen, cfg.Hub.BridgeAddress, cfg.Hub.JoinToken = "127.0.0.1:0", "192.0.2.1", token
	log := slog.New(slog.NewTextHandler(r.journal, nil))
	mirror := replica.NewMirror(memory.New(), "hub", "", log)
	rules := NewRules(mirror, cfg)
	var err error
	r.Hub, err = NewHub(HubOptions{
		Config: cfg, Rules: rules, Store: mirror, Reachable: (*net.TCPAddr).String, Log: log,
		Replicas: func(context.Context) ([]report.Replica, error) { return nil, nil },
	})
	require.NoError(t, err)
	r.manifests = manifest.NewRegistry(mirror, rules.Kinds()...)
	run(t, mirror.Run)
	run(t, r.Run)
	require.Eventually(t, func() bool { return r.live.Load().Authority.Certificate != nil }, patience, time.Millisecond)
	return r
}

func newTestNode(t *testing.T, hub string, tags ...string) *Node {
	t.Helper()
	settings := &config.Node{Name: "edge", Hub: hub, Tags: tags, RouterMode: tcpservice.Edge, IdentityFile: filepath.Join(t.TempDir(), "node.json")}
	settings.JoinToken, settings.BridgeAddress, settings.MaxConnections = token, "192.0.2.1", 10
	n, err := NewNode(NodeOptions{Config: &config.Config{Node: settings}, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return n
}

func TestTheHubItselfRefusesWhatANodeWasNotGiven(t *testing.T) {
	hub := newRig(t)
	target, err := listenTCP("127.0.0.1:0")
	require.NoError(t, err)
	defer target.Close()
	_, port, _ := net.SplitHostPort(target.Addr().String())
	objects, err := manifest.Parse([]byte(`
{kind: Service, metadata: {name: given, tags: [a]}, spec: {type: external, resource: 127.0.0.1, targetPort: ` + port + `}}
---
{apiVersion: v1, kind: Service, metadata: {name: private, tags: [b]}, spec: {type: external, resource: 127.0.0.1, targetPort: ` + port + `}}`))
	require.NoError(t, err)
	_, err = hub.manifests.Apply(t.Context(), objects, manifest.Options{})
	require.NoError(t, err)
	node := newTestNode(t, hub.peerAddress, "a")
	run(t, node.Run)
	require.Eventually(t, func() bool {
		return len(node.table.Load().Services) == 1 && hub.live.Load().Services["given"].GivenTo(hub.live.Load().Node("edge"))
	}, patience, time.Millisecond)

	// The requests go round the node's own table, as those of an altered node would.
	tunnel := node.up.to(tcpservice.DefaultRouter)
	for _, request := range []link.Request{
		{Kind: link.Connect, Service: "private"}, {Kind: link.Connect, Service: "private", Relayed: true}, {Kind: link.Connect, Service: "absent"},
		{Kind: link.Census}, {Kind: link.Control},
	} {
		_, err := tunnel.Open(t.Context(), request)
		assert.Error(t, err, request)
		assert.False(t, link.IsTemporary(err), request)
	}
	hub.journal.await(t, `msg="refused a request for a service" service=private from=edge`)
	stream, err := tunnel.Open(t.Context(), link.Request{Kind: link.Connect, Service: "given"})
	require.NoError(t, err)
	stream.Abort()
}

func TestANodeIsGivenOnlyWhatItsReplicaWouldGrant(t *testing.T) {
	hub := newRig(t)
	node := newTestNode(t, hub.peerAddress, "a")
	run(t, node.Run)
	require.Eventually(t, func() bool { return hub.live.Load().Node("edge").Routes() }, patience, time.Millisecond)

	// The replica is held up at its ports, while the store moves on.
	hub.ports.mu.Lock()
	defer hub.ports.mu.Unlock()
	for _, name := range []string{"first", "second"} {
		objects, err := manifest.Parse([]byte(`{kind: Service, metadata: {name: ` + name + `, tags: [a]}, spec: {type: external, resource: db.test, targetPort: 1}}`))
		require.NoError(t, err)
		_, err = hub.manifests.Apply(t.Context(), objects, manifest.Options{})
		require.NoError(t, err)
		// A report that is refused draws a new assignment.
		settings := *node.settings.Load()
		settings.UpstreamRouters = []string{"not " + name}
		node.Reconfigure(&config.Config{Node: &settings})
		require.Eventually(t, func() bool { return strings.Contains(strings.Join(node.Warnings(), ""), "not "+name) }, patience, time.Millisecond)
	}
	for name := range node.table.Load().Services {
		assert.Contains(t, hub.live.Load().Services, name)
	}
}

// impostor takes joins with a certificate of its own, and answers each with reply.
func impostor(t *testing.T, reply func(*tls.Conn, joinRequest, trust.Identity) joinReply) (address string) {
	t.Helper()
	authority, err := trust.NewAuthority()
	require.NoError(t, err)
	identity := trust.NewIdentity()
	identity.Certificate, err = authority.Issue(tcpservice.DefaultRouter, "impostor", identity.PublicKey(), time.Hour)
	require.NoError(t, err)
	credentials, err := trust.NewCredentials(identity, authority.Certificate)
	require.NoError(t, err)
	listener, err := listenTCP("127.0.0.1:0")
	require.NoError(t, err)
	run(t, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { listener.Close() })
		accept(listener, slog.Default(), func(socket *net.TCPConn) {
			conn := tls.Server(socket, credentials.Server(true))
			defer conn.Close()
			if request, err := link.Read[joinRequest](conn, link.SmallMessage); err == nil {
				assert.NoError(t, link.Write(conn, reply(conn, request, authority)))
			}
		})
	})
	return listener.Addr().String()
}

func TestANodeJoinsOnlyAHubThatKnowsTheToken(t *testing.T) {
	for name, prove := range map[string]func(*tls.Conn, joinRequest) []byte{
		"no proof":       func(*tls.Conn, joinRequest) []byte { return nil },
		"the node's own": func(_ *tls.Conn, request joinRequest) []byte { return request.Proof },
		"another token":  func(conn *tls.Conn, _ joinRequest) []byte { return trust.NewToken("guess").Prove(conn, trust.AsHub) },
	} {
		node := newTestNode(t, impostor(t, func(conn *tls.Conn, request joinRequest, authority trust.Identity) joinReply {
			certificate, err := authority.Issue("id", request.Name, request.Key, time.Hour)
			assert.NoError(t, err)
			return joinReply{Proof: prove(conn, request), Certificate: certificate, Authority: authority.Certificate}
		}))
		assert.ErrorContains(t, node.join(t.Context()), "does not know the join token", name)
		assert.Nil(t, node.identity.credentials(), name)
	}
}

func TestAProofHoldsInItsOwnSessionOnly(t *testing.T) {
	hub := newRig(t)
	node := newTestNode(t, impostor(t, func(_ *tls.Conn, request joinRequest, _ trust.Identity) (reply joinReply) {
		conn, err := link.Dial(t.Context(), []string{hub.peerAddress}, (*trust.Credentials)(nil).JoinClient(tcpservice.DefaultRouter), func(conn *tls.Conn) (err error) {
			if err = link.Write(conn, request); err == nil {
				reply, err = link.Read[joinReply](conn, link.SmallMessage)
			}
			return err
		})
		if assert.NoError(t, err) {
			conn.Close()
		}
		assert.Empty(t, reply.Proof, "a stranger gets nothing to guess the token with")
		return reply
	}))
	assert.ErrorContains(t, node.join(t.Context()), "the join token is wrong")
	assert.Empty(t, hub.options.Rules.catalog().Nodes)
}

func TestALinkNeedsACertificateOfThisHub(t *testing.T) {
	hub, other := newRig(t), newRig(t)
	node := newTestNode(t, other.peerAddress)
	require.NoError(t, node.join(t.Context()))
	foreign := node.identity.credentials().Client(tcpservice.DefaultRouter)
	foreign.InsecureSkipVerify = true
	for _, config := range []*tls.Config{foreign, {InsecureSkipVerify: true, NextProtos: []string{trust.LinkProtocol}}, {InsecureSkipVerify: true}} {
		_, err := link.Dial(t.Context(), []string{hub.peerAddress}, config, link.Greeted)
		assert.Error(t, err)
	}
	node.Reconfigure(&config.Config{Node: &config.Node{Hub: hub.peerAddress, Router: config.Router{JoinToken: token}}})
	_, err := node.dialHub(t.Context())
	assert.ErrorContains(t, err, "this is not the hub that the node joined")
}

func TestStalledHandshakesKeepNoNodeOut(t *testing.T) {
	hub := newRig(t)
	var stalled []net.Conn
	for range maxStrangers + 1 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", hub.peerAddress)
		require.NoError(t, err)
		defer conn.Close()
		stalled = append(stalled, conn)
	}
	require.NoError(t, stalled[0].SetDeadline(time.Now().Add(link.HandshakeTimeout/2)))
	_, err := stalled[0].Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, newTestNode(t, hub.peerAddress).join(t.Context()))
}
