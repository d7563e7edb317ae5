package config

import (
	"slices"
	"strings"
)

// unsupported reports whether name, within a block of the given type, belongs
// to Sluice's language but not to this version.
func unsupported(within, name string) bool {
	names := map[string]string{
		"kubernetes": "compatibility nginx_configmap",
	}
	return slices.Contains(strings.Fields(names[within]), name)
}
