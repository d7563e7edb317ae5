//go:build linux

package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// This program runs itself for the parts that must be pinned to the load's core.
const (
	childCommand    = "child"
	grpcBackendRole = "grpc-backend"
	handshakesRole  = "handshakes"
)

func runChild(args []string) error {
	switch {
	case len(args) == 2 && args[0] == grpcBackendRole:
		return serveGRPC(args[1])
	case len(args) == 5 && args[0] == handshakesRole:
		connections, connectionsErr := strconv.Atoi(args[2])
		replySize, sizeErr := strconv.Atoi(args[3])
		d, durationErr := time.ParseDuration(args[4])
		if err := errors.Join(connectionsErr, sizeErr, durationErr); err != nil {
			return err
		}
		return generateHandshakes(args[1], workload{connections: connections, replySize: replySize}, d)
	default:
		return fmt.Errorf("unexpected arguments %q: -h lists the flags", args)
	}
}
