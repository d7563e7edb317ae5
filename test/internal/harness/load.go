package harness

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/test/internal/wire"
)

// Load keeps requests going to upstreams that run [Named]. They are POSTs on
// lasting connections, so that nothing can hide a lost one by sending it again.
type Load struct {
	t       testing.TB
	done    []atomic.Int64
	stopped atomic.Bool
	running sync.WaitGroup
}

// StartLoad sends requests for host over each client protocol. Any that fails, fails the test.
func (s *Sluice) StartLoad(host string) *Load {
	s.t.Helper()
	l := &Load{t: s.t, done: make([]atomic.Int64, len(ClientProtocols()))}
	for i, protocol := range ClientProtocols() {
		client := s.Dial(s.t, protocol, host)
		l.running.Go(func() {
			// The pause leaves the processor to the tests that run alongside.
			for ; !l.stopped.Load(); time.Sleep(2 * time.Millisecond) {
				body := fmt.Sprintf(" %v request %d", protocol, l.done[i].Load())
				reply, err := client.Do(wire.Message{Method: http.MethodPost, Body: body})
				if err != nil || reply.Status != http.StatusOK || !strings.HasSuffix(reply.Body, body) {
					l.t.Errorf("lost%s: status %d, body %q, error %v", body, reply.Status, reply.Body, err)
					l.stopped.Store(true)
				}
				l.done[i].Add(1)
			}
		})
	}
	s.t.Cleanup(l.Stop)
	return l
}

// Await waits until each client has completed n more requests.
func (l *Load) Await(n int64) {
	l.t.Helper()
	for i := range l.done {
		goal := l.done[i].Load() + n
		Await(l.t, "the load has advanced", func() bool { return l.done[i].Load() >= goal || l.stopped.Load() })
	}
}

// Stop lets the requests in flight finish.
func (l *Load) Stop() {
	l.stopped.Store(true)
	l.running.Wait()
}
