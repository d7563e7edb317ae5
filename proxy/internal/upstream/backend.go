package upstream

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/route"
)

// backend is what lasts for as long as a backend's id does.
type backend struct {
	id  route.BackendID
	log *slog.Logger
	// complaints keeps a failing backend from flooding the log.
	complaints rate.Sometimes

	slots    slots
	retries  budget
	counters counters
	turn     atomic.Uint64 // position in the schedule
	latest   atomic.Pointer[group]

	// ejecting guards the members' ejections, whose limits span the backend.
	ejecting sync.Mutex

	// The registry's mutex guards these.
	spec     *route.Backend
	balancer *Balancer
	members  []*member
	checked  route.HealthCheck // what the members are checked by
	names    map[string]bool
	resolved bool // the names that it began with have been looked up
}

func newBackend(id route.BackendID, log *slog.Logger) *backend {
	b := &backend{id: id, log: log}
	b.complaints.First, b.complaints.Interval = 3, time.Second
	b.retries.credit.Store(retryReserve * retryCost)
	return b
}

func (b *backend) report(level slog.Level, message string, m *member, attrs ...slog.Attr) {
	names := []slog.Attr{slog.String("backend", string(b.id)), slog.String("upstream", m.endpoint.address)}
	b.log.LogAttrs(context.Background(), level, message, append(names, attrs...)...)
}

// member is an endpoint as one backend sees it. Health is not shared between
// backends, because a server can be broken for one location and fine for another.
type member struct {
	endpoint         *endpoint
	inFlight         atomic.Int64
	requests, errors atomic.Uint64

	warmingSince atomic.Int64 // monotonic; zero once the member has its full weight

	unhealthy atomic.Bool // by its active check
	stopCheck context.CancelFunc

	badReplies   atomic.Int32 // in a row
	ejectedUntil atomic.Int64 // monotonic; zero once it is known to have passed
	backOff      time.Duration
	lastEjection time.Duration
}

// Release implements [exchange.Resource], for one request in flight.
func (m *member) Release() { m.inFlight.Add(-1) }
