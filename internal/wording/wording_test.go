package wording

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"PORT": "port", "prot": "port", "post": "host", "hostss": "host", "hostsss": "", "": ""} {
		assert.Equal(t, want, Nearest(name, []string{"host", "port"}), name)
	}
}

func TestSome(t *testing.T) {
	assert.Equal(t, "a, b", Some([]string{"a", "b"}, 2))
	assert.Equal(t, "a, b and 1 more", Some([]string{"a", "b", "c"}, 2))
}
