package harness

import (
	"fmt"
	"regexp"
	"strings"
)

// Config joins pieces of HCL. Unless they have their own, it ends them with a
// [Server] block and with logging in JSON, so that line numbers stay as written.
func Config(pieces ...string) string {
	config := strings.Join(pieces, "\n") + "\n"
	if !regexp.MustCompile(`(?m)^\s*server\s*\{`).MatchString(config) {
		config += Server()
	}
	if !regexp.MustCompile(`(?m)^\s*logging\s*\{`).MatchString(config) {
		config += Block("logging", `format = "json"`)
	}
	return config
}

// Block returns a block with those lines.
func Block(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

// Server returns a server block that listens on free loopback ports.
func Server(lines ...string) string {
	return Block("server", append([]string{`http_address = "127.0.0.1:0"`, `https_address = "127.0.0.1:0"`}, lines...)...)
}

// Host returns a host block.
func Host(name string, lines ...string) string { return Block(fmt.Sprintf("host %q", name), lines...) }

// Location returns a location block.
func Location(path string, lines ...string) string {
	return Block(fmt.Sprintf("location %q", path), lines...)
}

// Site returns a host whose one location, "/", has those lines.
func Site(name string, lines ...string) string { return Host(name, Location("/", lines...)) }

// Respond returns a block that answers 200 with that body.
func Respond(body string) string { return Block("respond", Set("body", body)) }

// Set returns a setting whose value is a string.
func Set(name, value string) string { return fmt.Sprintf("%s = %q", name, value) }
