// Package store is the source that serves the hosts written through the admin API.
package store

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
)

// Source follows the stored hosts.
type Source struct {
	mirror *replica.Mirror
	hosts  translator
}

var _ sources.Source = (*Source)(nil)

// New returns the source. LetsEncrypt is nil while automatic certificates are off.
func New(mirror *replica.Mirror, letsEncrypt *config.LetsEncrypt) *Source {
	return &Source{mirror: mirror, hosts: translator{letsEncrypt: letsEncrypt}}
}

// Name implements [sources.Source].
func (*Source) Name() route.Source { return route.Store }

// LastContact implements [sources.Source].
func (s *Source) LastContact() time.Time { return s.mirror.Health().LastContact }

// Run implements [sources.Source]. The mirror is run by its owner.
func (s *Source) Run(ctx context.Context, sink sources.Sink) error {
	changed, stop := s.mirror.Subscribe()
	defer stop()
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
		documents, health := s.mirror.List(replica.Hosts().Name)
		if !health.Synced {
			continue
		}
		change := s.hosts.translate(documents, health.Err)
		change.Revision = uint64(health.Head.Revision)
		sink.Amend(change)
	}
}
