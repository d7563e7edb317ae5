package memory_test

import (
	"testing"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
	"github.com/sluice/sluice/internal/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() store.Store {
		s := memory.New()
		return func() store.Store { return s }
	})
}
