package nginx

import "github.com/sluice/sluice/internal/route"

func (r *reader) reach() Reach {
	reach := Reach{Protocol: r.protocol, ViaService: r.viaService, TLS: r.upstreamTLS, Backend: route.NewBackend()}
	if !r.verifyUpstream {
		reach.TLS.CA, reach.TLS.InsecureSkipVerify = "", true
	}
	switch backend := reach.Backend; {
	case len(r.hashBy) > 0:
		backend.Balance, backend.HashBy, backend.HashAlso = route.Hash, r.hashBy[0], r.hashBy[1:]
	case r.balance == "round_robin":
		backend.Balance = route.RoundRobin
	}
	_, ownBalance := r.value("load-balance")
	r.canary.Balances = ownBalance || len(r.hashBy) > 0
	return reach
}

func (r *reader) stickiness() *route.Sticky {
	if !r.affinity {
		return nil
	}
	sticky := r.sticky
	if sticky.Path == "" {
		// A regular expression is no path that a browser would send the cookie to.
		if sticky.Path = r.place.Path; r.place.Regexps || sticky.Validate() != nil {
			sticky.Path = "/"
		}
	}
	return &sticky
}
