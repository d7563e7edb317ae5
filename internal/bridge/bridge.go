// Package bridge publishes TCP services across nodes. A [Hub] is one of the replicas that
// share a store, and a [Node] dials out to them. Both are routers: they listen on the bridge
// ports, pass connections through tunnels, and dial the resources whose connector they have.
package bridge

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/config"
)

// maxListed bounds a list of warnings in one answer.
const maxListed = 20

// Router is a hub or a node, as its process sees it.
type Router interface {
	// Run serves until ctx ends, and then resets the connections that are left.
	Run(ctx context.Context)
	// Leave has others turn to another router, as far as there is one. The bridge ports stay open.
	Leave()
	// Drain closes the bridge ports, and returns once all connections have ended, or ctx has.
	Drain(ctx context.Context)
	// Dial returns a socket that leads to a service.
	Dial(ctx context.Context, service string) (net.Conn, error)
	// Reconfigure takes over the settings that need no restart.
	Reconfigure(*config.Config)
	// Warnings says what needs an operator's attention.
	Warnings() []string
	Metrics() []prometheus.Collector
}

// jitter returns from half of d to all of it.
func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }

// complaint logs a failure when it begins or changes, and not at each attempt.
type complaint struct{ last string }

func (c *complaint) note(log *slog.Logger, message string, err error) {
	if err == nil {
		c.last = ""
	} else if err.Error() != c.last {
		c.last = err.Error()
		log.Warn(message, "error", err)
	}
}
