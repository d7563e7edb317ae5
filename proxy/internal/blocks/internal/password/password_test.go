package password

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

const (
	bcryptHash = "$2y$05$JEtHmZn61.ioDPkzuUa/1OIRcT2QU6DMfOaiQWRcZS.0iD1s.PrtG"
	sha1Hash   = "{SHA}bGkQtTTkOUsshX+8+f+zizTHrUw="
	sample     = "pä:ss"
)

func tableOf(t *testing.T, file string) *Table {
	accounts, err := (&route.BasicAuth{Htpasswd: route.Htpasswd(file)}).Accounts()
	require.NoError(t, err)
	return NewTable(accounts, new(Gate))
}

// check also reports whether a slow hash ran.
func check(t *testing.T, table *Table, user, password string) (slow bool, err error) {
	err = table.Check(func() context.Context { slow = true; return t.Context() }, user, password)
	return slow, err
}

// The hashes were made by Apache's htpasswd, and the one with a short salt by OpenSSL.
func TestHashesOfRealToolsMatchOnlyTheirPassword(t *testing.T) {
	for hash, password := range map[string]string{
		bcryptHash:                              sample,
		sha1Hash:                                sample,
		"$apr1$za146Px1$YUFdkWl.rDukI8s/ZwRgg.": sample,
		"$apr1$O25iFL9G$A9PYe6kEJKTt8QJkZtMpK.": "",
		"$apr1$Db.zIwju$OVjkPE3PNCo.ObkDueuNd1": "0123456789abcdef0123456789abcdef0123",
		"$apr1$ab$eIePjsejfBGR8ITtu2z0U1":       "x",
	} {
		table := tableOf(t, "user:"+hash)
		assert.NoError(t, table.Check(t.Context, "user", password), hash)
		assert.ErrorIs(t, table.Check(t.Context, "user", password+"x"), ErrWrong, hash)
		assert.ErrorIs(t, table.Check(t.Context, "user", hash), ErrWrong, hash)
		assert.ErrorIs(t, table.Check(t.Context, "stranger", password), ErrWrong, hash)
	}
}

// The crypt hashes were made by "openssl passwd".
func TestHashesOfOtherServersMatchOnlyTheirPassword(t *testing.T) {
	for _, c := range []struct{ hash, password string }{
		{"$1$za146Px1$PYjQstyGtJbIjuZOYtjwe/", sample},
		{"$5$0123456789abcdef$CFZYkphlI4pMABY5.37hr6N7.NfxCB5R.YxSYyqRuH5", sample},
		{"$6$ab$hSZDCQZqL9CEoewAJn9Bbzw0zmVL8ti/bkNpY9mhwHwZYnTJVfljkcY4rUvQOm6L8inEPxQ5CFcLrVG8QWC9K/", sample},
		{"$5$rounds=1000$ab$Y54wumS5tX0dovjiighojOnOptMFinDEJWvZRN3Njz6", strings.Repeat("0123456789", 7)},
		{"$6$rounds=1234$0123456789abcdef$anWjF85RNSr3o5MlXrEl0lDe8EbAj9uUXZuMEAAyl.f1nC6RsMTKIRLkeYLmyvTrXh16UHgfJlsu0RZCm89B.0", strings.Repeat("0123456789", 7)},
		{"{SSHA}B2T0gAODExABntaLl3hX0BrLxWRzYWx0", sample},
		{"{PLAIN}pä ss:a comment", "pä ss"},
	} {
		table := tableOf(t, "user:"+c.hash)
		slow, err := check(t, table, "user", c.password)
		assert.NoError(t, err, c.hash)
		assert.Equal(t, c.hash[0] == '$', slow, c.hash)
		for _, wrong := range []string{"", c.password + "x", c.hash, strings.Repeat("x", 1000)} {
			assert.ErrorIs(t, table.Check(t.Context, "user", wrong), ErrWrong, c.hash)
		}
	}
}

func TestOnlyAPasswordThatHasPassedIsSparedTheHash(t *testing.T) {
	table := tableOf(t, "user:"+bcryptHash)
	for i, step := range []struct {
		user, password string
		slow           bool
		err            error
	}{
		{"user", sample, true, nil},
		{"user", sample, false, nil},
		{"user", "wrong", true, ErrWrong},
		{"stranger", sample, true, ErrWrong},
		{"user", sample, false, nil},
	} {
		slow, err := check(t, table, step.user, step.password)
		assert.Equal(t, step.slow, slow, i)
		assert.Equal(t, step.err, err, i)
	}
}

func TestUnknownNamesCostWhatRealOnesDo(t *testing.T) {
	table, seen := tableOf(t, "slow:"+bcryptHash+"\nfast:"+sha1Hash), map[bool]bool{}
	for i := range 12 {
		first, _ := check(t, table, fmt.Sprint(i), "one")
		second, _ := check(t, table, fmt.Sprint(i), "two")
		assert.Equal(t, first, second, "a real name always costs the same")
		seen[first] = true
	}
	assert.Len(t, seen, 2)
}

func TestWrongPasswordsGetHalfOfTheGatesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 100 * time.Millisecond
		var gate Gate
		gate.once.Do(func() { gate.slots = make(chan struct{}, 2) })
		var hashed, atOnce atomic.Int64
		var attempts sync.WaitGroup
		start := time.Now()
		for range 2 * maxWaiting {
			attempts.Go(func() {
				err := gate.try(t.Context(), func() bool { hashed.Add(1); time.Sleep(work); return false })
				if assert.Error(t, err); time.Since(start) == 0 {
					atOnce.Add(1)
				}
			})
		}
		attempts.Wait()
		assert.InDelta(t, int64(maxWait/work), hashed.Load(), 2, "two slots, each at work half of the time")
		assert.GreaterOrEqual(t, atOnce.Load(), int64(maxWaiting-2), "the queue is bounded")
		assert.NoError(t, gate.try(t.Context(), func() bool { return true }))
		time.Sleep(work)
	})
}
