package backup_test

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/backup"
	"github.com/sluice/sluice/internal/store/memory"
)

func document(key, data string) store.Document {
	kind, name, _ := strings.Cut(key, "/")
	return store.Document{Key: store.Key{Kind: kind, Name: name}, Data: []byte(data)}
}

func export(t *testing.T, documents ...store.Document) string {
	var file strings.Builder
	require.NoError(t, backup.Write(&file, store.Changes{Head: store.Head{Identity: "EXAMPLE", Revision: 7}, Documents: documents}))
	return file.String()
}

func holding(t *testing.T, documents ...store.Document) store.Store {
	s := memory.New()
	for _, d := range documents {
		_, err := s.Commit(t.Context(), store.Head{}, []store.Write{{Key: d.Key, Data: d.Data}})
		require.NoError(t, err)
	}
	return s
}

func plan(t *testing.T, s store.Store, replace bool, documents ...store.Document) (backup.Plan, error) {
	all, err := s.Changes(t.Context(), 0)
	require.NoError(t, err)
	return backup.NewPlan(all, documents, replace)
}

// contents leaves out a sound acceptance.
func contents(t *testing.T, s store.Store) (_ map[string]string, accepted bool) {
	all, err := s.Changes(t.Context(), 0)
	require.NoError(t, err)
	data := map[string]string{}
	for _, d := range all.Documents {
		if a, err := store.Acceptances().Decode(d); d.Key == store.AcceptanceKey() && err == nil && !a.At.IsZero() {
			accepted = true
		} else {
			data[d.String()] = string(d.Data)
		}
	}
	return data, accepted
}

func TestFormat1StaysTheSame(t *testing.T) {
	documents := []store.Document{document("future/a\n\"b\"", "\x00\xff"), document("host/app.test", `{"schema":1,"body":{"text":""}}`)}
	file, err := os.ReadFile("testdata/format1.jsonl")
	require.NoError(t, err)
	assert.Equal(t, string(file), export(t, documents[1], documents[0]))
	crlf := strings.ReplaceAll(string(file), "\n", "\r\n") + "\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{string(file), crlf, "\ufeff" + crlf, utf16} {
		read, err := backup.Read(strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, documents, read)
	}
}

func TestTheLargestDocumentFits(t *testing.T) {
	largest := document("host/"+strings.Repeat("<", store.MaxNameLength), strings.Repeat("\xff", store.MaxDocumentSize))
	read, err := backup.Read(strings.NewReader(export(t, largest)))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(largest.Data, read[0].Data))
}

func TestAnyDamageIsFound(t *testing.T) {
	file := export(t, document("host/a", "first"), document("host/b", "second"))
	for i := range len(file) - 1 {
		_, err := backup.Read(strings.NewReader(file[:i]))
		assert.Error(t, err, "cut at %d", i)
		flipped := []byte(file)
		flipped[i] ^= 1
		_, err = backup.Read(bytes.NewReader(flipped))
		assert.Error(t, err, "changed at %d", i)
	}
	for text, reason := range map[string]string{
		"":                         "not a file that",
		`host "a" {}`:              "not a file that",
		strings.Repeat("x", 3<<20): "not a file that",
		`{"sluice_export":2}`:      "upgrade",
		file + file:                "line 5: there is more",
		export(t, document("host/a", "1"), document("host/a", "2")): `line 3: "host/a" is there twice`,
		export(t, document("Host/a", "1")):                          "line 2: the store cannot take",
	} {
		_, err := backup.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, reason)
	}
}

func TestImportNeedsAnEmptyStore(t *testing.T) {
	_, err := plan(t, holding(t, document("host/a", "1")), false)
	assert.ErrorIs(t, err, backup.ErrNotEmpty)

	for _, key := range []string{"secret/cookie", "system/accepted"} {
		_, err = plan(t, holding(t, document(key, "damaged")), false)
		assert.ErrorIs(t, err, backup.ErrNotEmpty, key)
	}

	const own = `{"schema":1,"body":{}}`
	s := holding(t, document("secret/cookie", own), document("secret/replicas", own))
	p, err := plan(t, s, false, document("secret/cookie", "old"), document("host/a", "1"), document("system/accepted", "not imported"))
	require.NoError(t, err)
	_, err = p.Apply(t.Context(), s)
	require.NoError(t, err)
	data, accepted := contents(t, s)
	assert.Equal(t, map[string]string{"host/a": "1", "secret/cookie": "old", "secret/replicas": own}, data)
	assert.True(t, accepted)
}

