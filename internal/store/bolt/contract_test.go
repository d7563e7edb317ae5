package bolt

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
)

func backend(t *testing.T) func() store.Store {
	path := filepath.Join(t.TempDir(), "state", "sluice.db")
	return func() store.Store { return New(path) }
}

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, backend)
	storetest.RunHistory(t, backend, history)
}
