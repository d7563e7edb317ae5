// Package redis is the store in a Redis server.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

const (
	// ioTimeout ends a call that has no deadline, or whose caller has left.
	ioTimeout = 30 * time.Second
	// pingEvery is how long a watch bears silence, before a ping and again after it.
	pingEvery = 5 * time.Second
	// maxPoolSize is a bound because go-redis allocates for the whole pool at once.
	maxPoolSize = 1000
)

// Store implements [store.Store].
type Store struct {
	client *redis.Client
	// prefix starts each key. Its braces put all of them in one hash slot.
	prefix string
	// channel has the database's number in it, as all databases share the channels.
	channel string
}

// Open returns the store at a redis: or rediss: URL, without connecting.
func Open(address *url.URL) (*Store, error) {
	query := address.Query()
	known := []string{"prefix", "db", "client_name", "dial_timeout", "pool_size", "skip_verify"}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("a Redis URL takes no parameters but %s", strings.Join(known, ", "))
		}
	}
	prefix := cmp.Or(query.Get("prefix"), "sluice")
	if strings.ContainsAny(prefix, "{}") {
		return nil, errors.New("the prefix in a Redis URL cannot have braces: Sluice puts it in braces itself")
	}
	query.Del("prefix")
	rest := *address
	rest.RawQuery = query.Encode()
	options, err := redis.ParseURL(rest.String())
	if err != nil {
		return nil, err
	}
	if options.PoolSize > maxPoolSize {
		return nil, fmt.Errorf("pool_size in a Redis URL is at most %d", maxPoolSize)
	}
	// A commit that was sent again would conflict with itself, and so seem to have failed.
	options.MaxRetries, options.DialerRetries = -1, 1
	options.ContextTimeoutEnabled, options.ReadTimeout = true, ioTimeout
	options.Protocol, options.DisableIdentity = 2, true
	options.PoolSize = cmp.Or(options.PoolSize, 4)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	redis.SetLogger(&logging.VoidLogger{}) // every failure reaches a caller

	prefix = "{" + prefix + "}:"
	return &Store{client: redis.NewClient(options), prefix: prefix, channel: fmt.Sprintf("%scommits:%d", prefix, options.DB)}, nil
}

// Close implements [store.Store].
func (s *Store) Close() error { return s.client.Close() }

// call returns as soon as ctx ends, where go-redis heeds only a deadline. Work then ends with Close or ioTimeout.
func call[T any](ctx context.Context, s *Store, work func() (T, error)) (none T, _ error) {
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	if ctx.Err() == nil {
		go func() {
			defer close(done)
			result, err = work()
		}()
	}
	select {
	case <-done:
		return result, s.explain(err)
	case <-ctx.Done():
		return none, s.explain(ctx.Err())
	}
}

func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, redis.Nil):
		return store.ErrNotFound
	}
	return fmt.Errorf("redis at %s: %w", s.client.Options().Addr, err)
}

// Watch implements [store.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error {
	// The listener has a goroutine of its own for the reason given at [call].
	heard, lost := make(chan struct{}, 1), make(chan error, 1)
	go func() { lost <- s.listen(ctx, heard) }()
	for {
		select {
		case <-heard:
			changed()
		case err := <-lost:
			return s.explain(cmp.Or(ctx.Err(), err))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) listen(ctx context.Context, heard chan<- struct{}) error {
	subscription := s.client.Subscribe(ctx)
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { subscription.Close() })()
	err := subscription.Subscribe(ctx, s.channel)
	for pinged := false; err == nil; {
		var message any
		message, err = subscription.ReceiveTimeout(ctx, pingEvery)
		if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() && !pinged {
			pinged, err = true, subscription.Ping(ctx)
			continue
		}
		pinged = false
		switch message.(type) {
		case *redis.Subscription, *redis.Message:
			loop.Wake(heard)
		}
	}
	return err
}
