package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestAnAcceptanceIsLaterThanTheLastWhateverTheClocks(t *testing.T) {
	s, ahead := memory.New(), store.Acceptance{At: time.Now().Add(time.Hour)}
	write, err := store.Acceptances().Put(store.Document{Key: store.AcceptanceKey()}, ahead)
	require.NoError(t, err)
	_, err = s.Commit(t.Context(), store.Head{}, []store.Write{write})
	require.NoError(t, err)

	_, err = store.Accept(t.Context(), s)
	require.NoError(t, err)
	d, err := s.Get(t.Context(), store.AcceptanceKey())
	require.NoError(t, err)
	latest, err := store.Acceptances().Decode(d)
	require.NoError(t, err)
	assert.True(t, latest.At.After(ahead.At))
}
