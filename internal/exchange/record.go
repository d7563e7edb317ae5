package exchange

import "time"

// Record is what logs and metrics learn of an exchange, beyond its two messages.
type Record struct {
	// Host and Target are the request's before any block changed them.
	Host, Target []byte
	RequestID    []byte
	// User is who the request was admitted as. It is not nil once an authentication
	// block has admitted it, though it may be empty.
	User []byte
	// Location tells the request's location from the others of its host, also across reloads.
	Location string
	// Responder is [Upstreams] once the request has passed all blocks, or the
	// name of the block that answered. It is empty if routing did.
	Responder string

	// Upstream is the address of the last of the Attempts.
	Upstream string
	Attempts int
	// UpstreamTime runs from the first attempt to the head of the reply, or the last failure.
	UpstreamTime time.Duration

	// Received and Sent count the bytes of the bodies, or of the tunnel.
	Received, Sent int64
	// Broken says why a reply that had begun did not end cleanly.
	Broken error
}

// Upstreams is the [Record.Responder] of a request that the balancer took.
const Upstreams = "upstream"

// ProtoTCP is the Proto of a TCP connection. It passes through the pipeline as
// a CONNECT request, whose response is a tunnel.
const ProtoTCP = "TCP"

// Observer counts and logs exchanges.
type Observer interface {
	// Finished is called once, after the last byte, and may keep nothing borrowed.
	Finished(*Exchange)
}
