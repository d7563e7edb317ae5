package proxy

import (
	"cmp"
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/wire"
)

const (
	// connectionMemory is twice a connection's largest buffer, which leaves room for the budgets.
	connectionMemory = 2 * wire.LargeBuffer
	// ownDescriptors is the most that is kept for listeners, health checks, sources and files.
	ownDescriptors = 1024

	// A survey visits every connection, so its result serves for many evictions.
	surveyPause = 100 * time.Millisecond
	surveyLife  = time.Second

	complaintPause = 10 * time.Second
)

// connectionsWithin returns how many clients fit, each with a connection to an upstream.
func connectionsWithin(descriptors, memory int64) int {
	paired := (descriptors - min(descriptors/4, ownDescriptors)) / 2
	return int(max(1, min(paired, memory/connectionMemory)))
}

func descriptorLimit() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(limit.Cur, math.MaxInt32))
}

// capacity holds the client connections of all listeners to max_connections.
// Only opening and closing a connection take its lock; a request never does.
type capacity struct {
	log       *slog.Logger
	listeners *activeListeners
	// waiting counts the listeners that hold a connection for which there is no room.
	waiting    atomic.Int32
	freed      chan struct{}
	complaints rate.Sometimes

	mu       sync.Mutex
	state    observe.ConnectionState
	spares   []spare // the first to go is last
	surveyed time.Time
}

// spare is a connection that a survey found expendable.
type spare struct {
	conn *connection
	wire.Lull
}

func newCapacity(log *slog.Logger, listeners *activeListeners) *capacity {
	return &capacity{log: log, listeners: listeners, freed: make(chan struct{}, 1), complaints: rate.Sometimes{Interval: complaintPause}}
}

// resize takes the setting, which is zero for the default. It closes nothing.
func (c *capacity) resize(setting int) {
	descriptors := descriptorLimit()
	if fit := connectionsWithin(descriptors, math.MaxInt64); setting > fit && setting != c.usage().Limit {
		c.log.Warn("descriptors may run out before max_connections is reached: raise the limit on open files",
			"max_connections", setting, "open_files", descriptors, "enough_for", fit)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Limit = cmp.Or(setting, connectionsWithin(descriptors, debug.SetMemoryLimit(-1)))
}

func (c *capacity) usage() observe.ConnectionState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// admit waits until there is room for one more connection of l, and takes it.
// Meanwhile later clients wait in the kernel's queue, where they cost nothing.
func (c *capacity) admit(l *listener) {
	if c.enter(l) {
		return
	}
	c.mu.Lock()
	c.state.Delayed++
	c.mu.Unlock()
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	for !c.enter(l) {
		select {
		case <-c.freed:
		case <-time.After(surveyPause):
		}
	}
}

func (c *capacity) enter(l *listener) bool {
	c.mu.Lock()
	limit := c.state.Limit
	full := c.state.Open >= limit
	c.evictDownTo(limit - 1)
	// A listener that is closing cannot wait, and would lose the requests in its queue.
	entered := c.state.Open < limit || l.Draining()
	if entered {
		c.state.Open++
	}
	c.mu.Unlock()
	if full {
		c.complaints.Do(func() { c.log.Warn("max_connections is reached", "max_connections", limit) })
	}
	return entered
}

// leave gives back the room of a connection that has ended.
func (c *capacity) leave(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uncount(conn)
	if c.state.Open == 0 || c.spares != nil && time.Since(c.surveyed) > surveyLife {
		c.spares = nil // or it would keep ended connections in memory
	}
	loop.Wake(c.freed)
}

func (c *capacity) uncount(conn *connection) {
	if !conn.uncounted {
		conn.uncounted = true
		c.state.Open--
	}
}

// shed closes up to n expendable connections, whatever the limit is.
func (c *capacity) shed(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evictDownTo(c.state.Open - n)
}

func (c *capacity) evictDownTo(open int) {
	for c.state.Open > open {
		if !c.evict() {
			return
		}
	}
}

// evict closes the most expendable connection, and reports whether there was one.
func (c *capacity) evict() bool {
	if age := time.Since(c.surveyed); age > surveyLife || len(c.spares) == 0 && age >= surveyPause {
		c.survey()
	}
	for len(c.spares) > 0 {
		last := len(c.spares) - 1
		s := c.spares[last]
		c.spares[last], c.spares = spare{}, c.spares[:last]
		if !s.conn.uncounted && s.conn.evict(s.Lull) {
			c.uncount(s.conn)
			c.state.Evicted++
			return true
		}
	}
	return false
}

func (c *capacity) survey() {
	c.spares = nil
	// Whoever has only just connected, or been answered, may have a request on its way.
	settled := time.Now().Add(-wire.DrainGrace)
	for _, l := range c.listeners.all() {
		l.each(func(conn *connection) {
			if lull := conn.lull(); lull.Kind != wire.Working && lull.Since.Before(settled) {
				c.spares = append(c.spares, spare{conn, lull})
			}
		})
	}
	slices.SortFunc(c.spares, func(a, b spare) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), b.Since.Compare(a.Since)) })
	c.surveyed = time.Now()
}
