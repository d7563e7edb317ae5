package open_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/open"
)

func TestBadURLsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for url, reason := range map[string]string{
		"":                                  "must be",
		"hunter2":                           "must be",
		"file:":                             "must be",
		"memory:hunter2":                    "must be",
		"redis:hunter2":                     "must be",
		"mysql://app:hunter2@127.0.0.1":     "must be",
		"redis://:hunter2/x@127.0.0.1":      "percent-encode",
		"redis://app:12/hunter2@127.0.0.1":  "percent-encode",
		"redis://app:12?hunter2@127.0.0.1":  "percent-encode",
		"redis://app:12#hunter2@127.0.0.1":  "percent-encode",
		"redis://:hunter2%zz@127.0.0.1":     "percent-encode",
		"redis://:hunter2@127.0.0.1:port":   "host and port",
		"redis://127.0.0.1?prefix=a;b":      "percent-encode",
		"redis://:hunter2@127.0.0.1/one":    "database number",
		"redis://127.0.0.1?password=hunter": "takes no parameters but",
		"redis://127.0.0.1?max_retries=3":   "takes no parameters but",
		"redis://127.0.0.1?prefix={a}":      "braces",
		"redis://127.0.0.1?pool_size=1001":  "at most 1000",
		"kubernetes://app:hunter2@cluster":  "must name a namespace",

		"postgres://app:12/hunter2@127.0.0.1/db":                  "percent-encode",
		"postgres://app:hunter2@127.0.0.1/db?sslmode=x":           "sslmode",
		"postgres://127.0.0.1/db?sslpassword=hunter2&sslmode=x":   "sslmode",
		"postgres://127.0.0.1/db?password=hunter2&pool_max_conns": "pool_max_conns",
		"postgres://127.0.0.1/db?pool_health_check_period=0s":     "must be positive",
	} {
		s, err := open.Store(url, open.Options{})
		assert.Nil(t, s, url)
		if assert.ErrorContains(t, err, reason, url) {
			assert.NotContains(t, err.Error(), "hunter")
		}
	}
}

func TestAServerThatIsDownFailsCallsButNotOpening(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, scheme := range []string{"redis", "rediss", "postgres", "postgresql"} {
		s, err := open.Store(fmt.Sprintf("%s://app:hunter%%402@%s", scheme, listener.Addr()), open.Options{})
		require.NoError(t, err)
		_, err = s.Changes(t.Context(), 0)
		for _, err := range []error{err, s.Watch(t.Context(), func() { t.Error("it cannot be listening") })} {
			require.ErrorContains(t, err, listener.Addr().String())
			assert.NotContains(t, err.Error(), "hunter")
		}
		assert.NoError(t, s.Close())
	}
}

func TestAFileMayBeRelative(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	s, err := open.Store("file:a b?.db", open.Options{})
	require.NoError(t, err)
	_, err = store.Accept(t.Context(), s)
	require.NoError(t, err)
	assert.FileExists(t, dir+"/a b?.db")
}
