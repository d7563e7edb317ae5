package feedback

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/loop"
)

const (
	workersPerLane = 4
	requestTimeout = 10 * time.Second
	// The wait before another attempt at one Ingress doubles from the first to the last of these.
	firstRetry = 200 * time.Millisecond
	lastRetry  = 30 * time.Second
	// restAfterFailure keeps thousands of Ingresses that all fail to a few requests a second.
	restAfterFailure = time.Second
)

// lane holds the names of Ingresses, each once, and has a request rate of its own.
type lane struct {
	workqueue.TypedRateLimitingInterface[string]

	limiter *rate.Limiter
}

func newLane(perSecond rate.Limit, burst int) *lane {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)
	return &lane{workqueue.NewTypedRateLimitingQueue(backoff), rate.NewLimiter(perSecond, burst)}
}

// send leaves the pace and the retries to the lane.
func (l *lane) send(ctx context.Context, request *rest.Request) error {
	if err := l.limiter.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request.Throttle(nil).MaxRetries(0).Do(ctx).Error()
}

// queue drives one kind of write. What has just changed takes the prompt lane,
// and so never waits behind the bulk: passes over all Ingresses, and retries.
type queue struct {
	prompt, bulk *lane
	// write does nothing for an Ingress that needs nothing.
	write func(ctx context.Context, name string, via *lane) error
	// right is what the write needs of a role.
	right string
	// report is told why writes fail, and "" when they no longer do.
	report func(message string)

	mu sync.Mutex
	// failing is the one Ingress whose failure stands for all.
	failing string
}

func (q *queue) run(ctx context.Context) {
	var group sync.WaitGroup
	for range workersPerLane {
		group.Go(func() { q.work(ctx, q.prompt) })
		group.Go(func() { q.work(ctx, q.bulk) })
	}
	<-ctx.Done()
	q.prompt.ShutDown()
	q.bulk.ShutDown()
	group.Wait()
}

func (q *queue) work(ctx context.Context, l *lane) {
	for {
		name, shutDown := l.Get()
		if shutDown {
			return
		}
		err := q.write(ctx, name, l)
		if l.Done(name); ctx.Err() != nil {
			return
		}
		if q.record(name, err); err == nil {
			q.bulk.Forget(name)
			continue
		}
		if q.bulk.AddRateLimited(name); l == q.bulk {
			loop.Sleep(ctx, restAfterFailure)
		}
	}
}

func (q *queue) record(name string, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case err == nil && name == q.failing:
		q.failing = ""
		q.report("")
	case err != nil && (name == q.failing || q.failing == ""):
		q.failing = name
		q.report(fmt.Sprintf("cannot be written for Ingress %s, and perhaps for others (%v): %s", name, err, q.remedy(err)))
	}
}

func (q *queue) remedy(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "let Sluice's account " + q.right
	case apierrors.IsUnauthorized(err):
		return "renew Sluice's token or certificate"
	default:
		return "check the API server and its admission rules; Sluice keeps trying"
	}
}
