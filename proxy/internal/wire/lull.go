package wire

import (
	"net"
	"time"
)

// Lull says whether a connection only waits for its client, which decides what
// is closed when there are too many.
type Lull struct {
	Kind LullKind
	// Since is when it began, or zero if the connection has had no request.
	Since time.Time
}

// LullKind rises with how little is lost by closing the connection.
type LullKind uint8

// The kinds of lull.
const (
	// Working: a request is being served, and the connection is not to be closed.
	Working LullKind = iota
	// Dawdling: the client holds up its own request, by hardly sending or reading.
	Dawdling
	// Idle: there is no request, or only a part of its head.
	Idle
)

// dripRate is the bytes a second below which an upload dawdles.
const dripRate = 1 << 10

// Drips reports that an upload of that age has brought too little.
func Drips(received int64, age time.Duration) bool { return float64(received) < dripRate*age.Seconds() }

// Backlogged reports that the peer has yet to take bytes that were written. Any goroutine may call it.
func (c *Conn) Backlogged() (backlogged bool) {
	if _, ok := c.socket.Conn.(*net.TCPConn); ok {
		_ = c.socket.raw.Control(func(fd uintptr) { backlogged = unacknowledged(fd) > 0 }) // a closed socket holds nothing
	}
	return backlogged
}
