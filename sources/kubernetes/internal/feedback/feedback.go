// Package feedback tells the cluster what became of its Ingresses: it writes their
// addresses into their status, and their problems into Events.
//
// Every replica collects the verdicts, and only the lease's holder writes. Both kinds of
// write follow from the latest verdict alone, so a new holder needs nothing from the last.
package feedback

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// Reporter writes about the Ingresses of one class.
type Reporter struct {
	settings config.Kubernetes
	api      kubeclient.Groups
	log      *slog.Logger
	changed  chan struct{}

	// mu also guards the state of the writers. No request is sent under it.
	mu sync.Mutex
	// verdicts has those that may call for a write, by "NAMESPACE/NAME".
	verdicts map[string]translate.Verdict
	// status and events are nil unless they run.
	status *statusWriter
	events *eventWriter
	// problems has a message by origin, and untold the origins for the next [Reporter.Problems].
	problems map[string]string
	untold   map[string]bool
}

// New sends no request yet. The clients must not be those of the watches, whose rate they would use up.
func New(settings config.Kubernetes, api kubeclient.Groups, log *slog.Logger) *Reporter {
	if settings.WriteStatus && !publishes(settings) {
		log.Info("Ingresses get no address in their status: set publish_service, publish_nodes or publish_address in the kubernetes block, or write_status = false")
	}
	return &Reporter{
		settings: settings, api: api, log: log, changed: make(chan struct{}, 1),
		verdicts: map[string]translate.Verdict{}, problems: map[string]string{}, untold: map[string]bool{},
	}
}

func publishes(k config.Kubernetes) bool {
	return k.PublishService != "" || k.PublishNodes != "" || len(k.PublishAddress) > 0
}

// Note takes the verdicts that have changed. It never waits for the API server.
func (r *Reporter) Note(verdicts map[string]translate.Verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, verdict := range verdicts {
		if verdict.Selected || verdict.Ingress != nil && len(verdict.Problems) > 0 {
			r.verdicts[name] = verdict
		} else {
			delete(r.verdicts, name)
		}
		if r.status != nil {
			r.status.note(name)
		}
		if r.events != nil {
			r.events.note(name, r.events.prompt)
		}
	}
}

// Run writes until ctx ends, and takes nothing back then. It may be called again afterwards.
func (r *Reporter) Run(ctx context.Context) {
	var group sync.WaitGroup
	r.mu.Lock()
	events := newEventWriter(r)
	r.events = events
	group.Go(func() { events.run(ctx) })
	if publishes(r.settings) {
		status := newStatusWriter(r)
		r.status = status
		group.Go(func() { status.run(ctx) })
		group.Go(func() { r.followAddresses(ctx, status.publish) })
	}
	r.mu.Unlock()
	group.Wait()

	r.mu.Lock()
	r.status, r.events = nil, nil
	problems := maps.Clone(r.problems)
	r.mu.Unlock()
	for origin := range problems {
		r.setProblem(origin, "") // it is the next holder's now
	}
}

// Changed receives a value when [Reporter.Problems] has something to say.
func (r *Reporter) Changed() <-chan struct{} { return r.changed }

// Problems returns the reporter's own problems, for each origin where they have changed since the last call.
func (r *Reporter) Problems() map[string][]route.Problem {
	r.mu.Lock()
	defer r.mu.Unlock()
	problems := map[string][]route.Problem{}
	for origin := range r.untold {
		if problems[origin] = nil; r.problems[origin] != "" {
			problems[origin] = []route.Problem{{Origin: origin, Message: r.problems[origin]}}
		}
	}
	clear(r.untold)
	return problems
}

// setProblem lifts the problem if message is empty.
func (r *Reporter) setProblem(origin, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.problems[origin] != message {
		r.problems[origin], r.untold[origin] = message, true
		loop.Wake(r.changed)
	}
}
