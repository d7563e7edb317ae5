package blackbox

import (
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/bolt"
	"github.com/sluice/sluice/test/internal/harness"
)

// startBackupTest returns a folder whose configuration names a store with one unreadable host, which backup.jsonl holds too.
func startBackupTest(t *testing.T) *harness.Sluice {
	t.Parallel()
	s := harness.New(t)
	s.WriteConfig(harness.Block("store", harness.Set("url", "file:first.db")))
	_, err := bolt.New(s.Path("first.db")).Commit(t.Context(), store.Head{}, []store.Write{{Key: store.Key{Kind: "host", Name: "a"}, Data: []byte("\xff{")}})
	require.NoError(t, err)
	s.WriteFile("backup.jsonl", "an earlier one")
	require.NoError(t, os.Chmod(s.Path("backup.jsonl"), 0o644))
	assert.Contains(t, runBackupCommand(t, s, "export", "-o", "backup.jsonl"), "exported revision 1 of file:")
	return s
}

func runBackupCommand(t *testing.T, s *harness.Sluice, args ...string) string {
	t.Helper()
	result := s.Exec(append([]string{"store"}, args...)...)
	require.Zero(t, result.Code, result.Stderr)
	return result.Stdout
}

func TestBackupRestoresEveryByte(t *testing.T) {
	s := startBackupTest(t)
	info, err := os.Stat(s.Path("backup.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())

	assert.Equal(t, "would import into file:second.db: 1 created, 0 replaced, 0 deleted, 0 unchanged\n",
		runBackupCommand(t, s, "import", "--dry-run", "--store", "file:second.db", "backup.jsonl"))
	assert.NoFileExists(t, s.Path("second.db"))
	runBackupCommand(t, s, "import", "--store", "file:second.db", "backup.jsonl")
	d, err := bolt.New(s.Path("second.db")).Get(t.Context(), store.Key{Kind: "host", Name: "a"})
	require.NoError(t, err)
	assert.Equal(t, "\xff{", string(d.Data))
	assert.Contains(t, runBackupCommand(t, s, "import", "--replace", "backup.jsonl"), "0 deleted, 1 unchanged")
	assert.Contains(t, runBackupCommand(t, s, "accept"), "first.db at revision 3")

	// Without a configuration, it is the default store.
	require.NoError(t, os.Remove(s.Path(harness.ConfigFile)))
	runBackupCommand(t, s, "import", "backup.jsonl")
	assert.Contains(t, runBackupCommand(t, s, "export"), `{"kind":"host","name":"a","data":"/3s="}`)
}

func TestBackupByRedirectionIsPrivate(t *testing.T) {
	s := startBackupTest(t)
	file, err := os.Create(s.Path("redirected.jsonl"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Chmod(0o644))
	export := exec.CommandContext(t.Context(), harness.Binary(t), "store", "export", "--store", "file:"+s.Path("first.db"))
	export.Stdout = file
	require.NoError(t, export.Run())
	info, err := file.Stat()
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.Contains(t, runBackupCommand(t, s, "import", "--replace", "redirected.jsonl"), "1 unchanged")
}

func TestBackupCommandsRefuseToLoseData(t *testing.T) {
	s := startBackupTest(t)
	before := runBackupCommand(t, s, "export")
	s.WriteFile("cut.jsonl", before[:len(before)-10])
	for reason, args := range map[string][]string{
		"--replace makes it equal":      {"import", "backup.jsonl"},
		"line 3: the export is damaged": {"import", "--replace", "cut.jsonl"},
		"not a file that":               {"import", "--replace", "first.db"},
		"the store itself":              {"export", "-o", "first.db"},
		"not a regular file":            {"export", "-o", "."},
		"nothing to export":             {"export", "--store", "file:mistyped.db"},
		"is new or was emptied":         {"export", "--store", "file:mistyped.db", "-o", "backup.jsonl"},
		"no other process can reach":    {"export", "--store", "memory:"},
		"URL must be":                   {"accept", "--store", ""},
		"either it or -c":               {"accept", "--store", "file:first.db", "-c", harness.ConfigFile},
		"missing.hcl":                   {"accept", "-c", "missing.hcl"},
		"unknown command":               {"exprot"},
	} {
		result := s.Exec(append([]string{"store"}, args...)...)
		assert.Equal(t, 1, result.Code, args)
		assert.Contains(t, result.Stderr, reason)
		assert.Empty(t, result.Stdout, args)
	}
	assert.Equal(t, before, runBackupCommand(t, s, "export"))
	kept, err := os.ReadFile(s.Path("backup.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, before, string(kept))
}
