package observe

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/loop"
)

const (
	// maxWaiting bounds the lines that wait for the writer, which holds at most as much again.
	maxWaiting = 4 << 20
	// After a write, lines gather for batchDelay or until there is a fullBatch.
	batchDelay = 50 * time.Millisecond
	fullBatch  = 128 << 10

	closeTimeout = time.Second
)

// sink takes lines from any goroutine without making it wait, and writes them in batches.
type sink struct {
	out     io.Writer
	dropped atomic.Uint64

	mu      sync.Mutex
	waiting []byte
	closed  bool

	begun, full chan struct{} // the batch has a first line; it is worth a write
	stop, done  chan struct{}
}

func newSink(out io.Writer) *sink {
	s := &sink{
		out:   out,
		begun: make(chan struct{}, 1),
		full:  make(chan struct{}, 1),
		stop:  make(chan struct{}),
		done:  make(chan struct{}),
	}
	go s.run()
	return s
}

// add copies a line, or drops all of it.
func (s *sink) add(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.waiting)
	if s.closed || before+len(line) > maxWaiting {
		s.dropped.Add(1)
		return
	}
	s.waiting = append(s.waiting, line...)
	if before == 0 {
		loop.Wake(s.begun)
	}
	if before < fullBatch && len(s.waiting) >= fullBatch {
		loop.Wake(s.full)
	}
}

func (s *sink) run() {
	defer close(s.done)
	var batch []byte
	pause := time.NewTimer(batchDelay)
	defer pause.Stop()
	for torn := false; ; {
		select {
		case <-s.begun:
		case <-s.stop:
		}
		s.mu.Lock()
		batch, s.waiting = s.waiting, batch[:0]
		last := s.closed
		s.mu.Unlock()
		if torn = s.write(batch, torn); last {
			return
		}
		pause.Reset(batchDelay)
		select {
		case <-pause.C:
		case <-s.full:
		case <-s.stop:
		}
	}
}

// write reports whether the output ends within a line, as a full disk leaves it.
// The next write ends that line first, so that it spoils no other.
func (s *sink) write(batch []byte, torn bool) bool {
	if len(batch) == 0 {
		return torn
	}
	written := 0
	if !torn || s.endLine() {
		written, _ = s.out.Write(batch) // What was not written is counted, and there is nobody to tell why.
		torn = written > 0 && batch[written-1] != '\n'
	}
	s.dropped.Add(uint64(bytes.Count(batch[written:], []byte{'\n'})))
	return torn
}

func (s *sink) endLine() bool {
	_, err := io.WriteString(s.out, "\n")
	return err == nil
}

// close gives up on a writer that is stuck, whose goroutine ends when its write does.
func (s *sink) close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.stop)
	}
	s.mu.Unlock()
	select {
	case <-s.done:
	case <-time.After(closeTimeout):
	}
}
