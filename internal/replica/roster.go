package replica

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/report"
)

const (
	askTimeout = 2 * time.Second
	// maxAsking leaves room beside the replicas of a lost node, which use up their whole timeout.
	maxAsking = 128
	maxAnswer = 16 << 20
)

// AskPath is the route of the admin listener at which a replica describes itself.
const AskPath = "/api/v1/replica"

// Roster tells the other replicas of this one, and finds them.
type Roster struct {
	mirror *Mirror
	secret *Secret
	self   func() report.Replica
	shared bool
	client http.Client

	beatNow chan struct{}
	// askable says that the last heartbeat had an address which other machines can reach.
	askable atomic.Bool

	countNow  chan struct{}
	counting  atomic.Bool
	count     atomic.Int64
	addresses atomic.Pointer[[]netip.AddrPort] // nil until they are first asked for
}

// NewRoster returns a roster. Self describes this process, but for its ID. Unless
// shared is set, the process is taken to be alone, and writes nothing.
func NewRoster(m *Mirror, self func() report.Replica, shared bool) *Roster {
	r := &Roster{mirror: m, secret: NewSecret(m, "replicas"), self: self, shared: shared}
	r.beatNow, r.countNow = make(chan struct{}, 1), make(chan struct{}, 1)
	r.client.Transport = &http.Transport{DisableKeepAlives: true}
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return r
}

// Self describes this replica.
func (r *Roster) Self() report.Replica {
	self := r.self()
	self.ID = r.mirror.ID
	return self
}

// List returns the replicas by id, each asked for its current state. With
// [ErrUnavailable], it still returns this one.
func (r *Roster) List(ctx context.Context) ([]report.Replica, error) {
	self := r.Self()
	self.Self = true
	others, err := r.Others(ctx)
	replicas := append([]report.Replica{self}, others...)
	if err != nil {
		return replicas, err
	}

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(maxAsking)
	for i := range replicas {
		if other := &replicas[i]; !other.Self && other.Address != "" {
			asking.Go(func() error {
				if err := r.ask(ctx, other); err != nil {
					other.Error = err.Error()
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // failures are in the replicas
	slices.SortFunc(replicas, func(a, b report.Replica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas, nil
}

// Others returns the last heartbeats of the other replicas, or [ErrUnavailable].
func (r *Roster) Others(ctx context.Context) (others []report.Replica, _ error) {
	if !r.shared {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	heartbeats, err := r.mirror.store.ListExpiring(ctx, heartbeatKind)
	if err != nil {
		return nil, unavailable(err)
	}
	delete(heartbeats, r.mirror.ID)
	for id, data := range heartbeats {
		var other report.Replica
		if json.Unmarshal(data, &other) != nil {
			other = report.Replica{Error: "its heartbeat cannot be read"}
		}
		other.ID = id
		others = append(others, other)
	}
	return others, nil
}

func (r *Roster) ask(ctx context.Context, other *report.Replica) error {
	answer, err := fetch[report.Replica](ctx, r, *other, AskPath)
	if err == nil && answer.ID != other.ID {
		err = errAnother
	} else if err == nil {
		*other = answer
	}
	return err
}

var errAnother = errors.New("another process answers at its address")

// fetch reads a route of another replica's admin listener.
func fetch[T any](ctx context.Context, r *Roster, other report.Replica, target string) (answer T, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+other.Address+target, nil)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+r.tokenFor(other.ID))
	response, err := r.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s answered %d", other.Address, response.StatusCode)
	case json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer) != nil:
		return answer, errAnother
	}
	return answer, nil
}

// tokenFor opens one replica only, so whoever has taken over its address learns nothing of use.
func (r *Roster) tokenFor(id string) string {
	mac := hmac.New(sha256.New, r.secret.Value())
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil))
}

// Admits reports whether a bearer token at [AskPath] or [TrafficPath] is another replica's.
func (r *Roster) Admits(token string) bool {
	return r.shared && hmac.Equal([]byte(token), []byte(r.tokenFor(r.mirror.ID)))
}
