package config

import (
	"slices"
	"strings"
)

// unsupported reports whether name, within a block of the given type, belongs
// to Sluice's language but not to this version.
func unsupported(within, name string) bool {
	const buildingBlocks = "request_id ip_filter cors rate_limit redirect body_limit basic_auth jwt oauth2 forward_auth compress headers cache rewrite mirror"
	names := map[string]string{
		topLevel:     "metrics store lets_encrypt docker ingress_builder tcp hub node account",
		"server":     "proxy_protocol",
		"logging":    "access_log",
		"kubernetes": "publish_service publish_address reserve_hosts write_status compatibility nginx_configmap",
		"host":       buildingBlocks + " tcp",
		"location":   buildingBlocks + " retry",
	}
	return slices.Contains(strings.Fields(names[within]), name)
}
