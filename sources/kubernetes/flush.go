package kubernetes

import (
	"maps"

	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// maxRounds is far above the longest chain of names: a ConfigMap of settings can name another of headers.
const maxRounds = 16

// flushWith flushes until supply, which hears of the names that are needed or no longer, has applied nothing more.
func flushWith(translator *translate.Translator, supply func(names map[translate.Named]bool) (applied bool)) translate.Result {
	result := translator.Flush()
	for names, round := result.Named, 1; len(names) > 0 && supply(names) && round < maxRounds; round++ {
		next := translator.Flush()
		names = next.Named
		merge(&result, next)
	}
	return result
}

// merge makes one result of two that follow each other. Named is left out, as each is acted on at once.
func merge(result *translate.Result, next translate.Result) {
	maps.Copy(result.Hosts, next.Hosts)
	maps.Copy(result.Backends, next.Backends)
	maps.Copy(result.Problems, next.Problems)
	maps.Copy(result.Verdicts, next.Verdicts)
	maps.Copy(result.Owners, next.Owners)
	if next.Peers != nil {
		result.Peers = next.Peers
	}
	if next.Settings != nil {
		result.Settings = next.Settings
	}
}
