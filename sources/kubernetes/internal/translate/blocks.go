package translate

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

const blocksAnnotation = ownPrefix + "/blocks"

// addBlocks applies the annotations to every path, or else closes them all.
func (b *bidder) addBlocks() {
	completed := b.completeClaims()
	for host, bid := range b.bids {
		if b.fault == "" && completed != nil {
			bid.claims = completed[host]
		}
		for i := range bid.claims {
			c := &bid.claims[i]
			if b.fault != "" && !c.isCover() && !c.isSolver() {
				c.location.Fault = b.fault
			}
			c.location.Plain = c.isChallenge() && len(c.location.Blocks) == 0
		}
	}
}

// completeClaims returns the claims of each host as the annotations make them, or nil if that leaves them as they are.
func (b *bidder) completeClaims() map[string][]claim {
	if b.fault != "" || b.notes == (annotations{tls: b.notes.tls}) {
		return nil
	}
	secret, ok := b.authSecret()
	if !ok || !b.blocksFit(secret) {
		return nil
	}
	completed := map[string][]claim{}
	for _, host := range slices.Sorted(maps.Keys(b.bids)) {
		for _, c := range b.bids[host].claims {
			claims, err := b.complete(c, secret)
			if invalid, ok := errors.AsType[*config.Error](err); ok {
				b.skipf("of an error in %s: %s", invalid.First.Origin, invalid.First.Message)
				return nil
			} else if err != nil {
				b.skipf("of an error in %s: %v", blocksAnnotation, err)
				return nil
			}
			completed[host] = append(completed[host], claims...)
		}
	}
	return completed
}

// complete returns a claim with its blocks, and then those for the paths that the blocks own.
func (b *bidder) complete(c claim, secret *config.AuthSecret) ([]claim, error) {
	if c.isCover() || c.isSolver() {
		return []claim{c}, nil
	}
	locations, settings, err := config.ParseLocation(c.host, c.location.Path, b.notes.blocks,
		config.Untrusted{Source: route.Kubernetes, Origin: blocksAnnotation, Secret: secret})
	if err != nil {
		return nil, err
	}
	if err := checkTenant(locations[0], settings, secret); err != nil {
		return nil, err
	}
	claims := make([]claim, len(locations))
	for i, location := range locations {
		location.Origin, location.Namespace, location.Tenant = b.origin, b.ingress.Namespace, true
		pattern, _ := location.Path.Parse() // ParseLocation has
		claims[i] = c
		claims[i].location, claims[i].key = location, pattern.Key()+location.Match.Key()
		switch {
		case i > 0:
			claims[i].backend, claims[i].owner = nil, location.Blocks[0].Settings.(route.PathOwner)
		case settings == nil:
			claims[i].backend = nil
		default:
			claims[i].reach = b.reach(settings)
		}
	}
	return claims, nil
}

// checkTenant passes over basic_auth while its accounts are in a Secret that is not at hand.
func checkTenant(location route.Location, settings *route.Backend, secret *config.AuthSecret) error {
	if secret.Unseen {
		location.Blocks = slices.DeleteFunc(slices.Clone(location.Blocks), func(block route.Block) bool {
			_, needsAccounts := block.Settings.(*route.BasicAuth)
			return needsAccounts
		})
	}
	return route.CheckTenant(&location, settings)
}

// reach returns nil for the defaults, so that Ingresses share a backend where they can.
func (b *bidder) reach(settings *route.Backend) *reach {
	r := &reach{viaService: b.notes.upstream == "service", protocol: b.notes.protocol, caSecret: b.notes.caSecret, settings: settings}
	if reflect.DeepEqual(r, defaultReach()) {
		return nil
	}
	return r
}
