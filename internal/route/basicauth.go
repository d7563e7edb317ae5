package route

import (
	"cmp"
	"strings"
	"unicode"
)

// MaxCredentials bounds the bytes of "user:password", as the work of some hashes grows with them.
const MaxCredentials = 1024

// BasicAuth admits requests that carry a known name and password (RFC 7617).
type BasicAuth struct {
	User     string   `setting:"user,auth"`
	Pass     string   `setting:"pass,secret,credential"`
	Htpasswd Htpasswd `setting:"htpasswd,file,credential"`
	Realm    string   `setting:"realm"`
	// UserHeader tells the upstream the name, unless it is empty.
	UserHeader        string `setting:"user_header"`
	KeepAuthorization bool   `setting:"keep_authorization"`
	// Exempt clients need no password.
	Exempt Networks `setting:"exempt"`
}

func newBasicAuth() *BasicAuth {
	return &BasicAuth{Realm: "Restricted", UserHeader: "X-Forwarded-User"}
}

// Validate implements [BlockSettings].
func (b *BasicAuth) Validate() error {
	_, err := b.Accounts()
	return cmp.Or(err, checkFieldValue("realm", b.Realm), new(identityFields).addOptional("user_header", b.UserHeader))
}

// Accounts returns who may enter, which is at least one user.
func (b *BasicAuth) Accounts() ([]Account, error) {
	switch {
	case b.Htpasswd != "" && (b.User != "" || b.Pass != ""):
		return nil, invalid("htpasswd", "cannot stand beside user and pass: remove it, or them")
	case b.Htpasswd != "":
		return b.Htpasswd.accounts()
	case b.User == "":
		return nil, invalid("user", "is missing: set user and pass, or htpasswd")
	case b.Pass == "":
		return nil, invalid("user", "needs its password: set pass too")
	case strings.Contains(b.User, ":") || strings.ContainsFunc(b.User, unicode.IsControl):
		return nil, invalid("user", "cannot hold a colon or a control character")
	case len(b.User)+len(":")+len(b.Pass) > MaxCredentials:
		return nil, invalid("pass", "is too long: with the user's name it may have %d bytes", MaxCredentials-len(":"))
	}
	if _, err := passwordSchemeOf(b.Pass); err == nil {
		return nil, invalid("pass", `is a hash, but must be the password itself: write htpasswd = "USER:HASH" instead`)
	}
	return []Account{{User: b.User, Scheme: PlainPassword, Secret: b.Pass}}, nil
}
