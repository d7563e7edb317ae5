package routes

import (
	"bytes"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/store"
)

// reviewNames gives each name to one stored host. A new alias takes the guard
// exclusively, so writers without aliases never get in each other's way.
func (r *Rules) reviewNames(p *manifest.Plan) error {
	written := p.Written(stored().Name)
	if len(written) == 0 {
		return nil
	}
	claims := r.aliasesOf(written, nil)
	if err := p.Guard("routenames", len(claims) > 0); err != nil {
		return err
	}
	r.mu.Lock()
	r.aliases = r.aliasesOf(p.Kept(stored().Name), r.aliases)
	kept := r.aliases
	r.mu.Unlock()

	owners := map[string]string{}
	for _, host := range slices.Sorted(maps.Keys(kept)) {
		for _, alias := range kept[host].names {
			owners[alias] = host
		}
	}
	for _, d := range written {
		for _, name := range append([]string{d.Name}, claims[d.Name].names...) {
			owner := owners[name]
			if name != d.Name && p.Get(stored().Key(name)).Data != nil {
				owner = name
			}
			if owner != "" && owner != d.Name {
				return p.Refuse(d.Key, manifest.Errorf(manifest.NameTaken, "", "the name %s belongs to the stored host %s: remove it from one of them", name, owner))
			}
			owners[name] = d.Name
		}
	}
	return nil
}

type parsedAliases struct {
	data  []byte
	names []string
}

// aliasesOf leaves out the hosts that cannot have any, and parses only those that known lacks.
func (r *Rules) aliasesOf(documents []store.Document, known map[string]parsedAliases) map[string]parsedAliases {
	found := map[string]parsedAliases{}
	for _, d := range documents {
		// In HCL's JSON syntax, an escape can spell the word.
		if !bytes.Contains(d.Data, []byte("aliases")) && !bytes.Contains(d.Data, []byte(`\\u`)) {
			continue
		}
		parsed := known[d.Name]
		if !bytes.Equal(parsed.data, d.Data) {
			parsed = parsedAliases{data: d.Data}
			// A host that cannot be read serves no alias.
			if b, err := stored().Decode(d); err == nil {
				if state, err := r.parse(d.Name, b.Text); err == nil {
					parsed.names = state.Hosts[0].Aliases
				}
			}
		}
		found[d.Name] = parsed
	}
	return found
}
