package idp

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counting returns a document that takes a second to fetch, and is the number of its fetch.
func counting() *document[int] {
	fetches := 0
	return newDocument(func(ctx context.Context) (*int, error) {
		select {
		case <-time.After(time.Second):
			fetches++
			return new(fetches), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, new(allowance), func(error) {})
}

func TestRequestsThatWaitShareAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := counting()
		var requests sync.WaitGroup
		for range 50 {
			requests.Go(func() {
				got, err := d.refetch(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, new(1), got)
			})
		}
		requests.Wait()
	})
}

func TestRequestsCauseFetchesAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		complaints := 0
		d := newDocument(func(context.Context) (*int, error) { return nil, errors.New("down") }, new(allowance), func(error) { complaints++ })
		for range 610 {
			_, err := d.get(t.Context())
			require.ErrorIs(t, err, ErrUnavailable)
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, refetchBurst+int(time.Minute/refetchPause), complaints)
	})
}

func TestARequestOutlivesTheBlockThatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := counting()
		block, closeBlock := context.WithTimeout(t.Context(), time.Millisecond)
		defer closeBlock()
		go d.follow(block, time.Hour)
		synctest.Wait()
		got, err := d.get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 1, *got)
	})
}

func TestAClientThatLeavesDoesNotWasteItsFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := counting()
		client, leave := context.WithTimeout(t.Context(), time.Millisecond)
		defer leave()
		_, _ = d.refetch(client)
		assert.Equal(t, new(1), d.latest.Load())
	})
}
