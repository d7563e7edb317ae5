package link

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// The limits on a message, in bytes.
const (
	SmallMessage = 16 << 10
	LargeMessage = 32 << 20
)

// Kind is what a stream is for.
type Kind string

// The kinds. A router refuses one that it does not know.
const (
	// Connect carries one connection to a service.
	Connect Kind = "connect"
	// Control carries a node's reports, and its assignments.
	Control Kind = "control"
	// Census asks one of the hub's replicas what it holds.
	Census Kind = "census"

	pulseKind   Kind = "pulse"
	barrierKind Kind = "barrier"
)

// Request opens a stream. It names a service and never an address, so a router dials only what its own table holds.
type Request struct {
	Kind    Kind   `json:"kind"`
	Service string `json:"service,omitempty"`
	// Connector, if set, is the one that the asker expects the service to have.
	Connector string `json:"connector,omitempty"`
	// Relayed says that the asker is passing another's request on, so that none goes in a circle.
	Relayed bool `json:"relayed,omitempty"`
}

// Reply answers a request, or greets a connection.
type Reply struct {
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Refusal is an error that crosses a link.
type Refusal struct { //nolint:errname // it is a part of messages, under this name
	Reason string `json:"reason"`
	// Temporary says that nothing was dialled, and that the same request may soon succeed.
	Temporary bool `json:"temporary,omitempty"`
}

func (r *Refusal) Error() string { return r.Reason }

// Later returns a temporary refusal.
func Later(format string, args ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, args...), Temporary: true}
}

// IsTemporary reports whether err is such a refusal.
func IsTemporary(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Temporary
}

// AsRefusal returns err as it is sent. Nil stays nil.
func AsRefusal(err error) *Refusal {
	if err == nil {
		return nil
	}
	return &Refusal{Reason: fmt.Sprintf("%.1000s", err), Temporary: IsTemporary(err)}
}

// Write sends one message: its length in four bytes, and then JSON.
func Write[T any](w io.Writer, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// Read takes one message and no byte more. Unknown fields are passed over, so that versions can differ.
func Read[T any](r io.Reader, limit int) (message T, _ error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return message, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return message, fmt.Errorf("a message has %d bytes, and at most %d are allowed", size, limit)
	}
	data, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return message, err
	} else if int64(len(data)) < size {
		return message, io.ErrUnexpectedEOF
	}
	return message, json.Unmarshal(data, &message)
}
