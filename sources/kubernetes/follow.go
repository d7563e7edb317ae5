package kubernetes

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// holdAtMost bounds how long changes wait for the objects that they name.
const holdAtMost = 2 * time.Second

// follower turns the cluster's changes into those of routes.
type follower struct {
	*Source

	amend      func(route.Change)
	translator *translate.Translator
	named      *named
	// held is nil unless changes wait.
	held *held
	// reservations is nil unless hosts are reserved.
	reservations *reservations
	// saved is the local copy, until the live objects have replaced it.
	saved []kubeclient.Object
	// markSynced is called whenever live objects are served.
	markSynced func()

	published, live bool
	failures        []string
	saver           saver
}

// held is a result that would close routes only because an object that they name has not been read yet.
type held struct {
	translate.Result

	overdue <-chan time.Time // nil once it has fired
	logged  string
}

func (f *follower) run(ctx context.Context) {
	var storeChanged <-chan struct{}
	if f.reservations != nil {
		var stop func()
		storeChanged, stop = f.options.Store.Subscribe()
		defer stop()
		// Without the records, a host could go to a namespace that took it later.
		for !f.reservations.read(f.translator) {
			select {
			case <-storeChanged:
			case <-ctx.Done():
				return
			}
		}
	}
	for _, object := range f.saved {
		f.translator.Apply(kubeclient.Update{Object: object})
	}
	defer f.saveCopy()
	pace(ctx, func() { f.step(ctx) }, func() {
		var overdue, save <-chan time.Time
		if f.held != nil {
			overdue = f.held.overdue
		} else {
			save = f.saver.due
		}
		select {
		case <-f.objects.Changed():
		case <-f.named.watches.Changed():
		case <-overdue:
			f.held.overdue = nil
		case <-f.reporter.Changed():
		case <-storeChanged:
			f.reservations.read(f.translator)
		case <-save:
			f.saveCopy()
		case <-ctx.Done():
		}
	})
}

// pace works, and again after each wait. A rest as long as the work gathers a burst into few
// steps and leaves half of a core to requests, while a lone change finds the loop waiting.
func pace(ctx context.Context, work, wait func()) {
	for ; ctx.Err() == nil; wait() {
		started := time.Now()
		work()
		loop.Sleep(ctx, time.Since(started))
	}
}

func (f *follower) step(ctx context.Context) {
	pending := f.objects.Pending()
	failures := orUnlisted(f.objects.Failures(), pending)
	if len(pending) == 0 {
		// What is saved must be of one moment, which it is not while a watch is down.
		wasLive := f.live
		if changed := f.takeUpdates(); len(failures) == 0 && (changed || !wasLive || len(f.failures) > 0) {
			f.saver.schedule()
		}
		f.contact.Set(len(failures) == 0)
	}
	if result, ok := f.release(f.named.flush(ctx)); ok {
		f.publish(result, failures)
	}
}

// release returns a result together with those held before it, unless it is held too.
// The first state waits longer, as there is nothing to hold up and a replica would be ready too soon.
func (f *follower) release(result translate.Result) (_ translate.Result, ok bool) {
	awaits := f.live && len(f.named.awaited) > 0
	switch {
	case f.held != nil:
		merge(&f.held.Result, result)
	case awaits:
		f.held = &held{Result: result, overdue: time.After(holdAtMost)}
	default:
		return result, true
	}
	if awaits && f.held.overdue != nil {
		return translate.Result{}, false
	}
	if reason := f.named.reasonToWait(); reason != "" && !f.published {
		if reason != f.held.logged {
			f.logWait(reason)
		}
		f.held.logged = reason
		return translate.Result{}, false
	}
	result, f.held = f.held.Result, nil
	clear(f.named.awaited)
	return result, true
}

func (f *follower) publish(result translate.Result, failures []string) {
	maps.Copy(result.Problems, f.reporter.Problems())
	f.named.report(result.Problems, failures)
	if !slices.Equal(failures, f.failures) {
		f.failures = failures
		origin := "API server " + f.connection.Server
		result.Problems[origin] = nil
		for _, failure := range failures {
			result.Problems[origin] = append(result.Problems[origin], route.Problem{Origin: origin, Message: "the last known routes stay in use, because the API server " + failure})
		}
		f.saveCopy() // now is when a restart would need it
	}
	if result.Degraded = len(failures) > 0; !f.published || result.Peers != nil || len(result.Hosts)+len(result.Backends)+len(result.Problems) > 0 {
		f.amend(result.Change)
		f.published = true
	}
	f.reporter.Note(result.Verdicts) // only now, so that an address never comes before its route
	if f.reservations != nil {
		f.reservations.want(result.Owners)
	}
	if f.live {
		f.markSynced()
	}
}

func (f *follower) takeUpdates() (changed bool) {
	for _, object := range f.saved {
		f.translator.Apply(kubeclient.Update{Object: object, Gone: true})
	}
	updates := f.objects.Take()
	for _, update := range updates {
		f.translator.Apply(update)
	}
	f.saved, f.live = nil, true
	return f.named.takeUpdates() || len(updates) > 0
}

// lead does the work of the replica that holds the lease, until ctx ends.
func (f *follower) lead(ctx context.Context) {
	var group sync.WaitGroup
	if f.reservations != nil {
		group.Go(func() { f.reservations.write(ctx) })
	}
	f.reporter.Run(ctx)
	group.Wait()
}
