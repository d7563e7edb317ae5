// Package blocks turns the settings of building blocks into handlers. Each block
// has one file here, and one in package route for its settings.
package blocks

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// Block is one written block, with its state. It lasts for as long as its
// settings and its place stay the same, and a host's serves all its locations.
//
// A block that holds goroutines, upstreams or a budget also has a Close method.
// That must not wait for the network, and requests may still arrive after it.
type Block interface {
	// Handle answers the request, or passes it to next.
	Handle(ex *exchange.Exchange, next exchange.Handler) error
}

// Env is what the process lends to a block.
type Env struct {
	// Tenant and Namespace are those of the location.
	Tenant    bool
	Namespace string
	// Name says where the block is written, for logs.
	Name      string
	Log       *slog.Logger
	Budgets   *Budgets // nil has nothing to give
	Upstreams *upstream.Registry
	// CookieKey returns the current secret from which keys for cookies are derived.
	CookieKey func() []byte
	// Replicas returns how many replicas are alive, without waiting. Nil stands for one.
	Replicas func() int
	// Go runs a task that the proxy waits for when it shuts down, after it has closed the blocks.
	Go func(task func())
}

// New makes a block from valid settings. It does not wait for the network. Calls must not overlap.
func New(settings route.BlockSettings, env Env) (Block, error) {
	env.Budgets = cmp.Or(env.Budgets, &Budgets{})
	zones := &env.Budgets.zones
	if env.Tenant {
		env.Budgets = env.Budgets.shareOf(env.Namespace)
	}
	switch settings := settings.(type) {
	case *route.RequestID:
		return newRequestID(settings, env)
	case *route.IPFilter:
		return newIPFilter(settings, env)
	case *route.CORS:
		return newCORS(settings, env)
	case *route.RateLimit:
		return zones.join(settings.Zone, settings, env, func() (Block, error) { return newRateLimit(settings, env) })
	case *route.ConnectionLimit:
		return zones.join(settings.Zone, settings, env, func() (Block, error) { return newConnectionLimit(settings, env) })
	case *route.HTTPSRedirect:
		return newHTTPSRedirect(settings, env)
	case *route.Throttle:
		return newThrottle(settings, env)
	case *route.RewriteResponse:
		return newRewriteResponse(settings, env)
	case *route.Redirect:
		return newRedirect(settings, env)
	case *route.BodyLimit:
		return newBodyLimit(settings, env)
	case *route.BasicAuth:
		return newBasicAuth(settings, env)
	case *route.JWT:
		return newJWT(settings, env)
	case *route.OAuth2:
		return newOAuth2(settings, env)
	case *route.ForwardAuth:
		return newForwardAuth(settings, env)
	case *route.Compress:
		return newCompress(settings, env)
	case *route.Headers:
		return newHeaders(settings, env)
	case *route.Cache:
		return newCache(settings, env)
	case *route.Rewrite:
		return newRewrite(settings, env)
	case *route.Mirror:
		return newMirror(settings, env)
	case *route.Respond:
		return newRespond(settings, env)
	}
	return nil, fmt.Errorf("a block with settings of type %T has no handler", settings)
}

// Close ends a block that no snapshot uses any more.
func Close(block Block) {
	if closer, ok := block.(interface{ Close() }); ok {
		closer.Close()
	}
}

// Before returns a handler that runs the block of that name, with next behind it.
func Before(name string, block Block, next exchange.Handler) exchange.Handler {
	return exchange.HandlerFunc(func(ex *exchange.Exchange) error {
		err := block.Handle(ex, next)
		if ex.Record.Responder == "" {
			ex.Record.Responder = name
		}
		return err
	})
}
