package observe

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// output records writes. Before each, it asks accept how many bytes to take.
type output struct {
	accept func(n int) int

	mu     sync.Mutex
	writes []string
}

func (o *output) Write(p []byte) (int, error) {
	n := len(p)
	if o.accept != nil {
		n = o.accept(n)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writes = append(o.writes, string(p[:n])); n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

// settled returns the writes once the sink has nothing to do but wait.
func (o *output) settled() []string {
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writes
}

func TestALoneLineIsWrittenAtOnceAndTheNextInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out output
		s := newSink(&out)
		s.add([]byte("a\n"))
		assert.Equal(t, []string{"a\n"}, out.settled())

		s.add([]byte("b\n"))
		s.add([]byte("c\n"))
		assert.Len(t, out.settled(), 1)
		time.Sleep(batchDelay)
		assert.Equal(t, []string{"a\n", "b\nc\n"}, out.settled())

		s.add([]byte(strings.Repeat("d", fullBatch) + "\n"))
		assert.Len(t, out.settled(), 3, "a full batch does not wait")

		s.add([]byte("e\n"))
		s.close()
		assert.Equal(t, []string{"e\n"}, out.settled()[3:])
		assert.Zero(t, s.dropped.Load())
	})
}

func TestAStuckReaderCostsWholeLinesAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		out := output{accept: func(n int) int { <-resume; return n }}
		s, line := newSink(&out), []byte(strings.Repeat("x", 999)+"\n")
		s.add(line)
		synctest.Wait()
		const fit = maxWaiting / 1000
		for range fit + 10 {
			s.add(line)
		}
		assert.EqualValues(t, 10, s.dropped.Load())

		start := time.Now()
		s.close()
		assert.Equal(t, closeTimeout, time.Since(start))

		close(resume)
		written := strings.Join(out.settled(), "")
		assert.Equal(t, fit+1, strings.Count(written, string(line)))
		assert.Len(t, written, (fit+1)*len(line))
	})
}

func TestAFailedWriteSpoilsNoLaterLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := make(chan int, 4)
		for _, n := range []int{6, 0, 100, 100} {
			room <- n
		}
		out := output{accept: func(n int) int { return min(n, <-room) }}
		s := newSink(&out)
		for _, lines := range []string{"one\ntwo\nthree\n", "four\n", "five\n"} {
			s.add([]byte(lines))
			time.Sleep(2 * batchDelay)
		}
		s.close()
		assert.Equal(t, "one\ntw\nfive\n", strings.Join(out.settled(), ""))
		assert.EqualValues(t, 3, s.dropped.Load())
	})
}
