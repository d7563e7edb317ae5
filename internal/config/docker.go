package config

import (
	"net/url"
	"strconv"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// Docker holds the settings of the Docker source.
type Docker struct {
	// Endpoint is empty for DOCKER_HOST, or else the engine's usual socket.
	Endpoint string `setting:"endpoint"`
	// Mode is "container" or "swarm".
	Mode string `setting:"mode"`
	// KeepStopped is how long a host answers 503 after its last container has stopped.
	KeepStopped time.Duration `setting:"keep_stopped"`
}

// NewDocker returns the defaults.
func NewDocker() *Docker { return &Docker{Mode: "container", KeepStopped: 10 * time.Minute} }

// Validate reports the first setting that cannot work.
func (d *Docker) Validate() error {
	if d.Mode != "container" && d.Mode != "swarm" {
		return invalid("mode", `must be "container" or "swarm", not `+strconv.Quote(d.Mode))
	}
	if d.Endpoint != "" && !isDockerEndpoint(d.Endpoint) {
		return invalid("endpoint", dockerEndpointForm)
	}
	return nil
}

const dockerEndpointForm = `must be a socket or an address, as in "unix:///var/run/docker.sock" or "tcp://docker:2375"`

func isDockerEndpoint(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.User != nil {
		return false
	}
	return u.Scheme == "unix" && u.Host == "" && u.Path != "" && text != "unix:"+u.Path || u.Scheme == "tcp" && u.Port() != ""
}

func (d decoder) docker(block *hcl.Block) (*Docker, section) {
	docker, state := NewDocker(), switchSetting{Enabled: true}
	s := d.decode(block, nil, docker, &state)
	if !state.Enabled {
		return nil, s
	}
	return docker, s
}
