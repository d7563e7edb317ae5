package acme

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("the store is down")

// faultyStore is a store in memory that can refuse commits, or come back empty.
type faultyStore struct {
	*memory.Store
	readOnly, replaced atomic.Bool
	lists              atomic.Int64
}

func (s *faultyStore) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if s.readOnly.Load() {
		return store.Head{}, errDown
	}
	return s.Store.Commit(ctx, seen, writes)
}

func (s *faultyStore) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	if s.replaced.Load() {
		return memory.New().Changes(ctx, since)
	}
	return s.Store.Changes(ctx, since)
}

func (s *faultyStore) ListExpiring(ctx context.Context, kind string) (map[string][]byte, error) {
	s.lists.Add(1)
	return s.Store.ListExpiring(ctx, kind)
}

// rig is a store and a scripted CA, for replicas to share.
type rig struct {
	t         *testing.T
	store     *faultyStore
	directory string

	mu       sync.Mutex
	lifetime time.Duration
	// decide, if set, may refuse or delay an order, or the sign-in, whose name is empty.
	decide func(ctx context.Context, name string) error
	names  []string
	times  []time.Time
}

// inRig runs a test on a fake clock.
func inRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &rig{t: t, store: &faultyStore{Store: memory.New()}, directory: "https://ca.invalid/dir", lifetime: 3 * time.Hour})
	})
}

// start runs a replica until stop is called or the test ends. Names that start with "nodns" do not resolve.
func (r *rig) start(names ...string) (m *Manager, stop func()) {
	log := slog.New(slog.DiscardHandler)
	mirror := replica.NewMirror(r.store, "test", "", log)
	m, err := New(config.LetsEncrypt{Directory: r.directory}, mirror, log)
	require.NoError(r.t, err)
	m.authority = r
	m.resolves = func(_ context.Context, name string) bool { return !strings.HasPrefix(name, "nodns") }
	want(m, names...)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { mirror.Run(ctx) })
	running.Go(func() { m.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return m, stop
}

// want makes names the only ones that m wants.
func want(m *Manager, names ...string) {
	changes := map[string]bool{}
	for name := range m.allWanted() {
		changes[name] = false
	}
	for _, name := range names {
		changes[name] = true
	}
	m.Want(changes)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) script(decide func(ctx context.Context, name string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decide = decide
}

// refuse fails every order for one name.
func (r *rig) refuse(refused string, err error) {
	r.script(func(_ context.Context, name string) error {
		if name == refused {
			return err
		}
		return nil
	})
}

func (r *rig) ordered() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.names)
}

// gaps returns the times between the orders, to the unit.
func (r *rig) gaps(unit time.Duration) (gaps []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := 1; i < len(r.times); i++ {
		gaps = append(gaps, int(r.times[i].Sub(r.times[i-1]).Round(unit)/unit))
	}
	return gaps
}

func (r *rig) ask(ctx context.Context, name string) error {
	r.mu.Lock()
	decide := r.decide
	if name != "" {
		r.names, r.times = append(r.names, name), append(r.times, time.Now())
	}
	r.mu.Unlock()
	if decide == nil {
		return nil
	}
	return decide(ctx, name)
}

func (r *rig) signIn(ctx context.Context, _ crypto.Signer) error { return r.ask(ctx, "") }
func (*rig) hangUp()                                             {}

func (r *rig) order(ctx context.Context, name string) (string, error) {
	if err := r.ask(ctx, name); err != nil {
		return "", err
	}
	return issue(name, r.lifetime)
}

func issue(name string, lifetime time.Duration) (string, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotBefore: time.Now(), NotAfter: time.Now().Add(lifetime)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", err
	}
	text, err := encodePEM(key, [][]byte{der})
	return string(text), err
}

// put writes a document behind the replicas' backs.
func (r *rig) put(key store.Key, data string) {
	current, _ := r.store.Get(r.t.Context(), key)
	_, err := r.store.Store.Commit(r.t.Context(), store.Head{}, []store.Write{{Key: key, Version: current.Version, Data: []byte(data)}})
	require.NoError(r.t, err)
}

func (r *rig) putRecord(key store.Key, body record) {
	write, err := records().Put(store.Document{Key: key}, body)
	require.NoError(r.t, err)
	r.put(key, string(write.Data))
}

func (r *rig) stored(key store.Key) string {
	d, _ := r.store.Get(r.t.Context(), key)
	return string(d.Data)
}