func TestImportNeverOverwritesANewerDocument(t *testing.T) {
	const older, newer = `{"schema":1,"body":{}}`, `{"schema":2,"body":{}}`
	for key, replace := range map[string]bool{"host/a": true, "secret/cookie": false, "system/accepted": true} {
		for _, imported := range []string{older, "damaged"} {
			_, err := plan(t, holding(t, document(key, newer)), replace, document(key, imported))
			assert.ErrorIs(t, err, backup.ErrNewer, key)
			assert.ErrorContains(t, err, key)
		}
	}
	for _, stored := range []string{older, "damaged", `{"schema":2,"body":1}`} {
		p, err := plan(t, holding(t, document("host/a", stored)), true, document("host/a", newer))
		require.NoError(t, err, stored)
		assert.Equal(t, 1, p.Replaced)
	}
}

func TestReplaceIsAllOrNothing(t *testing.T) {
	s := holding(t, document("host/same", "1"), document("host/changed", "1"), document("host/surplus", "1"), document("system/accepted", "damaged"))
	documents := []store.Document{document("host/same", "1"), document("host/changed", "2"), document("host/new", "2")}
	p, err := plan(t, s, true, documents...)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1, 2, 1, 1}, []int{p.Created, p.Replaced, p.Deleted, p.Unchanged, len(p.Commits)})

	_, err = s.Commit(t.Context(), store.Head{}, []store.Write{{Key: document("host/surplus", "").Key, Version: 3}})
	require.NoError(t, err)
	before, _ := contents(t, s)
	_, err = p.Apply(t.Context(), s)
	assert.ErrorContains(t, err, "nothing was imported")
	after, _ := contents(t, s)
	assert.Equal(t, before, after)

	p, err = plan(t, s, true, documents...)
	require.NoError(t, err)
	_, err = p.Apply(t.Context(), s)
	require.NoError(t, err)
	after, accepted := contents(t, s)
	assert.Equal(t, map[string]string{"host/same": "1", "host/changed": "2", "host/new": "2"}, after)
	assert.True(t, accepted)
}

func TestALargeImportCanBeResumed(t *testing.T) {
	documents := make([]store.Document, store.MaxWrites+1)
	for i := range documents {
		documents[i] = document("host/"+strconv.Itoa(i), "x")
	}
	s := holding(t, document("host/surplus", "1"))
	p, err := plan(t, s, true, documents...)
	require.NoError(t, err)
	_, err = s.Commit(t.Context(), store.Head{}, []store.Write{{Key: documents[store.MaxWrites].Key}})
	require.NoError(t, err)
	_, err = p.Apply(t.Context(), s)
	assert.ErrorContains(t, err, "after 1 of 2 commits")
	data, accepted := contents(t, s)
	assert.Equal(t, "1", data["host/surplus"], "deletes come last")
	assert.False(t, accepted)

	p, err = plan(t, s, true, documents...)
	require.NoError(t, err)
	assert.Equal(t, store.MaxWrites, p.Unchanged)
	_, err = p.Apply(t.Context(), s)
	require.NoError(t, err)
	data, _ = contents(t, s)
	assert.Len(t, data, len(documents))
}

func TestCommitsAreBoundedInSize(t *testing.T) {
	documents, data := make([]store.Document, 200), make([]byte, store.MaxDocumentSize)
	for i := range documents {
		documents[i] = store.Document{Key: store.Key{Kind: "host", Name: strconv.Itoa(i)}, Data: data}
	}
	p, err := backup.NewPlan(store.Changes{}, documents, false)
	require.NoError(t, err)
	require.Len(t, p.Commits, 2)
	assert.Len(t, p.Commits[0], 128<<20/store.MaxDocumentSize)
}
