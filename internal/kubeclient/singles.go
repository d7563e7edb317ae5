package kubeclient

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/loop"
)

// The requests a second that all watches of one [Singles] may send together. client-go limits no watch.
const (
	firstAttemptRate = 500
	retryRate        = 50
	attemptBurst     = 50
)

// Singles follows objects by name, each with a watch of its own, so that no other object of their
// kind reaches the process. Only one goroutine may use it. Keys are the caller's names for them.
type Singles[K comparable] struct {
	strip   func(runtime.Object)
	pace    pace
	changed chan struct{}
	group   sync.WaitGroup
	watches map[K]*single

	mu      sync.Mutex
	touched map[K]bool
}

// Reading is what is known of a single object.
type Reading struct {
	// Read says that the server has shown the object, or that there is none. Object is nil then.
	Read   bool
	Object Object
	// Failure says why that may be out of date, as in [Mirror.Failures], and Forbidden that it is for lack of rights.
	Failure   string
	Forbidden bool
}

// NewSingles follows no object yet. Strip removes in place what the caller never reads.
func NewSingles[K comparable](strip func(runtime.Object)) *Singles[K] {
	return &Singles[K]{
		strip: strip, changed: make(chan struct{}, 1), watches: map[K]*single{}, touched: map[K]bool{},
		pace: pace{
			first: flowcontrol.NewTokenBucketRateLimiter(firstAttemptRate, attemptBurst),
			again: flowcontrol.NewTokenBucketRateLimiter(retryRate, attemptBurst),
		},
	}
}

// Start follows the object that a query names, until ctx ends or it is stopped.
func (s *Singles[K]) Start(ctx context.Context, key K, query Query) {
	s.Stop(key)
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Background())) // as in [Mirror.Run]
	one := &single{cancel: cancel, feed: feed{Query: query, strip: s.strip, pace: &s.pace, notify: func() { s.touch(key) }}}
	s.watches[key] = one
	s.group.Go(func() { one.feed.fill(ctx, one) })
}

// Stop does nothing if the key is not followed.
func (s *Singles[K]) Stop(key K) {
	if one := s.watches[key]; one != nil {
		one.cancel()
		delete(s.watches, key)
	}
}

// Wait returns once every watch has ended.
func (s *Singles[K]) Wait() { s.group.Wait() }

// Changed receives a value when [Singles.Take] may have something to return.
func (s *Singles[K]) Changed() <-chan struct{} { return s.changed }

func (s *Singles[K]) touch(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched[key] = true
	loop.Wake(s.changed)
}

// Take returns the readings that may have changed since the last call.
func (s *Singles[K]) Take() map[K]Reading {
	s.mu.Lock()
	touched := s.touched
	s.touched = map[K]bool{}
	s.mu.Unlock()

	readings := make(map[K]Reading, len(touched))
	for key := range touched {
		if one := s.watches[key]; one != nil {
			readings[key] = one.reading()
		}
	}
	return readings
}

// single is the store of one object's reflector.
type single struct {
	feed   feed
	cancel context.CancelFunc

	// The feed's lock guards these.
	read   bool
	object Object
}

func (s *single) reading() Reading {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	return Reading{Read: s.read, Object: s.object, Failure: s.feed.failure, Forbidden: apierrors.IsForbidden(s.feed.err)}
}

func (s *single) Add(item any) error    { return s.Replace([]any{item}, "") }
func (s *single) Update(item any) error { return s.Replace([]any{item}, "") }
func (s *single) Delete(any) error      { return s.Replace(nil, "") }
func (*single) Resync() error           { return nil }

func (s *single) Replace(items []any, _ string) error {
	var object Object
	if len(items) > 0 {
		object = items[0].(Object)
		s.feed.strip(object)
	}
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.read, s.object = true, object
	s.feed.notify()
	return nil
}

// pace spaces the requests of many feeds. Retries have their own rate, so that they hold up no new feed.
type pace struct{ first, again flowcontrol.RateLimiter }

// wait returns at once for a nil pace.
func (p *pace) wait(ctx context.Context, isRetry bool) error {
	switch {
	case p == nil:
		return nil
	case isRetry:
		return p.again.Wait(ctx)
	}
	return p.first.Wait(ctx)
}
