//go:build !race

package observe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The race detector makes pools forget.
func TestARequestAllocatesNothing(t *testing.T) {
	for _, text := range []bool{false, true} {
		assert.Zero(t, testing.AllocsPerRun(1000, busyRoute(t, text, true)))
	}
}
