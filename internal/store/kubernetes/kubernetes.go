// Package kubernetes keeps the store in the Secrets and Leases of one namespace.
//
// The API server changes one object at a time, so a commit takes effect by a
// compare-and-swap of one Secret, the head. The head holds the records of recent
// small commits, and names segments: immutable Secrets that hold all others. Of
// a key's records, that with the highest version counts. A segment that the head
// does not name is invisible, so a writer can die at any point.
//
// In the background, writers merge records into fewer segments, and sweep away
// what has expired or was left behind.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

const (
	// At client-go's default of 5 requests a second, commits would queue up in the client.
	qps = 500
	// A compare-and-swap that was lost is repeated after a random pause of up to maxPause.
	maxAttempts = 200
	maxPause    = 50 * time.Millisecond
)

// errStale means that another writer came between a read and what was based on it.
var errStale = errors.New("other writers keep changing the store")

// Store implements [store.Store].
type Store struct {
	connection      *kubeclient.Connection
	secrets, leases resource

	// committing is held, as a lock that can time out, so that a process does not race itself for the head.
	committing chan struct{}
	segments   segmentCache
	sightings  sightings

	wrote   chan struct{}
	crowded chan struct{}
	stop    context.CancelFunc
	tidying sync.WaitGroup
}

// Open returns the store in a namespace of the cluster that [kubeclient.Connect] finds. It sends no request yet.
func Open(namespace, kubeconfig string) (store.Store, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		// It is not quoted, as it may be the rest of a URL with a password.
		return nil, errors.New(`the store's URL must name a namespace and nothing else, as in "kubernetes://sluice"`)
	}
	connection, err := kubeclient.Connect(kubeconfig, qps)
	if err != nil {
		return nil, err
	}
	core, coreErr := connection.Group(corev1.SchemeGroupVersion, corev1.AddToScheme)
	coordination, coordinationErr := connection.Group(coordinationv1.SchemeGroupVersion, coordinationv1.AddToScheme)
	if err := cmp.Or(coreErr, coordinationErr); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := newStore(core, coordination, namespace)
	s.connection, s.stop = connection, stop
	s.tidying.Go(func() { s.tidy(ctx) })
	return s, nil
}

func newStore(core, coordination *rest.RESTClient, namespace string) *Store {
	return &Store{
		secrets:    resource{core, namespace, "secrets"},
		leases:     resource{coordination, namespace, "leases"},
		committing: make(chan struct{}, 1),
		wrote:      make(chan struct{}, 1),
		crowded:    make(chan struct{}, 1),
	}
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.stop()
	s.tidying.Wait()
	s.connection.Close()
	return nil
}

// retry repeats attempt while it fails with [errStale].
func retry(ctx context.Context, attempt func() error) error {
	for n := 1; ; n++ {
		if err := attempt(); !errors.Is(err, errStale) || n == maxAttempts {
			return err
		}
		if !loop.Sleep(ctx, rand.N(min(time.Duration(n)*2*time.Millisecond, maxPause))) {
			return fmt.Errorf("%w: %w", errStale, ctx.Err())
		}
	}
}
