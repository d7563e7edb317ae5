// Package password checks names and passwords, at a bounded cost and without
// its timing telling which names exist.
package password

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"

	"github.com/sluice/sluice/internal/route"
)

// ErrWrong stands for an unknown name and a wrong password alike.
var ErrWrong = errors.New("the name or the password is wrong")

type digest = [sha256.Size]byte

// Table holds accounts.
type Table struct {
	accounts []account
	index    map[string]int
	// key is secret, as it comes from the hashes, and the same in every replica.
	key  []byte
	gate *Gate
}

type account struct {
	route.Account
	// accepted stands for the credentials that last passed, which need no hashing again.
	accepted atomic.Pointer[digest]
}

// NewTable returns a table of at least one account, whose slow hashes pass through gate.
func NewTable(accounts []route.Account, gate *Gate) *Table {
	t := &Table{accounts: make([]account, len(accounts)), index: make(map[string]int, len(accounts)), gate: gate}
	secrets := sha256.New()
	for i, a := range accounts {
		t.accounts[i].Account, t.index[a.User] = a, i
		t.accounts[i].accepted.Store(new(digest))
		secrets.Write([]byte(a.Secret))
	}
	t.key = secrets.Sum(nil)
	return t
}

// Check returns nil, [ErrWrong], [ErrBusy] or the cause of the context's end.
// It asks for the context only if it has to hash.
func (t *Table) Check(ctx func() context.Context, user, password string) error {
	// An unknown name borrows one account for good, and so costs what a real one may.
	a := &t.accounts[binary.BigEndian.Uint64(t.digest(user)[:])%uint64(len(t.accounts))]
	i, known := t.index[user]
	if known {
		a = &t.accounts[i]
	}
	offered := t.digest(user + ":" + password)
	remembered := func() bool { return hmac.Equal(offered[:], a.accepted.Load()[:]) }
	verify := func() bool {
		// Another request may have brought the same password while this one waited.
		if remembered() {
			return true
		}
		ok := matches(a.Account, password) && known
		if ok {
			a.accepted.Store(offered)
		}
		return ok
	}
	switch {
	case remembered():
		return nil
	case a.Scheme == route.BcryptPassword || a.Scheme == route.MD5CryptPassword || a.Scheme == route.SHACryptPassword:
		return t.gate.try(ctx(), verify)
	case verify():
		return nil
	}
	return ErrWrong
}

func (t *Table) digest(text string) *digest {
	mac := hmac.New(sha256.New, t.key)
	mac.Write([]byte(text))
	return (*digest)(mac.Sum(nil))
}

func matches(a route.Account, password string) bool {
	offered := password
	switch a.Scheme {
	case route.BcryptPassword:
		return bcrypt.CompareHashAndPassword([]byte(a.Secret), []byte(password)) == nil
	case route.MD5CryptPassword:
		offered = md5Crypt([]byte(password), a.Secret)
	case route.SHACryptPassword:
		return len(password) <= maxSHACryptPassword && hmac.Equal([]byte(shaCrypt([]byte(password), a)), []byte(a.Secret))
	case route.SaltedSHA1Password:
		known, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.Secret, "{SSHA}")) // checked with the account
		sum := sha1.Sum(append([]byte(password), known[sha1.Size:]...))
		return hmac.Equal(sum[:], known[:sha1.Size])
	case route.SHA1Password:
		sum := sha1.Sum([]byte(password))
		offered = "{SHA}" + base64.StdEncoding.EncodeToString(sum[:])
	case route.PlainPassword:
	}
	// Digests are compared, as a comparison gives away a difference in length.
	got, want := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(a.Secret))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
