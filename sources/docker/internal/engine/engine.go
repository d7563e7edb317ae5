// Package engine follows a Docker engine, and reduces what it says to an inventory.
package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/sources/docker/internal/translate"
)

const (
	// requestTimeout is how long an engine may hang before it counts as down.
	requestTimeout = 10 * time.Second
	reconnectAfter = 500 * time.Millisecond
	// resyncEvery bounds the harm of a lost event, and finds a connection that died in silence.
	resyncEvery = 30 * time.Second
	// pollEvery is for Swarm, whose tasks on other nodes have no events.
	pollEvery = 2 * time.Second
	// gather is the least rest between two readings.
	gather = 50 * time.Millisecond
)

// ErrNoManager is the error of a reading in Swarm mode from an engine that cannot list services.
var ErrNoManager = errors.New(`this node is not a Swarm manager: run Sluice on one (--constraint node.role==manager), or set mode = "container"`)

// Engine is the way to one engine.
type Engine struct {
	// Endpoint is its address.
	Endpoint string
	// Wants chooses labels, and so the workloads that are read. It is [translate.IsLabel] at first.
	Wants    func(key string) bool
	swarm    bool
	identity Identity
	client   *client.Client
}

// Reading is all that the engine has, or why that is not known.
type Reading struct {
	Inventory translate.Inventory
	Err       error
}

// New sends no request yet. An empty endpoint stands for DOCKER_HOST, or else the usual socket.
func New(endpoint string, swarm bool, identity Identity) (*Engine, error) {
	options := []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithHostFromEnv()}
	if endpoint != "" {
		options[1] = client.WithHost(endpoint)
	}
	c, err := client.New(options...)
	if err != nil {
		return nil, err
	}
	if scheme, _, _ := strings.Cut(c.DaemonHost(), "://"); scheme == "ssh" {
		return nil, errors.New("an engine cannot be reached over ssh: use unix:// or tcp://")
	}
	return &Engine{Endpoint: c.DaemonHost(), Wants: translate.IsLabel, swarm: swarm, identity: identity, client: c}, nil
}

// Watch sends a reading whenever something may have changed, until ctx ends.
func (e *Engine) Watch(ctx context.Context, readings chan<- Reading) {
	defer e.client.Close()
	send := func(r Reading) {
		if ctx.Err() == nil {
			select {
			case readings <- r:
			case <-ctx.Done():
			}
		}
	}
	for {
		send(Reading{Err: e.follow(ctx, send)})
		if !loop.Sleep(ctx, reconnectAfter) {
			return
		}
	}
}

// follow lasts as long as one stream of events. It subscribes before it reads, so that no change falls between.
func (e *Engine) follow(ctx context.Context, send func(Reading)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The engine may have been upgraded since the last time.
	if _, err := ask(ctx, e.client.Ping, client.PingOptions{NegotiateAPIVersion: true, ForceNegotiate: true}); err != nil {
		return err
	}
	hung := time.AfterFunc(requestTimeout, cancel)
	stream := e.client.Events(ctx, client.EventsListOptions{Filters: e.eventFilters()})
	hung.Stop()

	r := reader{Engine: e, containers: map[string]described{}}
	period := resyncEvery
	if e.swarm {
		period = pollEvery
	}
	resync := time.NewTicker(period)
	defer resync.Stop()
	for {
		started := time.Now()
		inventory, err := r.read(ctx)
		if err != nil {
			return err
		}
		send(Reading{Inventory: inventory})

		// A rest as long as the work gathers a burst into few readings, while a lone change finds the loop waiting.
		rest := time.After(max(gather, time.Since(started)))
		for due := false; !due || rest != nil; {
			select {
			case <-rest:
				rest = nil
			case event := <-stream.Messages:
				due = true
				r.outdate(containerOf(event))
			case <-resync.C:
				due = true
				for id := range r.containers {
					r.outdate(id)
				}
			case err := <-stream.Err:
				return fmt.Errorf("its stream of events ended: %w", err)
			}
		}
	}
}

// eventFilters leave out, above all, the three events of each run of a health check.
func (e *Engine) eventFilters() client.Filters {
	filters := client.Filters{}.Add("type", "container", "network").Add("event",
		"start", "die", "destroy", "pause", "unpause", "rename", "health_status", "connect", "disconnect")
	if e.swarm {
		filters.Add("type", "service").Add("event", "create", "update", "remove")
	}
	return filters
}

func containerOf(event events.Message) string {
	if event.Type == events.NetworkEventType {
		return event.Actor.Attributes["container"]
	}
	return event.Actor.ID
}

// ask makes one request, within requestTimeout.
func ask[Options, Result any](ctx context.Context, request func(context.Context, Options) (Result, error), options Options) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return request(ctx, options)
}

// ownLabels returns nil if none is wanted.
func (e *Engine) ownLabels(all map[string]string) map[string]string {
	own := maps.Clone(all)
	maps.DeleteFunc(own, func(key, _ string) bool { return !e.Wants(key) })
	if len(own) == 0 {
		return nil
	}
	return own
}
