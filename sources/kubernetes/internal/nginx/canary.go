package nginx

import (
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// Canary says which of a main Ingress's requests another takes.
type Canary struct {
	on                     bool
	header, value, pattern string
	cookie                 string
	weight, total          int
	// Balances is set if it has its own way to choose among its pods.
	Balances bool
}

// The bounds of canary-weight-total.
const (
	leastTotal = 100
	mostTotal  = 1_000_000
)

// The names of the two groups, which sticky cookies hold.
const (
	MainSplit   = "main"
	canarySplit = "canary"
)

// Split shares a location between two backends.
func (c *Canary) Split(main, canary route.BackendID) ([]route.Split, []route.Steer) {
	weight := min(c.weight, c.total)
	splits := []route.Split{{Name: MainSplit, Weight: c.total - weight, Backend: main}, {Name: canarySplit, Weight: weight, Backend: canary}}
	if weight == c.total {
		// The main pods take over whenever the canary has none, even at full weight.
		splits = append(splits, route.Split{Name: "standby", Backend: main, Backup: true})
	}
	var steers []route.Steer
	byHeader := func(pattern, split string) {
		steers = append(steers, route.Steer{Match: &route.Match{Headers: map[string]route.ValuePattern{c.header: route.ValuePattern(pattern)}}, Split: split})
	}
	byCookie := func(value route.ValuePattern, split string) {
		steers = append(steers, route.Steer{Match: &route.Match{Cookies: map[string]route.ValuePattern{c.cookie: value}}, Split: split})
	}
	switch {
	case c.header == "":
	case c.value == string(route.AnyValue) || strings.HasPrefix(c.value, "^"):
		byHeader(exactly(c.value), canarySplit)
	case c.value != "":
		byHeader(c.value, canarySplit)
	case c.pattern != "":
		byHeader(anywhere(c.pattern, false), canarySplit)
	default:
		byHeader("always", canarySplit)
		byHeader("never", MainSplit)
	}
	if c.cookie != "" {
		byCookie("always", canarySplit)
		byCookie("never", MainSplit)
	}
	return splits, steers
}

// readCanary applies a change only if the rules that come of it can be run.
func (r *reader) readCanary(change func(*Canary)) error {
	canary := r.canary
	change(&canary)
	_, steers := canary.Split("", "")
	for _, steer := range steers {
		if err := steer.Match.Validate(); err != nil {
			return err
		}
		if err := route.CheckTenant(&route.Location{Match: steer.Match}, nil); err != nil {
			return err
		}
	}
	r.canary = canary
	return nil
}

func (r *reader) readCanaryHeader(value string) error {
	if !r.settings.underscores {
		value = fieldName(value) // nginx looks it up by a variable, and never sees an underscore
	}
	return r.readCanary(func(c *Canary) { c.header = value })
}

func (r *reader) readCanaryPattern(value string) error {
	if r.canary.value != "" {
		return ignoredf("canary-by-header-value comes first")
	}
	return r.readCanary(func(c *Canary) { c.pattern = value })
}
