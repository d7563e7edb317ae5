package harness

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/wire"
)

// Entry is one line of Sluice's log. A line that is not JSON has only Line.
type Entry struct {
	Line     string `json:"-"`
	Level    string `json:"level"`
	Msg      string `json:"msg"`
	Error    string `json:"error"`
	Protocol string `json:"protocol"`
	Address  string `json:"address"`
	Backend  string `json:"backend"`
	Upstream string `json:"upstream"`
}

// log collects the lines of one of the program's outputs.
type log struct {
	mu      sync.Mutex
	partial []byte
	entries []Entry
	grew    chan struct{}
}

func newLog() *log { return &log{grew: make(chan struct{})} }

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partial = append(l.partial, p...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			break
		}
		entry := Entry{Line: string(line)}
		_ = json.Unmarshal(line, &entry) // the text format and crash reports are kept as lines
		l.entries, l.partial = append(l.entries, entry), rest
	}
	close(l.grew)
	l.grew = make(chan struct{})
	return len(p), nil
}

// read returns the entries so far, and a channel that closes when there are more.
func (l *log) read() ([]Entry, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries, l.grew
}

func matching(entries []Entry, msg string, parts []string) []Entry {
	var found []Entry
	for _, e := range entries {
		if e.Msg == msg && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(e.Line, part) }) {
			found = append(found, e)
		}
	}
	return found
}

// Stderr returns the whole log so far.
func (s *Sluice) Stderr() string {
	var text strings.Builder
	entries, _ := s.log.read()
	for _, e := range entries {
		text.WriteString(e.Line + "\n")
	}
	return text.String()
}

// AccessLog returns the lines of standard output so far.
func (s *Sluice) AccessLog() []string {
	var lines []string
	entries, _ := s.access.read()
	for _, e := range entries {
		lines = append(lines, e.Line)
	}
	return lines
}

// Logs returns the entries so far with that message, whose lines hold all the parts.
func (s *Sluice) Logs(msg string, parts ...string) []Entry {
	entries, _ := s.log.read()
	return matching(entries, msg, parts)
}

// AwaitLog waits for the first entry that [Sluice.Logs] would return.
func (s *Sluice) AwaitLog(msg string, parts ...string) Entry {
	s.t.Helper()
	return s.awaitLog(0, msg, parts)
}

// AwaitLogAfter is [Sluice.AwaitLog] for the entries that arrive once action has begun.
func (s *Sluice) AwaitLogAfter(action func(), msg string, parts ...string) Entry {
	s.t.Helper()
	before, _ := s.log.read()
	action()
	return s.awaitLog(len(before), msg, parts)
}

func (s *Sluice) awaitLog(from int, msg string, parts []string) Entry {
	s.t.Helper()
	timeout := time.After(wire.Patience)
	for exited := false; ; {
		entries, grew := s.log.read()
		if found := matching(entries[from:], msg, parts); found != nil {
			return found[0]
		}
		require.False(s.t, exited, "Sluice exited without logging %q %q", msg, parts)
		select {
		case <-grew:
		case <-s.exited:
			exited = true
		case <-timeout:
			require.FailNow(s.t, "a log entry is missing", "%q %q", msg, parts)
		}
	}
}

func (s *Sluice) listener(protocol string) string {
	for _, e := range s.Logs("listening") {
		if e.Protocol == protocol {
			return e.Address
		}
	}
	return ""
}
