package docker

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/sluice/sluice/sources/docker/internal/engine"
	"github.com/sluice/sluice/sources/docker/internal/translate"
)

// ComposeService is the containers of one service of a Compose project.
type ComposeService = translate.ComposeService

// Compose follows the containers that Compose has made, whether or not they have labels for Sluice.
type Compose struct{ engine *engine.Engine }

// NewCompose sends no request yet. An empty endpoint stands for DOCKER_HOST, or else the usual socket.
func NewCompose(endpoint string) (*Compose, error) {
	e, err := engine.New(endpoint, false, engine.Identify(os.DirFS("/")))
	if err != nil {
		return nil, fmt.Errorf("docker: %w", err)
	}
	e.Wants = translate.IsComposeLabel
	return &Compose{e}, nil
}

// Watch gives all the services, or why they are not known, whenever they may have changed, until ctx ends.
func (c *Compose) Watch(ctx context.Context, known func([]ComposeService, error)) {
	readings := make(chan engine.Reading)
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { c.engine.Watch(ctx, readings) })
	for {
		select {
		case r := <-readings:
			known(translate.ComposeServices(r.Inventory), r.Err)
		case <-ctx.Done():
			return
		}
	}
}
