package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/internal/loop"
)

// The wait between two attempts doubles from the first to the last of these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 3 * time.Second
)

// A list costs the server more, so the wait before another doubles between these, until one has lasted.
const (
	firstRelist = 800 * time.Millisecond
	lastRelist  = 30 * time.Second
	lasting     = 2 * time.Minute
)

var errNoAnswer = errors.New("the connection timed out or was closed")

// feed lists and watches one resource for a reflector, and knows why it cannot.
//
// It waits out an outage itself. A reflector would keep that to itself, back off
// for up to a minute, and in part of that time not even stop when told to.
type feed struct {
	Query

	strip  func(runtime.Object)
	notify func()
	// pace is nil for a feed that has only its client's rate.
	pace *pace

	mu sync.Mutex
	// failure explains err.
	failure string
	err     error
}

// fill keeps a store current until ctx ends.
func (f *feed) fill(ctx context.Context, store cache.ReflectorStore) {
	source := &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	reflector := cache.NewReflectorWithOptions(source, f.Kind, store, cache.ReflectorOptions{Name: f.String()})
	for delay := firstRelist; ; delay = min(2*delay, lastRelist) {
		started := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		// An expired resource version is the server's ordinary way to ask for a new list.
		if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !f.isNotInstalled(err) {
			f.setFailure(err)
		}
		if time.Since(started) > lasting {
			delay = firstRelist
		}
		if !loop.Sleep(ctx, wait.Jitter(delay, 1)) {
			return
		}
	}
}

func (f *feed) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector, options.FieldSelector = f.Labels, f.Fields
	if f.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, f.Name).String()
	}
	request := f.Client.Get().Namespace(f.Namespace).Resource(f.Resource).VersionedParams(&options, metav1.ParameterCodec).MaxRetries(0)
	if f.pace != nil {
		request.Throttle(nil)
	}
	if _, ok := f.Kind.(message); !ok {
		request.SetHeader("Accept", runtime.ContentTypeJSON)
	}
	return request
}

func (f *feed) isNotInstalled(err error) bool { return f.Optional && apierrors.IsNotFound(err) }

func (f *feed) list(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
	err = f.persist(ctx, func() (err error) {
		list, err = f.listOnce(ctx, options)
		return err
	})
	return list, err
}

func (f *feed) listOnce(ctx context.Context, options metav1.ListOptions) (*internalversion.List, error) {
	body, err := f.request(options).Stream(ctx)
	if f.isNotInstalled(err) {
		return &internalversion.List{}, nil
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	return readList(body, f.Kind, f.strip)
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (events watch.Interface, err error) {
	options.Watch = true
	err = f.persist(ctx, func() (err error) {
		events, err = f.request(options).Watch(ctx)
		// client-go passes a request that got no answer off as a watch without events.
		if _, open := events.(*watch.StreamWatcher); err == nil && !open {
			return errNoAnswer
		}
		return err
	})
	if err != nil && events != nil { // the context ended just as the watch began
		events.Stop()
		return nil, err
	}
	return events, err
}

// persist repeats a request until it is answered, unless the reflector must change it first.
func (f *feed) persist(ctx context.Context, send func() error) error {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		if err := f.pace.wait(ctx, f.lastFailure() != ""); err != nil {
			return err
		}
		err := send()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			f.setFailure(nil)
			return nil
		case isAnswer(err) && !isTemporaryRefusal(err):
			return err
		}
		f.setFailure(err)
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		if !loop.Sleep(ctx, wait.Jitter(max(delay, time.Duration(retryAfter)*time.Second), 0.5)) {
			return ctx.Err()
		}
	}
}

func isAnswer(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

// isTemporaryRefusal includes 401 and 403: tokens are renewed, and roles are granted late.
func isTemporaryRefusal(err error) bool {
	return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}

// explain gives one outage the same words in every feed and at every attempt.
func (f *feed) explain(err error) string {
	switch {
	case apierrors.IsUnauthorized(err):
		return "does not accept Sluice's credentials: renew the token or the certificate"
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("refuses to show %s (%v): let Sluice's account list and watch them", f, err)
	case isAnswer(err):
		return fmt.Sprintf("fails to show %s (%v): check the API server's health", f, err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Sprintf("cannot be reached (%v): check that it runs, and that the network lets Sluice through", err)
}

func (f *feed) String() string {
	switch {
	case f.Name != "":
		return f.Resource + " named " + f.Name + " in namespace " + f.Namespace
	case f.Namespace == metav1.NamespaceAll:
		return f.Resource
	}
	return f.Resource + " in namespace " + f.Namespace
}

func (f *feed) setFailure(err error) {
	var failure string
	if err != nil {
		failure = f.explain(err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != failure {
		f.failure, f.err = failure, err
		f.notify()
	}
}

func (f *feed) lastFailure() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}
