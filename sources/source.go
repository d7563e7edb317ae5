// Package sources is the contract between the proxy and the places that routes
// come from. Each of those is a package below this one, and knows nothing of the proxy.
package sources

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// Source follows one place where routes are declared.
type Source interface {
	// Name says which source this is, and so its priority.
	Name() route.Source

	// LastContact returns when the source was last known to be reachable, or the zero time.
	LastContact() time.Time

	// Run gives sink the source's state once it is known, and again whenever it
	// changes, until ctx ends; then it returns nil. A source that loses contact
	// keeps its last state and adds a problem to it. An error means that it
	// cannot start at all, and ends the process.
	Run(ctx context.Context, sink Sink) error
}

// Sink takes a source's routes, which are live when the call returns. A source uses one of the two.
type Sink struct {
	Publish Publish
	// Amend takes only what has changed, at first from the empty state. Its cost follows the change.
	Amend func(route.Change)
}

// Publish replaces the whole state. After an error, such as an address that
// cannot be opened, the previous state stays.
type Publish func(route.State) error
