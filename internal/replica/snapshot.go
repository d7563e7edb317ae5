package replica

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/store"
)

// Snapshot returns the documents of several kinds as of one head, in no order.
func (m *Mirror) Snapshot(kinds ...string) (documents []store.Document, _ store.Head) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, kind := range kinds {
		documents = slices.AppendSeq(documents, maps.Values(m.documents[kind]))
	}
	return documents, m.health.Head
}
