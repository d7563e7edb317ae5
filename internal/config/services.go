package config

import "time"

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

// LetsEncrypt holds the settings of automatic certificates.
type LetsEncrypt struct {
	Email   string `setting:"email"`
	Staging bool   `setting:"staging"`
	// Directory is the URL of the CA. Once loaded, it is never empty.
	Directory string `setting:"directory"`
	// CA holds the roots of the directory's own HTTPS.
	CA string `setting:"ca_file,file"`
	// EABKeyID and EABKey, which is base64url, bind the account to one at the CA (RFC 8555 §7.3.4).
	EABKeyID string `setting:"eab_key_id"`
	EABKey   string `setting:"eab_key,secret"`
}

// Docker holds the settings of the Docker source.
type Docker struct {
	// Endpoint is empty for DOCKER_HOST, or else the engine's usual socket.
	Endpoint string `setting:"endpoint"`
	// Mode is "container" or "swarm".
	Mode string `setting:"mode"`
	// KeepStopped is how long a host answers 503 after its last container has stopped.
	KeepStopped time.Duration `setting:"keep_stopped"`
}
