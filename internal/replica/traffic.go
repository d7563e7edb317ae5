package replica

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/report"
)

// TrafficPath is the route of the admin listener at which a replica tells of its requests to pods.
const TrafficPath = AskPath + "/traffic"

// Traffic asks the other replicas about the Kubernetes Services with those UIDs. It leaves
// out those that are known to have ended, though their heartbeats have not expired yet.
func (r *Roster) Traffic(ctx context.Context, services []string) ([]report.Traffic, error) {
	others, err := r.Others(ctx)
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers := make([]report.Traffic, len(others))
	var asking errgroup.Group
	asking.SetLimit(maxAsking)
	for i, other := range others {
		asking.Go(func() error {
			answers[i] = r.askTraffic(ctx, other, services)
			return nil
		})
	}
	_ = asking.Wait() // failures are in the answers
	return slices.DeleteFunc(answers, func(t report.Traffic) bool { return t.Replica == "" }), err
}

func (r *Roster) askTraffic(ctx context.Context, other report.Replica, services []string) report.Traffic {
	address, _ := netip.ParseAddrPort(other.Address)
	if other.Address == "" || address.Addr().IsLoopback() && machineOf(other.ID) != machineOf(r.mirror.ID) {
		return report.Traffic{Replica: other.ID, Error: "it has no admin listener that other machines can reach", Unreachable: true}
	}
	answer, err := fetch[report.Traffic](ctx, r, other, TrafficPath+"?services="+url.QueryEscape(strings.Join(services, ",")))
	switch {
	case errors.Is(err, syscall.ECONNREFUSED), err == nil && answer.Replica != other.ID:
		return report.Traffic{} // an admin listener outlasts its replica's last request
	case err != nil:
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return report.Traffic{Replica: other.ID, Error: err.Error()}
	}
	return answer
}
