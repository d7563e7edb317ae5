package blocks

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

// This file has what the authentication blocks share.

func providerClient(settings *route.UpstreamTLS, env Env) (*idp.Client, error) {
	return idp.NewClient(settings, env.Upstreams.Guard(env.Tenant), &env.Budgets.providers)
}

// providerLink is a block's contact with an identity provider.
type providerLink struct {
	client *idp.Client
	stop   context.CancelFunc
}

func followProvider(env Env, client *idp.Client, follow func(context.Context)) providerLink {
	ctx, stop := context.WithCancel(context.Background())
	env.Go(func() { follow(ctx) })
	return providerLink{client, stop}
}

// Close leaves the client usable, for the requests that are still under way.
func (l providerLink) Close() {
	l.stop()
	l.client.CloseIdleConnections()
}

// providerWarning logs the start of an error, which may quote a whole page.
func providerWarning(env Env, message string) func(error) {
	return func(err error) { env.Log.Warn(message, "block", env.Name, "error", fmt.Sprintf("%.500s", err)) }
}
