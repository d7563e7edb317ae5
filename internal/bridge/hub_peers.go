package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/bridge/internal/link"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/tcpservice"
)

const (
	// askTimeout is what a replica that has died in silence adds to a survey.
	askTimeout  = time.Second
	surveyPause = 100 * time.Millisecond
	listEvery   = time.Second
	maxAsking   = 128
	// peerIdle is how long a link to another replica outlasts its last use.
	peerIdle = 5 * time.Minute
)

// peers asks the hub's other replicas which nodes they hold. It does so only when
// there is a need, so replicas that carry no connection have no links with each other.
type peers struct {
	hub   *Hub
	links links // by address
	due   chan struct{}
	tasks sync.WaitGroup
	// addresses is kept while the store is down. It and listed belong to run.
	addresses []string
	listed    time.Time

	mu      sync.Mutex
	answers map[string]census // by address
	// next is closed when the survey that has not begun yet is over.
	next chan struct{}
}

func newPeers(h *Hub) *peers {
	return &peers{hub: h, due: make(chan struct{}, 1), answers: map[string]census{}, next: make(chan struct{})}
}

// hurry asks for a survey, and does not wait.
func (p *peers) hurry() { loop.Wake(p.due) }

// survey returns what each replica that answers holds now, this one included.
func (p *peers) survey(ctx context.Context) []census {
	p.mu.Lock()
	over := p.next
	p.mu.Unlock()
	p.hurry()
	select {
	case <-over:
	case <-ctx.Done():
	}
	own := p.hub.census()
	p.mu.Lock()
	defer p.mu.Unlock()
	return append(slices.Collect(maps.Values(p.answers)), own)
}

// linkToward returns the link to the replica that was last seen to hold a node, or nil.
func (p *peers) linkToward(id string) (toward *link.Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var newest time.Time
	for address, c := range p.answers {
		if since := c.Nodes[id].Since; since.After(newest) {
			if l := p.links.to(address); l != nil {
				toward, newest = l, since
			}
		}
	}
	return toward
}

func (p *peers) run(ctx context.Context) {
	defer p.tasks.Wait()
	defer func() { close(p.next) }()
	for {
		select {
		case <-p.due:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		over := p.next
		p.next = make(chan struct{})
		p.mu.Unlock()
		p.askAll(ctx)
		close(over)
		loop.Sleep(ctx, surveyPause)
	}
}

// askAll begins with the replicas that it knows, so that a slow store delays none of their answers.
func (p *peers) askAll(ctx context.Context) {
	var asking errgroup.Group
	asking.SetLimit(maxAsking)
	asked := map[string]bool{}
	ask := func() {
		for _, address := range p.addresses {
			if !asked[address] {
				asked[address] = true
				asking.Go(func() error { return p.ask(ctx, address) })
			}
		}
	}
	ask()
	p.list(ctx)
	ask()
	_ = asking.Wait() // a replica that does not answer holds nothing that can be reached
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.answers, func(address string, _ census) bool { return !asked[address] })
}

func (p *peers) list(ctx context.Context) {
	if time.Since(p.listed) < listEvery || p.hub.options.Store.Health().Err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	replicas, err := p.hub.options.Replicas(ctx)
	if p.listed = time.Now(); err != nil {
		return
	}
	// One that still answers stays, as heartbeats lapse while the store is down.
	p.mu.Lock()
	p.addresses = slices.Collect(maps.Keys(p.answers))
	p.mu.Unlock()
	for _, r := range replicas {
		if r.HubAddress != "" && r.HubAddress != p.hub.peerAddress {
			p.addresses = append(p.addresses, r.HubAddress)
		}
	}
}

func (p *peers) ask(lifetime context.Context, address string) error {
	ctx, cancel := context.WithTimeout(lifetime, askTimeout)
	defer cancel()
	var answer census
	var stream *link.Stream
	l, err := p.linkTo(ctx, lifetime, address)
	if err == nil {
		stream, err = l.Open(ctx, link.Request{Kind: link.Census})
	}
	if err == nil {
		deadline, _ := ctx.Deadline()
		_ = stream.SetDeadline(deadline) // it never fails
		answer, err = link.Read[census](stream, link.LargeMessage)
		p.tasks.Go(stream.Abort)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers[address] = answer; err != nil {
		delete(p.answers, address)
	}
	return err
}

func (p *peers) linkTo(ctx, lifetime context.Context, address string) (*link.Link, error) {
	if l := p.links.to(address); l != nil {
		return l, nil
	}
	credentials, err := p.hub.credentials()
	if err != nil {
		return nil, err
	}
	conn, err := link.Dial(ctx, []string{address}, credentials.Client(tcpservice.DefaultRouter), link.Greeted)
	if err != nil {
		p.hub.log.Debug("cannot reach another replica of the hub", "address", address, "error", err)
		return nil, err
	}
	l := link.New(conn, true, &p.hub.budget)
	remove := p.links.add(address, l)
	p.tasks.Go(func() { l.Retire(lifetime, peerIdle) })
	p.tasks.Go(func() {
		defer remove()
		p.hub.serveLink(lifetime, l, func(stream *link.Stream, request link.Request) { stream.Refuse(unknownKind(request)) })
	})
	return l, nil
}
