package main

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

const maxURLs = 10

// printURLs shows where the first hosts can be reached.
func printURLs(out io.Writer, state route.State, listeners []route.ListenerStatus) {
	var commands []string
	for _, host := range state.Hosts {
		protocol, addresses := "http", []string{state.Server.HTTPAddress}
		if host.Certificate != nil {
			protocol, addresses = "https", []string{state.Server.HTTPSAddress}
		}
		if len(host.Listen) > 0 {
			addresses = host.Listen
		}
		for _, l := range listeners {
			if l.Protocol == protocol && l.Written == addresses[0] && host.TCP == nil && !strings.HasPrefix(host.Name, "*.") {
				commands = append(commands, curlCommand(host, l))
			}
		}
		if len(commands) == maxURLs {
			break
		}
	}
	if commands = slices.Compact(commands); len(commands) > 0 {
		fmt.Fprintf(out, "Sluice is running. Try:\n  %s\n", strings.Join(commands, "\n  "))
	}
}

func curlCommand(host *route.Host, l route.ListenerStatus) string {
	name, port, _ := net.SplitHostPort(l.Address)
	switch {
	case host.Name != route.AnyHost:
		name = host.Name
	case net.ParseIP(name).IsUnspecified():
		name = "localhost"
	}
	authority := strings.TrimSuffix(net.JoinHostPort(name, port), map[string]string{"http": ":80", "https": ":443"}[l.Protocol])
	if host.Certificate != nil && host.Certificate.SelfSigned() {
		return "curl --insecure https://" + authority + "/"
	}
	return "curl " + l.Protocol + "://" + authority + "/"
}
