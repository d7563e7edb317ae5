package localcopy

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// start runs a copy until the test ends.
func start(t *testing.T, path string) *Copy[string] {
	c := New[string](path, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() {
		cancel()
		synctest.Wait()
	})
	go c.Run(ctx)
	synctest.Wait()
	return c
}

func TestAFailedWriteIsRepeatedWithoutAnotherChange(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	synctest.Test(t, func(t *testing.T) {
		c := start(t, filepath.Join(dir, "copy.json"))
		c.Save(func() string { return "kept" })
		synctest.Wait()
		require.NoError(t, os.Remove(dir))
		time.Sleep(pause)
		synctest.Wait()
		value, _, _ := c.Load()
		assert.Equal(t, "kept", value)
	})
}

func TestOnlyAbandonedTemporaryFilesAreSwept(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		for name, age := range map[string]time.Duration{".copy-old": time.Hour, ".copy-new": time.Second, "sluice.db": time.Hour} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
			require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
		}
		start(t, filepath.Join(dir, "copy.json"))
	})
	assert.NoFileExists(t, filepath.Join(dir, ".copy-old"))
	assert.FileExists(t, filepath.Join(dir, ".copy-new"))
	assert.FileExists(t, filepath.Join(dir, "sluice.db"))
}

func TestADamagedOrNewerCopyCountsAsAbsent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.json")
	for text, want := range map[string]bool{`{"format":1,"value":"x"}`: true, `{"format":2,"value":"x"}`: false, `{"format":1,"val`: false} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, _, ok := New[string](path, slog.New(slog.DiscardHandler)).Load()
		assert.Equal(t, want, ok, text)
	}
}
