package replica

import (
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store"
)

const (
	heartbeatKind = "replica"
	// heartbeatEvery is long, so that 200 replicas cost the store under 10 writes a second.
	heartbeatEvery = 30 * time.Second
	heartbeatTTL   = 90 * time.Second
	// A few replicas count each other often. Many take longer, so that all together list under 7 times a second.
	countEvery      = 2 * time.Second
	countPerReplica = 150 * time.Millisecond
	// locateEvery takes the place of countEvery while only addresses are wanted.
	locateEvery = 10 * time.Second
)

// Changed says that Self has. A replica that cannot be asked then sends a heartbeat
// early, and so does one whose store is in trouble and may have lost the last.
func (r *Roster) Changed() {
	if !r.askable.Load() || r.mirror.Health().Err != nil {
		loop.Wake(r.beatNow)
	}
}

// Count returns how many replicas were last seen alive, without waiting. They are counted from the first call on.
func (r *Roster) Count() int {
	if !r.counting.Load() && !r.counting.Swap(true) {
		loop.Wake(r.countNow)
	}
	return max(1, int(r.count.Load()))
}

// Addresses returns where the other replicas' admin listeners were last seen,
// without waiting. They are looked for from the first call on.
func (r *Roster) Addresses() []netip.AddrPort {
	if r.addresses.Load() == nil && r.addresses.CompareAndSwap(nil, new([]netip.AddrPort)) {
		loop.Wake(r.countNow)
	}
	return *r.addresses.Load()
}

// Run sends heartbeats until ctx ends, and then signs off.
func (r *Roster) Run(ctx context.Context) {
	if !r.shared {
		return
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	r.secret.Value()
	tasks.Go(func() { r.secret.Run(ctx) })
	tasks.Go(func() { r.keepCount(ctx) })
	for tidied := false; ctx.Err() == nil; {
		pause := heartbeatEvery
		if r.beat(ctx) != nil {
			pause = 2 * retryEvery
		} else if !tidied {
			tidied = r.removePredecessors(ctx) == nil
		}
		wait(ctx, nil, 100*time.Millisecond) // a burst of changes shares one heartbeat
		wait(ctx, r.beatNow, pause)
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.signOff(parting, r.mirror.ID) // otherwise it expires
}

func (r *Roster) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	self := r.Self()
	address, _ := netip.ParseAddrPort(self.Address) // a name is taken to be reachable
	r.askable.Store(self.Address != "" && !address.Addr().IsLoopback())
	data, err := json.Marshal(self)
	if err != nil {
		return err
	}
	return r.mirror.store.SetExpiring(ctx, store.Key{Kind: heartbeatKind, Name: self.ID}, data, heartbeatTTL)
}

func (r *Roster) signOff(ctx context.Context, id string) error {
	return r.mirror.store.SetExpiring(ctx, store.Key{Kind: heartbeatKind, Name: id}, nil, 0)
}

// removePredecessors signs off for the processes that had this one's port on this
// machine, and so are dead. They would be counted and waited for until they expire.
func (r *Roster) removePredecessors(ctx context.Context) error {
	self := r.Self()
	if self.Address == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	heartbeats, err := r.mirror.store.ListExpiring(ctx, heartbeatKind)
	if err != nil {
		return err
	}
	for id, data := range heartbeats {
		var other report.Replica
		if id != self.ID && machineOf(id) == machineOf(self.ID) && json.Unmarshal(data, &other) == nil && other.Address == self.Address {
			if err := r.signOff(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// machineOf returns the name that an id was made from.
func machineOf(id string) string { return id[:max(0, strings.LastIndexByte(id, '-'))] }

func (r *Roster) keepCount(ctx context.Context) {
	select {
	case <-r.countNow:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		pause := countEvery
		if r.recount(ctx) && !r.counting.Load() {
			pause = locateEvery
		}
		wait(ctx, r.countNow, max(pause, time.Duration(r.count.Load())*countPerReplica))
	}
}

// recount keeps the last count while the store is down or replaced: the replicas are still there.
func (r *Roster) recount(ctx context.Context) (ok bool) {
	if r.mirror.Health().Err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	heartbeats, err := r.mirror.store.ListExpiring(ctx, heartbeatKind)
	if err != nil {
		return false
	}
	delete(heartbeats, r.mirror.ID) // it counts, whether or not its first heartbeat has arrived
	r.count.Store(int64(len(heartbeats)) + 1)
	r.addresses.Store(new(addressesIn(heartbeats)))
	return true
}

func addressesIn(heartbeats map[string][]byte) (addresses []netip.AddrPort) {
	for _, data := range heartbeats {
		var other report.Replica
		if json.Unmarshal(data, &other) != nil {
			continue
		}
		if address, err := netip.ParseAddrPort(other.Address); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
