// Package postgres is the store in a PostgreSQL database.
package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

//go:embed schema.sql
var schema string

const (
	connectTimeout = 5 * time.Second
	// pingEvery is how long a watch bears silence, before a ping and again after it.
	pingEvery = 5 * time.Second
	// closeTimeout is how long a server that hangs may delay the end of the process.
	closeTimeout = time.Second

	undefinedTable = "42P01"
)

// The kinds of transaction. Each names its level, as the database may have another default.
const (
	reading = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
	writing = "BEGIN ISOLATION LEVEL READ COMMITTED"
)

var errNoHead = errors.New("the table sluice_head is empty")

// Store implements [store.Store].
type Store struct {
	pool    *pgxpool.Pool
	address string
}

// Open returns the store at a postgres: URL, without connecting. The tables are made when they are first missed.
func Open(address *url.URL) (*Store, error) {
	config, err := pgxpool.ParseConfig(address.String())
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		invalid.ConnString = "postgres://…"
	}
	if err != nil {
		return nil, err
	}
	if !address.Query().Has("pool_max_conns") {
		config.MaxConns = 4
	}
	if !address.Query().Has("pool_max_conn_idle_time") {
		config.MaxConnIdleTime = time.Minute // many replicas share the server's few connections
	}
	if config.HealthCheckPeriod <= 0 {
		return nil, errors.New("pool_health_check_period in a PostgreSQL URL must be positive")
	}
	conn := config.ConnConfig
	if conn.ValidateConnect == nil && !address.Query().Has("target_session_attrs") {
		// A standby that lags would pass for a store that was rolled back.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "sluice")
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, address: net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port)))}, nil
}

// Close implements [store.Store].
func (s *Store) Close() error {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.pool.Close() // it gives a connection up after 15 s
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return nil
}

// transact sends a whole transaction at once, so that no lock waits for this
// process. It tries again only if tables were missing, when nothing was written.
func (s *Store) transact(ctx context.Context, begin string, queue func(*pgx.Batch)) error {
	send := func() error {
		batch := &pgx.Batch{}
		batch.Queue(begin)
		queue(batch)
		batch.Queue("COMMIT")
		return s.pool.SendBatch(ctx, batch).Close()
	}
	err := send()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable || errors.Is(err, errNoHead) {
		if _, err = s.pool.Exec(ctx, writing+";\n"+schema+"COMMIT"); err == nil {
			err = send()
		}
	}
	return s.explain(ctx, err)
}

func (s *Store) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres at %s: %w", s.address, cmp.Or(ctx.Err(), err))
}

// Watch implements [store.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return s.explain(ctx, err)
	}
	within := func(timeout time.Duration, step func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return step(ctx)
	}
	defer within(closeTimeout, conn.Close) //nolint:errcheck // the socket is closed in any case

	err = within(pingEvery, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "LISTEN sluice")
		return err
	})
	for heard := true; err == nil; {
		if heard {
			changed()
		}
		err = within(pingEvery, func(ctx context.Context) error {
			_, err := conn.WaitForNotification(ctx)
			return err
		})
		if heard = err == nil; pgconn.Timeout(err) {
			err = within(pingEvery, conn.Ping)
		}
	}
	return s.explain(ctx, err)
}
