package wire

import (
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// longestDoze bounds the delay for bytes that [Conn.Doze] has missed.
const longestDoze = time.Second

// Doze calls ask, and unless that returns false, sleeps until there may be something to read.
// It saves the read that would find nothing, right after a write that the peer has yet to answer.
//
// The runtime forgets a socket's readiness as a read begins, so ask runs within one. It must
// not read or close, nor wait for anyone who does. Bytes that came before it are noticed only
// with the next ones, or after a second. Errors and timeouts are left to the read that follows.
func (c *Conn) Doze(ask func() bool) {
	d := &c.socket.in
	d.ask, d.since = ask, 0
	for again := true; again; {
		again = d.onlyAlarm(c.socket.raw.Read(d.try)) && d.ask != nil
	}
	if d.dozing, d.begun = false, true; d.ask != nil { // the socket is closed
		d.ask = nil
		ask()
	}
}

// tryDoze reports that the sleep is over, or not to begin.
func (d *direction) tryDoze() bool {
	ask := d.ask
	if d.ask = nil; ask == nil || !ask() {
		return true
	}
	d.dozing = true
	now := monotonic.Now()
	due := now + longestDoze
	if limit := d.due(now); limit != 0 {
		due = min(due, limit)
	}
	return d.giveUpAt(now, due)
}

// CanDoze reports that the peer has sent nothing that is known of, and that bytes await Flush.
func (c *Conn) CanDoze() bool { return len(c.out) > 0 && len(c.Buffered()) == 0 && !c.hasAhead }
