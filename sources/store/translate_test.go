package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
)

func document(t testing.TB, name, text string) store.Document {
	t.Helper()
	write, err := replica.Hosts().Put(store.Document{Key: replica.Hosts().Key(name)}, replica.StoredHost{Text: text})
	require.NoError(t, err)
	return store.Document{Key: write.Key, Version: 1, Data: write.Data}
}

func stateOf(documents []store.Document) route.State {
	return route.State{}.With(new(translator).translate(documents, nil))
}

func TestADocumentUnderAnotherSpellingDoesNotTakeItsHost(t *testing.T) {
	state := stateOf([]store.Document{document(t, "A.test", "respond {}"), document(t, "a.test", "respond {}")})
	require.Len(t, state.Hosts, 2)
	assert.Contains(t, state.Hosts[0].Fault, `must be written "a.test"`)
	assert.Empty(t, state.Hosts[1].Fault)
}

func TestAHostThatCannotBeReadAnswers503AndTheRestApply(t *testing.T) {
	state := stateOf([]store.Document{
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
	state := stateOf([]store.Document{
		document(t, "a.test", `aliases = ["b.test", "shared.test"]`+"\nrespond {}"),
		document(t, "b.test", `aliases = ["shared.test", "own.test"]`+"\nrespond {}"),
	})
	assert.Equal(t, []string{"shared.test"}, state.Hosts[0].Aliases)
	assert.Equal(t, []string{"own.test"}, state.Hosts[1].Aliases)
	assert.Len(t, state.Problems, 2)
}

func TestOnlyWhatChangedIsSent(t *testing.T) {
	var hosts translator
	hosts.translate([]store.Document{document(t, "a.test", "respond {}"), document(t, "b.test", "respond {}")}, nil)
	change := hosts.translate([]store.Document{document(t, "a.test", "respond {}"), document(t, "b.test", "respond { status = 410 }")}, nil)
	assert.Len(t, change.Hosts, 1)
	assert.NotNil(t, change.Hosts["b.test"], "though its version is the same")
}

func TestChangesComeToWhatAFreshTranslationWould(t *testing.T) {
	texts := []string{
		"respnd {}", `aliases = ["c.test"]` + "\nrespond {}", `aliases = ["shared.test"]` + "\nrespond {}",
		"location \"/\" {\n  upstream \"127.0.0.1:1\" {}\n}", "location \"/a\" {\n  upstream \"127.0.0.1:2\" {}\n}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var hosts translator
	var state route.State
	var chosen [3]int
	for step := range 200 {
		chosen[random.IntN(len(chosen))] = random.IntN(len(texts) + 1)
		var documents []store.Document
		for i, name := range []string{"a.test", "b.test", "c.test"} {
			if chosen[i] < len(texts) {
				documents = append(documents, document(t, name, texts[chosen[i]]))
			}
		}
		storeErr := []error{nil, errors.New("down")}[random.IntN(2)]
		state = state.With(hosts.translate(documents, storeErr))
		require.Equal(t, route.State{}.With(new(translator).translate(documents, storeErr)), state, "step %d", step)
	}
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
		state := stateOf(documents)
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
		new(translator).translate(documents, nil)
	}
}
