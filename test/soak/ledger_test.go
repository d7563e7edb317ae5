//go:build e2e

package soak

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/marked"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	// maxReplay is the largest body that Sluice promises to send again.
	maxReplay = 64 << 10
	// noticing is how long after a death Sluice may still use a connection to the
	// dead: the 50 ms for which it trusts an idle one, and a busy scheduler.
	noticing = 250 * time.Millisecond
)

type period struct{ start, end time.Time }

// exchange is a request, a call or a connection, as its client saw it.
type exchange struct {
	period
	id, kind, pool string
	bytes          int
	// replayable is idempotent, with a body of at most maxReplay.
	replayable bool
	// refusal is the status and Proxy-Status of a reply that was not the upstream's.
	refusal string
	err     error
}

// verdict is what became of an exchange.
type verdict uint8

const (
	served       verdict = iota
	cut                  // its upstream died once the reply had begun
	unrepeatable         // its upstream died, and may have acted on it or taken its body
	lost                 // any other failure
	corrupted            // wrong bytes, a clean end too early, or the wrong upstream's reply
)

// judge excuses a failure only if no retry was allowed. Replying says that an upstream began to answer.
func (ex *exchange) judge(kills []period, replying bool) verdict {
	metKill := slices.ContainsFunc(kills, func(k period) bool { return ex.end.After(k.start) && ex.start.Before(k.end.Add(noticing)) })
	switch {
	case ex.err == nil:
		return served
	case errors.Is(ex.err, marked.ErrCorrupt):
		return corrupted
	case !metKill, ex.end.Sub(ex.start) >= wire.Patience,
		// With two upstreams alive, any other refusal is of a request that none has taken.
		ex.refusal != "" && !strings.Contains(ex.refusal, "connection_terminated"),
		strings.Contains(ex.err.Error(), "the upstream cannot be reached"): // as gRPC is told
		return lost
	case replying && ex.refusal == "":
		return cut
	case ex.replayable:
		return lost
	}
	return unrepeatable
}

// ledger holds what clients and upstreams have seen.
type ledger struct {
	mu       sync.Mutex
	tallies  map[string]*tally // by kind
	failures []exchange
	kills    map[string][]period // by pool
	taken    map[string]bool     // by id, as is replying
	replying map[string]bool
	repeated int
	faults   []string
}

type tally struct {
	verdicts [corrupted + 1]int
	bytes    int
}

func newLedger() *ledger {
	l := &ledger{tallies: map[string]*tally{}, kills: map[string][]period{}, taken: map[string]bool{}, replying: map[string]bool{}}
	for _, kind := range []string{"http1", "http1+tls", "h2c", "http2+tls", "grpc", "websocket", "tcp"} {
		l.tallies[kind] = &tally{}
	}
	return l
}

func (l *ledger) enter(ex exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ex.err != nil {
		l.failures = append(l.failures, ex) // judged once the journals are complete
		return
	}
	l.tallies[ex.kind].verdicts[served]++
	l.tallies[ex.kind].bytes += ex.bytes
}

func (l *ledger) killed(pool string, when period) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kills[pool] = append(l.kills[pool], when)
}

func (l *ledger) fault(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, fmt.Sprintf(format, args...))
}

// note takes a line of an upstream's journal.
func (l *ledger) note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	word, rest, _ := strings.Cut(line, " ")
	switch id, method, _ := strings.Cut(rest, " "); {
	case word == replying:
		l.replying[id] = true
	case word != took:
		l.faults = append(l.faults, "an upstream says: "+line)
	case id == "": // a TCP connection
	case !l.taken[id]:
		l.taken[id] = true
	case method == http.MethodPost:
		l.faults = append(l.faults, "the POST "+id+" ran twice")
	default:
		l.repeated++
	}
}

// judge prints the summary, and returns the first faults. All clients and upstreams have ended.
func (l *ledger) judge(out io.Writer) []string {
	for _, ex := range l.failures {
		v := ex.judge(l.kills[ex.pool], l.replying[ex.id])
		if l.tallies[ex.kind].verdicts[v]++; v >= lost {
			l.fault("%s, %s to %s, at %s for %v: %v", ex.id, ex.kind, ex.pool, ex.start.Format("15:04:05.000"), ex.end.Sub(ex.start), ex.err)
		}
	}
	kills := len(slices.Concat(slices.Collect(maps.Values(l.kills))...))
	fmt.Fprintf(out, "%d upstreams killed, %d requests taken again by another\n", kills, l.repeated)
	const row = "%-10v %9v %7v %14v %15v %5v %8v\n"
	fmt.Fprintf(out, row, "", "served", "MiB", "cut mid-reply", "not repeatable", "lost", "corrupt")
	for _, kind := range slices.Sorted(maps.Keys(l.tallies)) {
		n := l.tallies[kind].verdicts
		fmt.Fprintf(out, row, kind, n[served], l.tallies[kind].bytes>>20, n[cut], n[unrepeatable], n[lost], n[corrupted])
		if n[served] == 0 {
			l.fault("nothing was served over %s", kind)
		}
	}
	return l.faults[:min(len(l.faults), 20)]
}

func TestOnlyAFailureThatAllowsNoRetryIsExcused(t *testing.T) {
	now := time.Now()
	during, after := period{now, now.Add(time.Second)}, period{now.Add(2 * time.Second), now.Add(3 * time.Second)}
	const terminated, refused = "502 sluice; error=connection_terminated", "502 sluice; error=connection_refused"
	for name, c := range map[string]struct {
		ex       exchange
		replying bool
		want     verdict
	}{
		"a POST in flight":         {exchange{period: during, err: io.EOF, refusal: terminated}, false, unrepeatable},
		"a POST that nobody took":  {exchange{period: during, err: io.EOF, refusal: refused}, false, lost},
		"a POST after the kill":    {exchange{period: after, err: io.EOF, refusal: terminated}, false, lost},
		"a GET in flight":          {exchange{period: during, err: io.EOF, replayable: true}, false, lost},
		"a GET without its head":   {exchange{period: during, err: io.EOF, replayable: true, refusal: terminated}, true, lost},
		"a GET in mid-reply":       {exchange{period: during, err: io.EOF, replayable: true}, true, cut},
		"a hang":                   {exchange{period: period{now, now.Add(wire.Patience)}, err: io.EOF}, true, lost},
		"wrong bytes during kills": {exchange{period: during, err: marked.ErrCorrupt}, true, corrupted},
	} {
		assert.Equal(t, c.want, c.ex.judge([]period{during}, c.replying), name)
	}
}
