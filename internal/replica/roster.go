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
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store"
)

// A heartbeat is rare, so that 200 replicas cost the store under 10 writes a second.
const (
	heartbeatKind  = "replica"
	heartbeatEvery = 30 * time.Second
	heartbeatTTL   = 90 * time.Second
	askTimeout     = 2 * time.Second
	maxAsking      = 32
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

	wake     chan struct{}
	counting atomic.Bool
	count    atomic.Int64
}

// NewRoster returns a roster. Self describes this process, but for its ID. Unless
// shared is set, the process is taken to be alone, and writes nothing.
func NewRoster(m *Mirror, self func() report.Replica, shared bool) *Roster {
	r := &Roster{mirror: m, secret: NewSecret(m, "replicas"), self: self, shared: shared, wake: make(chan struct{}, 1)}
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

// Changed says that Self has. A replica that cannot be asked then sends a heartbeat early.
func (r *Roster) Changed() {
	if r.self().Address == "" {
		signal(r.wake)
	}
}

// Count returns how many replicas were alive at the last heartbeat, without waiting. Only a replica that asks counts them.
func (r *Roster) Count() int {
	if !r.counting.Load() && !r.counting.Swap(true) {
		signal(r.wake)
	}
	return max(1, int(r.count.Load()))
}

// Run sends heartbeats until ctx ends, and then signs off.
func (r *Roster) Run(ctx context.Context) {
	if !r.shared {
		return
	}
	following := make(chan struct{})
	go func() {
		defer close(following)
		r.secret.Value()
		r.secret.Run(ctx)
	}()
	for ctx.Err() == nil {
		pause := heartbeatEvery
		if r.beat(ctx) != nil {
			pause = 2 * retryEvery
		}
		wait(ctx, nil, 100*time.Millisecond) // a burst of changes shares one heartbeat
		wait(ctx, r.wake, pause)
	}
	<-following
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.mirror.store.SetExpiring(ctx, store.Key{Kind: heartbeatKind, Name: r.mirror.ID}, nil, 0) // otherwise it expires
}

func (r *Roster) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	data, err := json.Marshal(r.Self())
	if err == nil {
		err = r.mirror.store.SetExpiring(ctx, store.Key{Kind: heartbeatKind, Name: r.mirror.ID}, data, heartbeatTTL)
	}
	if err != nil || !r.counting.Load() {
		return err
	}
	heartbeats, err := r.mirror.store.ListExpiring(ctx, heartbeatKind)
	if err == nil {
		r.count.Store(int64(len(heartbeats)))
	}
	return err
}

// List returns the replicas by id, each asked for its current state. With
// [ErrUnavailable], it still returns this one.
func (r *Roster) List(ctx context.Context) ([]report.Replica, error) {
	self := r.Self()
	self.Self = true
	replicas := []report.Replica{self}
	if !r.shared {
		return replicas, nil
	}
	listCtx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	heartbeats, err := r.mirror.store.ListExpiring(listCtx, heartbeatKind)
	if err != nil {
		return replicas, unavailable(err)
	}
	delete(heartbeats, self.ID)
	for id, data := range heartbeats {
		var other report.Replica
		if json.Unmarshal(data, &other) != nil {
			other = report.Replica{Error: "its heartbeat cannot be read"}
		}
		other.ID = id
		replicas = append(replicas, other)
	}

	ctx, cancel = context.WithTimeout(ctx, askTimeout)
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

func (r *Roster) ask(ctx context.Context, other *report.Replica) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+other.Address+AskPath, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+r.tokenFor(other.ID))
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer report.Replica
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answered %d", other.Address, response.StatusCode)
	case json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) != nil || answer.ID != other.ID:
		return errors.New("another process answers at its address")
	}
	*other = answer
	return nil
}

// tokenFor opens one replica only, so whoever has taken over its address learns nothing of use.
func (r *Roster) tokenFor(id string) string {
	mac := hmac.New(sha256.New, r.secret.Value())
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil))
}

// Admits reports whether a bearer token at [AskPath] is another replica's.
func (r *Roster) Admits(token string) bool {
	return r.shared && hmac.Equal([]byte(token), []byte(r.tokenFor(r.mirror.ID)))
}
