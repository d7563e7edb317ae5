package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/admin/client"
)

// Each poll makes the server ask every replica, so the pauses grow.
const (
	firstPause   = 25 * time.Millisecond
	longestPause = 2 * time.Second
	maxNamed     = 10
)

// awaitReplicas returns once every replica serves the revision, and tells progress of each change on the way.
func awaitReplicas(ctx context.Context, c *client.Client, revision uint64, timeout time.Duration, progress io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := "the replicas have not been listed"
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		replicas, err := c.Replicas(ctx)
		if ctx.Err() != nil {
			break
		}
		state, done := rolloutOf(replicas, revision)
		if err != nil {
			state, done = "the replicas cannot be listed: "+err.Error(), false
		}
		if state != last {
			fmt.Fprintln(progress, safeLine(state))
		}
		if last = state; done {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("TIMEOUT: the change is stored, but after %s %s", timeout, safeLine(last))
}

// rolloutOf says how far a revision has come.
func rolloutOf(replicas client.List[client.Replica], revision uint64) (state string, done bool) {
	var behind []string
	for _, r := range replicas.Items {
		switch {
		case r.Revision >= revision:
		case r.Error != "":
			behind = append(behind, r.ID+" cannot be asked: "+r.Error)
		default:
			behind = append(behind, fmt.Sprintf("%s is at revision %d", r.ID, r.Revision))
		}
	}
	parts := []string{fmt.Sprintf("%d of %d replicas serve revision %d", len(replicas.Items)-len(behind), len(replicas.Items), revision)}
	parts = append(parts, behind[:min(len(behind), maxNamed)]...)
	if len(behind) > maxNamed {
		parts = append(parts, fmt.Sprintf(`%d more are in "sluice get replicas"`, len(behind)-maxNamed))
	}
	parts = append(parts, replicas.Warnings...)
	return strings.Join(parts, "; "), len(parts) == 1
}
