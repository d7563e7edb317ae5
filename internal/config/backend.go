package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/tls/certs"
)

// maxSocketPath is what sockaddr_un holds on Linux.
const maxSocketPath = 107

func upstreamHeader() hcl.BlockHeaderSchema {
	return hcl.BlockHeaderSchema{Type: "upstream", LabelNames: []string{"address"}}
}

// backendPlace is a location whose backends are being decoded, and where they go.
type backendPlace struct {
	host     *route.Host
	location *route.Location
	all      map[route.BackendID]*route.Backend
}

// id is the same from one load to the next. Hosts may share a name if they
// listen apart, so their addresses are part of it.
func (p backendPlace) id(source route.Source) route.BackendID {
	id := source.String() + ":" + p.host.Name
	if len(p.host.Listen) > 0 && p.host.Transport() != route.RawTCP {
		id += "@" + strings.Join(slices.Sorted(slices.Values(p.host.Listen)), ",")
	}
	switch {
	case p.host.TCP == nil:
		id += p.location.Name()
	case p.host.TCP.Mode != route.ByPort:
		id += " tcp"
	}
	return route.BackendID(id)
}

// backends decodes the upstream or group blocks that are left in s. Each group starts from the settings in shared.
func (d decoder) backends(p backendPlace, shared *route.Backend, s section) {
	if len(s.blocks) == 0 {
		return
	}
	d.checkHashKey(p.host, shared, s)
	id := p.id(d.source)
	if !slices.ContainsFunc(s.blocks, func(b *hcl.Block) bool { return b.Type == "group" }) {
		p.location.Backend = id
		p.all[id] = d.backend(p.host, shared, s)
		return
	}
	if d.confined() && len(s.blocks) > maxGroups {
		d.errorf(s.blocks[maxGroups].DefRange, "a location outside the configuration file can have at most %d groups", maxGroups)
		return
	}
	clean, total := d.checkpoint(), 0
	for _, block := range s.blocks {
		if block.Type != "group" {
			d.errorf(block.DefRange, "an upstream beside groups has no weight among them: move it into a group")
			continue
		}
		name, backend := block.Labels[0], *shared
		split := route.Split{Name: name, Backend: id + route.BackendID(" #"+name)}
		if slices.ContainsFunc(p.location.Splits, func(other route.Split) bool { return other.Name == name }) {
			d.errorf(block.DefRange, "there is a group %q here already: rename one", name)
		}
		decoded := d.checkpoint()
		own := d.decode(block, []hcl.BlockHeaderSchema{upstreamHeader(), {Type: "steer"}}, &split, &backend)
		switch {
		case !decoded():
		case split.Backup && own.has("weight"):
			d.errorf(own.where("weight"), "weight has no effect on a backup: remove one of them")
		case !split.Backup && !own.has("weight"):
			d.errorf(own.at, "group needs weight: add it to the block")
		}
		d.steer(p, split, &own.blocks)
		if len(own.blocks) == 0 {
			d.errorf(own.at, `group %q has no upstream: add upstream "HOST:PORT" {}`, name)
		}
		d.checkHashKey(p.host, &backend, own)
		p.all[split.Backend] = d.backend(p.host, &backend, own)
		p.location.Splits, total = append(p.location.Splits, split), total+split.Weight
	}
	if clean() && total == 0 {
		d.errorf(s.at, "every group has the weight 0, so nothing would be served: raise one")
	}
}

// steer decodes the steer blocks of a group, and removes them from written.
func (d decoder) steer(p backendPlace, split route.Split, written *hcl.Blocks) {
	*written = slices.DeleteFunc(*written, func(block *hcl.Block) bool {
		if block.Type != "steer" {
			return false
		}
		clean, match := d.checkpoint(), new(route.Match)
		switch s := d.fill(block, nil, match); {
		case !clean():
		case p.host.TCP != nil:
			d.errorf(s.at, "steer has no effect in a tcp block, which sees no requests: remove it")
		case split.Backup:
			d.errorf(s.at, "steer has no effect on a backup: use weight = 0 for a group that gets only steered requests")
		case match.Specificity() == 0:
			d.errorf(s.at, "steer has no condition: set methods, headers, query or cookies, or remove the block")
		default:
			d.blame(s, match.Validate())
		}
		p.location.Steer = append(p.location.Steer, route.Steer{Match: match, Split: split.Name})
		return true
	})
}

