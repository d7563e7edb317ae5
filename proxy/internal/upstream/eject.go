package upstream

import (
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

const (
	badRepliesToEject = 5
	firstBackOff      = 2 * time.Second
	longestBackOff    = time.Minute
	// forgiveAfter is how long after an ejection has ended the back-off starts afresh.
	forgiveAfter = time.Minute
)

// ejected reads the clock only for a member that has been ejected lately.
func (m *member) ejected() bool {
	until := m.ejectedUntil.Load()
	if until == 0 {
		return false
	}
	if int64(monotonic.Now()) < until {
		return true
	}
	m.ejectedUntil.CompareAndSwap(until, 0)
	return false
}

func (m *member) usable() bool { return !m.unhealthy.Load() && !m.ejected() }

// observe records the status of a reply.
func (b *backend) observe(m *member, status int) {
	switch status {
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		b.badReply(m)
	default:
		if m.badReplies.Load() != 0 {
			m.badReplies.Store(0)
		}
	}
}

// badReply ejects at most half of a backend. When more fail, the cause is
// likely to be shared, and fewer members would only fare worse.
func (b *backend) badReply(m *member) {
	if m.badReplies.Add(1) >= badRepliesToEject {
		b.eject(m, "bad replies in a row", func(members int) int { return members / 2 })
	}
}

// unreachable ejects any member but the last.
func (b *backend) unreachable(m *member, err error) {
	b.eject(m, err.Error(), func(members int) int { return members - 1 })
}

// eject takes m out for a while, unless that makes more members unusable than limit allows.
func (b *backend) eject(m *member, reason string, limit func(members int) int) {
	b.ejecting.Lock()
	defer b.ejecting.Unlock()
	if m.ejected() {
		return
	}
	g := b.latest.Load()
	members, out := len(g.choices), 1
	if slices.Contains(g.draining, m) {
		members++
	}
	for _, c := range g.choices {
		if c.member != m && !c.usable() {
			out++
		}
	}
	if out > limit(members) {
		return
	}
	now := monotonic.Now()
	if now-m.lastEjection > m.backOff+forgiveAfter {
		m.backOff = 0
	}
	m.backOff, m.lastEjection = min(max(2*m.backOff, firstBackOff), longestBackOff), now
	m.ejectedUntil.Store(int64(now + m.backOff))
	m.startSlowly(now + m.backOff)
	m.badReplies.Store(0)
	b.report(slog.LevelWarn, "upstream ejected", m, slog.String("for", m.backOff.String()), slog.String("reason", reason))
}
