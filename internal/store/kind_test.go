package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
)

func TestANewerOrDamagedDocumentIsNeitherReadNorOverwritten(t *testing.T) {
	type note struct {
		Text string `json:"text"`
	}
	notes := store.Kind[note]{Name: "note", Schema: 1}
	write, err := notes.Put(store.Document{Key: notes.Key("a")}, note{"hello"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"schema":1,"body":{"text":"hello"}}`, string(write.Data))

	for data, want := range map[string]string{
		`{"schema":2,"body":{"text":"hunter2"}}`: "upgrade",
		`{"schema":1,"body":{"text":"hunter2`:    "damaged",
		`{"schema":1,"body":["hunter2"]}`:        "damaged",
		`{"schema":1}`:                           "damaged",
		`{"body":{}}`:                            "damaged",
		``:                                       "damaged",
	} {
		d := store.Document{Key: notes.Key("a"), Version: 3, Data: []byte(data)}
		_, err := notes.Decode(d)
		require.ErrorContains(t, err, want, data)
		assert.NotContains(t, err.Error(), "hunter2")
		_, err = notes.Put(d, note{})
		assert.ErrorIs(t, err, store.ErrUnreadable, data)
	}
}
