package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
)

func document(t testing.TB, name, text string) store.Document {
	t.Helper()
	write, err := replica.Hosts().Put(store.Document{Key: replica.Hosts().Key(name)}, replica.StoredHost{Text: text})
	require.NoError(t, err)
	return store.Document{Key: write.Key, Version: 1, Data: write.Data}
}

func TestAHostThatCannotBeReadAnswers503AndTheRestApply(t *testing.T) {
	state := new(translator).translate([]store.Document{
		document(t, "good.test", "respond {}"),
		document(t, "invalid.test", "respnd {}"),
		{Key: replica.Hosts().Key("newer.test"), Version: 1, Data: []byte(`{"schema":2,"body":{}}`)},
	})
	require.Len(t, state.Hosts, 3)
	assert.Empty(t, state.Hosts[0].Fault)
	assert.Contains(t, state.Hosts[1].Fault, "respond")
	assert.Contains(t, state.Hosts[2].Fault, "upgrade")
	assert.Len(t, state.Problems, 2)
}

func TestANameBeatsAnAliasAndTheFirstAliasBeatsTheSecond(t *testing.T) {
	state := new(translator).translate([]store.Document{
		document(t, "a.test", `aliases = ["b.test", "shared.test"]`+"\nrespond {}"),
		document(t, "b.test", `aliases = ["shared.test", "own.test"]`+"\nrespond {}"),
	})
	assert.Equal(t, []string{"shared.test"}, state.Hosts[0].Aliases)
	assert.Equal(t, []string{"own.test"}, state.Hosts[1].Aliases)
	assert.Len(t, state.Problems, 2)
}

func TestOnlyWhatChangedIsParsedAgain(t *testing.T) {
	var hosts translator
	before := hosts.translate([]store.Document{document(t, "a.test", "respond {}"), document(t, "b.test", "respond {}")})
	after := hosts.translate([]store.Document{document(t, "a.test", "respond {}"), document(t, "b.test", "respond { status = 410 }")})
	assert.Same(t, before.Hosts[0], after.Hosts[0])
	assert.NotEqual(t, before.Hosts[1], after.Hosts[1], "though its version is the same")
}

func manyHosts(t testing.TB, n int) (documents []store.Document) {
	for i := range n {
		documents = append(documents, document(t, fmt.Sprintf("host-%05d.test", i), "location \"/\" {\n  upstream \"127.0.0.1:8080\" {}\n}"))
	}
	return documents
}

func TestHostsParsedSideBySideKeepTheirOrder(t *testing.T) {
	for _, n := range []int{0, 1, 101} {
		documents := manyHosts(t, n)
		state := new(translator).translate(documents)
		require.Len(t, state.Hosts, n)
		assert.Len(t, state.Backends, n)
		for i, host := range state.Hosts {
			assert.Equal(t, documents[i].Name, host.Name)
		}
	}
}

func BenchmarkStartWith10000Hosts(b *testing.B) {
	documents := manyHosts(b, 10_000)
	for b.Loop() {
		new(translator).translate(documents)
	}
}
