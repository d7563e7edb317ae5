package config

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

// Untrusted says where HCL comes from that is not the operator's own file: the
// API, a label or an annotation. Such text is bounded, holds only literal
// values, and reaches nothing outside itself.
type Untrusted struct {
	Source route.Source
	// Origin names the text in messages, which add the line.
	Origin string
	// LetsEncrypt is nil while automatic certificates are off.
	LetsEncrypt *LetsEncrypt
	// Secret, if not nil, is the only place that credentials may come from.
	Secret *AuthSecret
}

func (u Untrusted) decoder() decoder {
	return decoder{newReport(), &scope{source: u.Source, letsEncrypt: u.LetsEncrypt, eval: &hcl.EvalContext{}}, newMemo()}
}

// ParseHost reads the inside of a host block, in HCL or, if it starts with "{",
// in HCL's JSON syntax. It returns one host with its backends, and warnings as
// problems. Any error is an [*Error].
func ParseHost(name, text string, u Untrusted) (route.State, error) {
	d, whole := u.decoder(), hcl.Range{Filename: cmp.Or(u.Origin, name)}
	state := route.State{Backends: map[route.BackendID]*route.Backend{}}
	if body := d.parseUntrusted(whole.Filename, text, strictLines); body != nil {
		host := d.host(&hcl.Block{Type: "host", Labels: []string{name}, Body: body, DefRange: whole}, state.Backends)
		state.Hosts, state.Problems = []*route.Host{host.Host}, d.warnings
	}
	if len(d.faults) > 0 {
		return route.State{}, d.asError(nil)
	}
	return state, nil
}

// ParseLocation reads the inside of a location whose upstreams the caller finds.
// A block may stand on one line with several settings.
//
// The first location is the one at path, with no backend id yet; the others are
// those that its blocks own. The backend has no upstreams, and is nil if a block
// answers instead. Any error is an [*Error].
func ParseLocation(hostName string, path route.Path, text string, u Untrusted) (locations []route.Location, backend *route.Backend, err error) {
	d, whole := u.decoder(), hcl.Range{Filename: cmp.Or(u.Origin, hostName)}
	host := &route.Host{Name: hostName}
	if u.Secret != nil {
		d.auth = &authUse{AuthSecret: *u.Secret}
	}
	if body := d.parseUntrusted(whole.Filename, text, sharedLines); body != nil {
		backend = d.loneLocation(host, path, &hcl.Block{Type: "location", Labels: []string{path.Text}, Body: body, DefRange: whole})
		d.checkSecretUsed(whole)
	}
	if len(d.faults) > 0 {
		return nil, nil, d.asError(nil)
	}
	return host.Locations, backend, nil
}

func (d decoder) loneLocation(host *route.Host, path route.Path, block *hcl.Block) *route.Backend {
	clean := d.checkpoint()
	location, backend, s := d.locationSettings(block)
	for _, upstream := range s.blocks {
		d.errorf(upstream.DefRange, "%s cannot be written here, as the upstreams are the containers or the Service's endpoints: remove it", upstream.Type)
	}
	if s.has("allow_http") {
		d.errorf(s.where("allow_http"), "allow_http cannot be written here, as the host's TLS is set elsewhere: remove it")
	}
	if clean() && path.Exact && s.has("exact") && !location.Path.Exact {
		d.errorf(s.where("exact"), "exact = false contradicts the path, which is exact: remove it")
	}
	location.Path.Exact, location.Path.Literal = path.Exact || location.Path.Exact, path.Literal
	if !d.weighPath(path, s.at) || !clean() {
		return nil
	}
	pattern, err := location.Path.Parse()
	if err != nil {
		d.errorf(s.at, "%v", err)
		return nil
	}
	d.checkChain(route.EffectiveBlocks(nil, location.Blocks), pattern, s.at)
	host.Locations = []route.Location{location}
	d.addOwnedPaths(host, nil, s.at)
	if responds(location.Blocks) {
		d.checkAnswer(host, location, s)
		return nil
	}
	d.checkHashKey(host, backend, s)
	return backend
}

// confined reports whether the HCL is kept from the machine's ports and sockets, as all but the file's is.
func (s *scope) confined() bool { return s.source != route.File || s.untrusted() }

func (s *scope) untrusted() bool { return s.files == nil }

// checkConfined refuses the settings of a host that only the operator's file may have.
func (d decoder) checkConfined(s section) {
	if !d.confined() {
		return
	}
	if s.has("listen") {
		d.errorf(s.where("listen"), "listen opens a port of the machine, which only the configuration file may do: remove it to use the server's addresses")
	}
	if s.has("locked") {
		d.errorf(s.where("locked"), "locked keeps other sources from replacing a host of the configuration file, and works only there: remove it")
	}
	if locations := slices.DeleteFunc(slices.Clone(s.blocks), func(b *hcl.Block) bool { return b.Type != "location" }); len(locations) > maxLocations {
		d.errorf(locations[maxLocations].DefRange, "a host outside the configuration file can have at most %d locations", maxLocations)
	}
}

func (d decoder) checkSocket(address string, at hcl.Range) {
	if upstream, _ := route.ParseUpstream(address); upstream.Unix && d.confined() {
		d.errorf(at, `a unix socket would open the machine's own services to requests, so only the configuration file may name one: use "HOST:PORT"`)
	} else if upstream.Service() != "" && d.confined() && d.source != route.Store {
		d.errorf(at, "a TCP service is the operator's to publish, so only the configuration file and the admin API may name one")
	}
}
