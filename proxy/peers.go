package proxy

import (
	"cmp"
	"reflect"

	"github.com/sluice/sluice/internal/route"
)

// settleServer gives a plan the file's server, which is nil if unchanged, filled in with the
// peers of the other sources. New settings rebuild every table, so equal peers make none.
func (c *catalog) settleServer(next *plan, written *route.Server) {
	next.written = cmp.Or(written, c.written)
	peers := next.change.peers
	changed := peers != nil && !reflect.DeepEqual(peers, c.stateOf(next.source).peers)
	if next.written == nil || next.written == c.written && !changed {
		return
	}
	next.server = next.written
	for source := route.Store; source > route.File; source-- {
		if source == next.source && changed {
			next.server = next.server.With(peers)
		} else {
			next.server = next.server.With(c.stateOf(source).peers)
		}
	}
}
