package redis

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/store"
)

const (
	acquireScript = `
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1`

	releaseScript = `return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0`

	// KEYS[2] lists the names of a kind by their deadlines, so that nothing has to scan the server.
	setExpiringScript = `
local name, value, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3])
if ttl <= 0 then
  redis.call('DEL', KEYS[1])
  return redis.call('ZREM', KEYS[2], name)
end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('SET', KEYS[1], value, 'PX', ttl)
redis.call('ZADD', KEYS[2], now + ttl, name)
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now - 1)
return redis.call('PEXPIRE', KEYS[2], math.max(ttl, redis.call('PTTL', KEYS[2])))`
)

func (s *Store) leaseKey(lease string) string  { return s.prefix + "lease:" + lease }
func (s *Store) valueKey(key store.Key) string { return s.prefix + "expiring:" + key.String() }
func (s *Store) namesKey(kind string) string   { return s.prefix + "expiring:" + kind }

// milliseconds rounds up, so that nothing lapses early.
func milliseconds(ttl time.Duration) int64 { return (ttl + time.Millisecond - 1).Milliseconds() }

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, lease, holder string, ttl time.Duration) (bool, error) {
	return call(ctx, s, func() (bool, error) {
		return s.run(ctx, acquireScript, []string{s.leaseKey(lease)}, holder, milliseconds(ttl)).Bool()
	})
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, lease, holder string) error {
	_, err := call(ctx, s, func() (bool, error) { return s.run(ctx, releaseScript, []string{s.leaseKey(lease)}, holder).Bool() })
	return err
}

// SetExpiring implements [store.Store].
func (s *Store) SetExpiring(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	keys, copied := []string{s.valueKey(key), s.namesKey(key.Kind)}, string(value)
	_, err := call(ctx, s, func() (bool, error) {
		return s.run(ctx, setExpiringScript, keys, key.Name, copied, milliseconds(ttl)).Bool()
	})
	return err
}

// GetExpiring implements [store.Store].
func (s *Store) GetExpiring(ctx context.Context, key store.Key) ([]byte, error) {
	return call(ctx, s, func() ([]byte, error) { return s.client.Get(ctx, s.valueKey(key)).Bytes() })
}

// ListExpiring implements [store.Store].
func (s *Store) ListExpiring(ctx context.Context, kind string) (map[string][]byte, error) {
	return call(ctx, s, func() (map[string][]byte, error) {
		values := map[string][]byte{}
		names, err := s.client.ZRange(ctx, s.namesKey(kind), 0, -1).Result()
		if err != nil || len(names) == 0 {
			return values, err
		}
		keys := make([]string, len(names))
		for i, name := range names {
			keys[i] = s.valueKey(store.Key{Kind: kind, Name: name})
		}
		found, err := s.client.MGet(ctx, keys...).Result()
		for i, value := range found {
			if text, live := value.(string); live {
				values[names[i]] = []byte(text)
			}
		}
		return values, err
	})
}
