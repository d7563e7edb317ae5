package upstream

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/route"
)

// The system's resolver does not tell a record's lifetime, so names are asked again at a fixed pace.
const (
	resolveEvery   = 5 * time.Second
	resolveRetry   = time.Second
	resolveTimeout = 5 * time.Second
)

// name is a host name that upstreams use. The registry's mutex guards it.
type name struct {
	addrs   []netip.Addr
	users   map[*backend]bool
	stop    context.CancelFunc
	pending chan struct{} // closed and dropped after the first lookup
}

// hostToResolve returns the upstream's host and port, if the host is a name.
func hostToResolve(upstream route.Upstream) (host, port string, ok bool) {
	host, port, err := net.SplitHostPort(upstream.Address)
	if upstream.Unix || upstream.Service() != "" || err != nil {
		return "", "", false
	}
	_, err = netip.ParseAddr(host)
	return host, port, err != nil
}

func namesOf(spec *route.Backend) map[string]bool {
	names := map[string]bool{}
	for _, upstream := range spec.Upstreams {
		if host, _, ok := hostToResolve(upstream); ok {
			names[host] = true
		}
	}
	return names
}

// addressesOf returns what to dial for an upstream, and a channel while that is not yet known.
func (r *Registry) addressesOf(upstream route.Upstream) (addresses []string, pending <-chan struct{}) {
	host, port, ok := hostToResolve(upstream)
	if !ok {
		return []string{upstream.Address}, nil
	}
	for _, addr := range r.names[host].addrs {
		addresses = append(addresses, net.JoinHostPort(addr.String(), port))
	}
	return addresses, r.names[host].pending
}

// followNames makes hosts the names that the backend follows.
func (r *Registry) followNames(b *backend, hosts map[string]bool) {
	for host := range hosts {
		if r.names[host] == nil {
			ctx, stop := context.WithCancel(context.Background())
			n := &name{users: map[*backend]bool{}, stop: stop, pending: make(chan struct{})}
			r.names[host] = n
			r.tasks.Go(func() { r.resolve(ctx, host, n) })
		}
		r.names[host].users[b] = true
	}
	for host := range b.names {
		if n := r.names[host]; !hosts[host] {
			if delete(n.users, b); len(n.users) == 0 {
				n.stop()
				delete(r.names, host)
			}
		}
	}
	b.names = hosts
}

// resolve keeps a name current. A failed lookup leaves the last addresses in use.
func (r *Registry) resolve(ctx context.Context, host string, n *name) {
	for failing := false; ; {
		lookupCtx, cancel := context.WithTimeout(ctx, resolveTimeout)
		addrs, err := r.lookup(lookupCtx, host)
		cancel()
		r.resolved(n, addrs)

		pause := resolveEvery
		if err != nil {
			pause = resolveRetry
			if !failing && ctx.Err() == nil {
				r.log.Warn("upstream name does not resolve", "name", host, "error", err)
			}
		} else if failing {
			r.log.Info("upstream name resolves again", "name", host)
		}
		failing = err != nil
		if !loop.Sleep(ctx, pause) {
			return
		}
	}
}

func (r *Registry) resolved(n *name, addrs []netip.Addr) {
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	slices.SortFunc(addrs, netip.Addr.Compare)

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(addrs) == 0 {
		addrs = n.addrs
	}
	if n.pending != nil {
		defer close(n.pending)
	} else if slices.Equal(addrs, n.addrs) {
		return
	}
	n.addrs, n.pending = addrs, nil
	for b := range n.users {
		r.refresh(b)
	}
}
