package config

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

// Store says where shared state is kept.
type Store struct {
	// URL is "memory:", "file:PATH" with an absolute path, "redis://…", "rediss://…",
	// "postgres://…" or "kubernetes://NAMESPACE". It may hold a password.
	URL string `setting:"url,secret"`
	// StateDir is this replica's private folder: an absolute path, or empty if there is none.
	StateDir string `setting:"state_dir"`
	// Explicit is false for the default, a file in StateDir that is made when it is first needed.
	Explicit bool
}

func defaultStore(stateDir string) Store {
	if stateDir == "" {
		return Store{URL: "memory:"}
	}
	return Store{URL: "file:" + filepath.Join(stateDir, "sluice.db"), StateDir: stateDir}
}

// defaultStateDir ignores relative paths, as the XDG Base Directory Specification asks.
func defaultStateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "sluice")
	}
	// systemd lists every folder of a unit's StateDirectory.
	if dir, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":"); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, ".local", "state", "sluice")
	}
	return ""
}

func (d decoder) store(block *hcl.Block) (Store, section) {
	var written Store
	s := d.decode(block, nil, &written)
	store := defaultStore(defaultStateDir())
	if written.StateDir != "" {
		store = defaultStore(absolute(relativeTo(d.dir, written.StateDir)))
	} else if s.has("state_dir") {
		d.errorf(s.where("state_dir"), "state_dir is empty: name a folder, or leave the setting out")
	}
	if written.URL != "" {
		var err error
		store.URL, err = resolveStoreURL(d.dir, written.URL)
		store.Explicit = true
		d.blame(s, err)
	} else if s.has("url") {
		// Most likely a variable is not set, and each replica would quietly get a store of its own.
		d.errorf(s.where("url"), "url is empty: name a store, or leave the setting out")
	}
	return store, s
}

// resolveStoreURL returns the one spelling of a store's URL. Its errors quote
// nothing, since any part of a broken URL may be the password.
func resolveStoreURL(dir, text string) (string, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), ":")
	scheme = strings.ToLower(scheme)
	switch scheme {
	case "memory":
		if rest != "" && rest != "//" {
			return "", invalid("url", `can have nothing after "memory:"`)
		}
		return "memory:", nil
	case "file":
		path, hasHost := strings.CutPrefix(rest, "//")
		if path == "" || strings.HasSuffix(path, "/") || hasHost && path[0] != '/' {
			return "", invalid("url", `must name a file, as in "file:sluice.db" or "file:/var/lib/sluice/sluice.db"`)
		}
		return "file:" + absolute(relativeTo(dir, path)), nil
	case "kubernetes":
		if namespace, ok := strings.CutPrefix(rest, "//"); !ok || !isLabel(namespace) {
			return "", invalid("url", `must name a namespace and nothing else, as in "kubernetes://sluice"`)
		}
	case "redis", "rediss", "postgres", "postgresql":
		scheme = strings.TrimSuffix(scheme, "ql")
		// PostgreSQL can take its host from the query or the environment.
		u, err := url.Parse(scheme + ":" + rest)
		if err != nil || !strings.HasPrefix(rest, "//") || u.Host == "" && scheme != "postgres" || strings.Contains(u.Path, "@") || u.Fragment != "" {
			return "", invalid("url", `must have the form "`+scheme+`://USER:PASSWORD@HOST:PORT/DATABASE", with "/", "?", "#", "%" and spaces in a password percent-encoded`)
		}
	default:
		return "", invalid("url", `must start with "file:", "memory:", "redis://", "rediss://", "postgres://" or "kubernetes://"`)
	}
	return scheme + ":" + rest, nil
}

func invalid(setting, reason string) error {
	return &route.SettingError{Setting: setting, Reason: reason}
}

// RedactURL returns a store's URL without its passwords. Of one that is not
// well-formed, it keeps at most the scheme.
func RedactURL(text string) string {
	if text == "" || text == "memory:" || strings.HasPrefix(text, "file:") {
		return text
	}
	scheme, rest, ok := strings.Cut(text, "://")
	if !ok || strings.ContainsAny(scheme, ":@= ") {
		return redacted
	}
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	tail := rest[len(authority):]
	if _, err := url.Parse(text); err != nil || strings.ContainsAny(tail, "@#") {
		return scheme + "://" + redacted
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		if user, _, hasPassword := strings.Cut(authority[:at], ":"); hasPassword {
			authority = user + ":" + redacted + authority[at:]
		} else if !strings.HasPrefix(scheme, "postgres") {
			authority = redacted + authority[at:] // redis-cli takes a lone name for the password
		}
	}
	if path, query, ok := strings.Cut(tail, "?"); ok {
		parameters := strings.Split(query, "&")
		for i, parameter := range parameters {
			name, _, _ := strings.Cut(parameter, "=")
			if plain, err := url.QueryUnescape(name); err != nil || suggestsSecret(plain) {
				parameters[i] = name + "=" + redacted
			}
		}
		tail = path + "?" + strings.Join(parameters, "&")
	}
	return scheme + "://" + authority + tail
}
