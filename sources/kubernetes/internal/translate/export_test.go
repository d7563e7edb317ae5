package translate

// Entries counts all that the translator remembers.
func (t *Translator) Entries() int {
	return len(t.ingresses) + len(t.services) + len(t.secrets) + len(t.slices) + len(t.slicesOf) + len(t.reserved) +
		len(t.named) + len(t.needed) + len(t.intents) + len(t.bids) + len(t.hosts) + len(t.backends) +
		len(t.graph.readers) + len(t.graph.reads) + len(t.graph.invalid) + len(t.ledger.byStep) + len(t.ledger.byOrigin)
}
