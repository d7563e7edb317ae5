package route

// Budgets bound what all blocks of the process may hold together.
type Budgets struct {
	Cache        Size `setting:"cache"`
	BufferMemory Size `setting:"buffer_memory"`
	BufferDisk   Size `setting:"buffer_disk"`
	Mirror       Size `setting:"mirror"`
	Compress     Size `setting:"compress"`
	RateLimit    Size `setting:"rate_limit"`
	Providers    Size `setting:"providers"`
}

// fitted stands for a budget that [Budgets.Within] chooses. It cannot be written.
const fitted Size = -1

// SetDefaults fills in what a user may leave out.
func (b *Budgets) SetDefaults() {
	*b = Budgets{Cache: fitted, BufferMemory: fitted, BufferDisk: 4 * GiB, Mirror: fitted, Compress: fitted, RateLimit: fitted, Providers: fitted}
}

// Within sizes the budgets that were left out, for a process that may use so much
// memory. They get at most a third: routes, connections and garbage need the rest.
func (b Budgets) Within(memory Size) Budgets {
	defaults := map[*Size]Size{
		&b.Cache: 256 * MiB, &b.BufferMemory: 64 * MiB, &b.Mirror: 32 * MiB,
		&b.Compress: 256 * MiB, &b.RateLimit: 64 * MiB, &b.Providers: 64 * MiB,
	}
	var total Size
	for _, size := range defaults {
		total += size
	}
	for budget, size := range defaults {
		if *budget == fitted {
			*budget = size * min(total, memory/3) / total
		}
	}
	return b
}