// errorPages decodes a location's error_pages block.
func (d decoder) errorPages(p backendPlace, block *hcl.Block) {
	pages, backend := &route.ErrorPages{Backend: p.id(d.source) + " ?error_pages"}, route.NewBackend()
	s := d.decode(block, []hcl.BlockHeaderSchema{upstreamHeader()}, pages, backend)
	if len(s.blocks) == 0 {
		d.errorf(s.at, `error_pages has nowhere to get its pages: add upstream "HOST:PORT" {}`)
	}
	d.checkHashKey(p.host, backend, s)
	p.location.ErrorPages, p.all[pages.Backend] = pages, d.backend(p.host, backend, s)
}

// checkHashKey is not part of validation, which cannot tell a key that was written from one that was inherited.
func (d decoder) checkHashKey(host *route.Host, backend *route.Backend, s section) {
	switch {
	case s.has("hash_also") && backend.Balance != route.Hash:
		d.errorf(s.where("hash_also"), `hash_also has no effect without balance = "hash"`)
	case s.has("hash_also") && host.TCP != nil:
		d.errorf(s.where("hash_also"), `a TCP connection has only "client_ip" to hash by`)
	case !s.has("hash_by"):
	case backend.Balance != route.Hash:
		d.errorf(s.where("hash_by"), `hash_by has no effect without balance = "hash"`)
	case host.TCP != nil && backend.HashBy.Kind != route.ClientIPKey:
		d.errorf(s.where("hash_by"), `a TCP connection has only "client_ip" to hash by`)
	}
}

// backend adds the upstream blocks of s to backend, and returns it.
func (d decoder) backend(host *route.Host, backend *route.Backend, s section) *route.Backend {
	written := map[string]hcl.Range{}
	for _, block := range s.blocks {
		upstream, ok := d.upstream(host, block)
		if !ok {
			continue
		}
		if first, twice := written[upstream.Address]; twice {
			d.errorf(block.DefRange, "upstream %q is listed at %s already: remove one, and use weight to give it more requests", upstream.Address, origin(first))
		}
		written[upstream.Address] = block.DefRange
		backend.Upstreams = append(backend.Upstreams, upstream)
	}
	return backend
}

func (d decoder) upstream(host *route.Host, block *hcl.Block) (upstream route.Upstream, ok bool) {
	clean := d.checkpoint()
	upstream, err := route.ParseUpstream(block.Labels[0])
	if err != nil {
		d.errorf(block.DefRange, "%v", err)
		upstream.Weight = 1
	}
	d.checkSocket(block.Labels[0], block.DefRange)
	s := d.decode(block, nil, &upstream)
	if !clean() {
		return upstream, false
	}
	scheme, _, _ := strings.Cut(strings.ToLower(block.Labels[0]), "://")
	switch {
	case host.TCP == nil && s.has("proxy_protocol"):
		d.errorf(s.where("proxy_protocol"), "proxy_protocol names one client, but a connection for HTTP carries the requests of many: use X-Forwarded-For, or a tcp block")
	case host.TCP != nil && (upstream.Protocol != "" || strings.Contains(block.Labels[0], "://") && !upstream.Unix && upstream.Service() == ""):
		d.errorf(s.at, `a tcp block forwards bytes, whatever the protocol: write the upstream as "HOST:PORT", with a tls block if Sluice should encrypt`)
	case scheme == "h2c" && upstream.Protocol == route.HTTP1:
		d.errorf(s.where("protocol"), `protocol = "http1" contradicts h2c://: remove it, or write http://`)
	case !s.has("tls"):
	case scheme == "http" || scheme == "h2c":
		d.errorf(s.where("tls"), "a tls block contradicts %s://: remove it, or write https://", scheme)
	case (upstream.Unix || upstream.Service() != "") && upstream.TLS.ServerName == "" && !upstream.TLS.InsecureSkipVerify:
		d.errorf(s.where("tls"), "a socket or a TCP service has no name to verify its certificate against: set server_name")
	default:
		d.blame(s.nested["tls"], memoized(d.upstreamTLS, *upstream.TLS, checkUpstreamTLS))
	}
	// A name that starts with "@" is in Linux's abstract namespace, not in a directory.
	if upstream.Unix && !strings.HasPrefix(upstream.Address, "@") {
		upstream.Address = absolute(relativeTo(d.dir, upstream.Address))
		if len(upstream.Address) > maxSocketPath {
			d.errorf(s.at, "the socket's path %q is longer than the %d bytes that the system allows: move it", upstream.Address, maxSocketPath)
		}
	}
	return upstream, clean()
}

func checkUpstreamTLS(t route.UpstreamTLS) error {
	_, err := certs.ClientConfig(t)
	return err
}
