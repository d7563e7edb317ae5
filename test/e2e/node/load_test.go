//go:build e2e && linux

package node

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	// margin is how many requests each client completes before a disturbance, and again after it.
	margin = 20
	// maxLosses ends a client, so that a broken route does not flood the test's log.
	maxLosses = 5
	// failingVersion answers 500 on purpose, so such a reply is no loss.
	failingVersion = 500
	// slowClients is how many each replica has: enough that a pod is rarely without a slow request.
	slowClients = 4
)

// load keeps requests going to an application from four clients: with and without TLS, and
// with and without keep-alive. A request that does not get its own echo fails the test.
type load struct {
	site    site
	app     app
	methods []string
	clients []*loadClient
	// slow are further clients, whose requests last 5 s.
	slow    []*loadClient
	stopped atomic.Bool
	running sync.WaitGroup

	mu sync.Mutex
	// versions holds the version of each pod that has answered.
	versions map[string]string
}

type loadClient struct {
	client

	url, query string
	sent, lost atomic.Int64
}

// startLoad returns once requests flow. Each client takes the methods in turn.
func (s site) startLoad(a app, methods ...string) *load {
	s.t.Helper()
	l := &load{site: s, app: a, methods: methods, versions: map[string]string{}}
	for _, url := range []string{a.plainURL(), a.secureURL()} {
		for _, keepAlive := range []bool{true, false} {
			c := &loadClient{client: client{entrance: s.entrance, keepAlive: keepAlive}, url: url}
			l.clients = append(l.clients, c)
			l.running.Go(func() { l.run(c) })
		}
	}
	s.t.Cleanup(l.stop)
	l.advance()
	return l
}

// startMixedLoad has one quick client and some slow ones at each entrance. Sluice sends no POST twice, so it hides no loss.
func (s site) startMixedLoad(a app, entrances ...entrance) *load {
	s.t.Helper()
	l := &load{site: s, app: a, methods: []string{http.MethodPost}, versions: map[string]string{}}
	for _, e := range entrances {
		l.clients = append(l.clients, &loadClient{client: client{entrance: e, keepAlive: true}, url: a.plainURL()})
		for range slowClients {
			l.slow = append(l.slow, &loadClient{client: client{entrance: e}, url: a.plainURL(), query: "?last=5s"})
		}
	}
	for _, c := range slices.Concat(l.clients, l.slow) {
		l.running.Go(func() { l.run(c) })
	}
	s.t.Cleanup(l.stop)
	l.advance()
	return l
}

// run needs no pause, as the application takes its time over each reply.
func (l *load) run(c *loadClient) {
	defer c.close()
	for n := 0; !l.stopped.Load() && c.lost.Load() < maxLosses; n++ {
		method, target, body := l.methods[n%len(l.methods)], "/"+strconv.Itoa(n)+c.query, ""
		if method == http.MethodPost {
			body = fmt.Sprintf("order %d of %p", n, c)
		}
		start := time.Now()
		reply, err := c.do(context.Background(), method, c.url+target, body) // stop lets it finish
		status := http.StatusOK
		if reply.version() == strconv.Itoa(failingVersion) {
			status = http.StatusInternalServerError
		}
		if err != nil || reply.status != status || reply.body != method+" "+target+" "+body {
			l.site.t.Errorf("lost %s %s%s (keep-alive %t), sent at %s, after %v: error %v, reply %+v",
				method, c.url, target, c.keepAlive, start.Format(time.StampMilli), time.Since(start), err, reply)
			c.lost.Add(1)
		} else {
			l.mu.Lock()
			l.versions[reply.pod()] = reply.version()
			l.mu.Unlock()
		}
		c.sent.Add(1)
	}
}

// advance waits until every client has completed a margin of further requests.
func (l *load) advance() {
	l.site.t.Helper()
	var goals []int64
	for _, c := range l.clients {
		goals = append(goals, c.sent.Load()+margin)
	}
	l.site.Await("the load has advanced", func() error {
		for i, c := range l.clients {
			if c.sent.Load() < goals[i] && c.lost.Load() < maxLosses {
				return fmt.Errorf("a client of %s has sent %d requests of %d", c.url, c.sent.Load(), goals[i])
			}
		}
		return nil
	})
}

// awaitAnswers waits until as many pods as a has, of its version, have answered the load.
func (l *load) awaitAnswers(a app) {
	l.site.t.Helper()
	l.site.Await(fmt.Sprintf("%d pods of version %d of %s have answered", a.replicas, a.version, a.name), func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		count := 0
		for _, version := range l.versions {
			if version == strconv.Itoa(a.version) {
				count++
			}
		}
		if count < a.replicas {
			return fmt.Errorf("those that have are %v", l.versions)
		}
		return nil
	})
}

// finish ends the load a margin later, and checks that each client has sent at least so many requests.
func (l *load) finish(atLeast int64) {
	l.site.t.Helper()
	l.advance()
	l.stop()
	var counts []int64
	for _, c := range l.clients {
		counts = append(counts, c.sent.Load())
	}
	var slow int64
	for _, c := range l.slow {
		slow += c.sent.Load()
	}
	l.site.t.Logf("the clients of %s sent %d quick requests and %d slow ones, and %d pods answered", l.app.name, counts, slow, len(l.versions))
	assert.GreaterOrEqual(l.site.t, slices.Min(counts), atLeast, "too few requests to show anything")
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}
