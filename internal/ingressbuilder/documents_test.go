package ingressbuilder

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/store"
)

// sample returns a kind's checked-in document, which must be written back byte for byte.
func sample[T any](t *testing.T, kind store.Kind[T], name string) store.Write {
	t.Helper()
	data, err := os.ReadFile("testdata/schema1/" + kind.Name + ".json")
	require.NoError(t, err)
	d := store.Document{Key: kind.Key(name), Data: bytes.TrimSpace(data)}
	body, err := kind.Decode(d)
	require.NoError(t, err)
	write, err := kind.Put(d, body)
	require.NoError(t, err)
	assert.Equal(t, string(d.Data), string(write.Data))
	return write
}

// Stores hold documents like these: a change that fails here needs a new schema.
func TestSchema1StaysTheSame(t *testing.T) {
	f := emptyFixture(t, Options{})
	require.NoError(t, f.options.Store.Refresh(t.Context()))
	_, err := f.options.Store.Commit(t.Context(),
		sample(t, storedKind[managed.Cluster](clusterDocument), "default"),
		sample(t, storedKind[managed.Environment](environmentDocument), "lab"),
		sample(t, storedKind[managed.Driver](driverDocument), "shop@1.0"),
		sample(t, storedKind[managed.Deployment](deploymentDocument), "shop-lab"),
		sample(t, records(), "shop-lab"),
	)
	require.NoError(t, err)
	_, status := f.read()
	assert.Empty(t, status.Problems)
	assert.Equal(t, "shop", status.Namespace)
	assert.Equal(t, new("shop-0123456789ab.example.com"), status.PrimaryFQDN)
	assert.Equal(t, map[string]string{"URL": "http://www-lab.corp.example:8080"}, status.Values)
}
