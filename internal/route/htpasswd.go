package route

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/crypto/bcrypt"
)

// Each of these is about a second of CPU for an attempt.
const (
	maxBcryptCost     = 14
	maxSHACryptRounds = 1_000_000
)

const (
	minSHACryptRounds     = 1000
	defaultSHACryptRounds = 5000
	plainPrefix           = "{PLAIN}"
)

var (
	bcryptHash   = regexp.MustCompile(`^\$2[aby]\$(\d\d)\$[./A-Za-z0-9]{53}$`)
	md5CryptHash = regexp.MustCompile(`^\$(apr)?1\$[^$]{0,8}\$[./A-Za-z0-9]{22}$`)
	shaCryptHash = regexp.MustCompile(`^\$(5\$(rounds=\d+\$)?[^$]{0,16}\$[./A-Za-z0-9]{43}|6\$(rounds=\d+\$)?[^$]{0,16}\$[./A-Za-z0-9]{86})$`)
	sha1Hash     = regexp.MustCompile(`^\{SHA\}[+/A-Za-z0-9]{27}=$`)
	desCryptHash = regexp.MustCompile(`^[./A-Za-z0-9]{13}$`)
)

// Account is a user of [BasicAuth].
type Account struct {
	User   string
	Scheme PasswordScheme
	// Secret is the hash as htpasswd writes it, or the plain password.
	Secret string
}

// Rounds returns how often a [SHACryptPassword] is hashed.
func (a Account) Rounds() int {
	fields := strings.Split(a.Secret, "$")
	if len(fields) != 5 {
		return defaultSHACryptRounds
	}
	rounds, _ := strconv.Atoi(strings.TrimPrefix(fields[2], "rounds=")) // too large a number gives the largest
	return rounds
}

// PasswordScheme is the form in which a password is kept.
type PasswordScheme uint8

// The forms of a password.
const (
	PlainPassword PasswordScheme = iota
	SHA1Password
	SaltedSHA1Password
	MD5CryptPassword
	SHACryptPassword
	BcryptPassword
)

// Htpasswd is lines of the form "user:hash".
type Htpasswd string

// UnmarshalText ends a single entry with a line break. Without one it would be
// taken for the name of a file, and quoted in the error.
func (h *Htpasswd) UnmarshalText(text []byte) error {
	if *h = Htpasswd(text); strings.Contains(string(text), ":") {
		*h += "\n"
	}
	return nil
}

// accounts quotes nothing of a line, since any part of a broken one may be a secret.
func (h Htpasswd) accounts() ([]Account, error) {
	if strings.ContainsRune(string(h), 0) {
		return nil, invalid("htpasswd", "is binary or UTF-16: save it as UTF-8 text")
	}
	var accounts []Account
	lineOf := map[string]int{}
	text := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(h))
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		account, err := parseAccount(line)
		if err != nil {
			return nil, invalid("htpasswd", "line %d %v", i+1, err)
		}
		if first, twice := lineOf[account.User]; twice {
			return nil, invalid("htpasswd", "line %d has the same user as line %d: remove one of them", i+1, first)
		}
		lineOf[account.User] = i + 1
		accounts = append(accounts, account)
	}
	if len(accounts) == 0 {
		return nil, invalid("htpasswd", `has no user: add one with "htpasswd -B FILE USER"`)
	}
	return accounts, nil
}

func parseAccount(line string) (Account, error) {
	user, rest, ok := strings.Cut(line, ":")
	if user = strings.TrimSpace(user); !ok || user == "" || strings.ContainsFunc(user, unicode.IsControl) {
		return Account{}, errors.New(`is not of the form "user:hash"`)
	}
	hash, _, _ := strings.Cut(rest, ":") // a third field is a comment
	hash = strings.TrimSpace(hash)
	if password, plain := strings.CutPrefix(hash, plainPrefix); plain && password != "" {
		return Account{User: user, Scheme: PlainPassword, Secret: password}, nil
	}
	scheme, err := passwordSchemeOf(hash)
	return Account{User: user, Scheme: scheme, Secret: hash}, err
}

func passwordSchemeOf(hash string) (PasswordScheme, error) {
	if match := bcryptHash.FindStringSubmatch(hash); match != nil {
		if cost, _ := strconv.Atoi(match[1]); cost < bcrypt.MinCost || cost > maxBcryptCost {
			return 0, fmt.Errorf(`has a bcrypt cost of %d, outside %d to %d: make it anew with "htpasswd -B -C 10"`, cost, bcrypt.MinCost, maxBcryptCost)
		}
		return BcryptPassword, nil
	}
	switch {
	case md5CryptHash.MatchString(hash):
		return MD5CryptPassword, nil
	case shaCryptHash.MatchString(hash):
		if rounds := (Account{Secret: hash}).Rounds(); rounds < minSHACryptRounds || rounds > maxSHACryptRounds {
			return 0, fmt.Errorf(`has %d rounds, outside %d to %d: make it anew with "htpasswd -B"`, rounds, minSHACryptRounds, maxSHACryptRounds)
		}
		return SHACryptPassword, nil
	case isSaltedSHA1(hash):
		return SaltedSHA1Password, nil
	case desCryptHash.MatchString(hash):
		return 0, errors.New(`looks like DES crypt, which reads only 8 characters of a password and is quickly broken: make it anew with "htpasswd -B"`)
	case sha1Hash.MatchString(hash):
		return SHA1Password, nil
	case strings.HasPrefix(hash, "$$"):
		return 0, errors.New(`has its "$" signs doubled, as for Docker Compose: write each once`)
	}
	return 0, errors.New(`holds no complete bcrypt, apr1, $1$, $5$, $6$, {SHA} or {SSHA} hash: make it anew with "htpasswd -B"`)
}

func isSaltedSHA1(hash string) bool {
	encoded, ok := strings.CutPrefix(hash, "{SSHA}")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return ok && err == nil && len(decoded) >= sha1.Size
}
