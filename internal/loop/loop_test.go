package loop

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWakesThatComeTogetherCutOneDozeShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake, start := make(chan struct{}, 1), time.Now()
		Wake(wake)
		Wake(wake)
		assert.False(t, Doze(t.Context(), wake, time.Hour))
		assert.True(t, Doze(t.Context(), wake, time.Minute))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.True(t, Sleep(ctx, time.Second))
		assert.False(t, Sleep(ctx, time.Hour))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
