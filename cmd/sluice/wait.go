package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/managed"
)

// Each poll makes the server ask every replica, so the pauses grow.
const (
	firstPause   = 25 * time.Millisecond
	longestPause = 2 * time.Second
	maxNamed     = 10
)

// waiter follows a change until its context ends, and tells progress of each step on the way.
type waiter struct {
	client   *client.Client
	timeout  time.Duration
	progress io.Writer
}

func (w waiter) poll(ctx context.Context, what string, look func() (state string, done bool, err error)) error {
	last := "the " + what + " have not been listed"
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		state, done, err := look()
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			state, done = "the "+what+" cannot be listed: "+err.Error(), false
		}
		if state != last {
			fmt.Fprintln(w.progress, safeLine(state))
		}
		if last = state; done {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return fmt.Errorf("TIMEOUT: the change is stored, but after %s %s", w.timeout, safeLine(last))
}

func (w waiter) awaitReplicas(ctx context.Context, revision uint64) error {
	return w.poll(ctx, "replicas", func() (string, bool, error) {
		replicas, err := w.client.Replicas(ctx)
		state, done := rolloutOf(replicas, revision)
		return state, done, err
	})
}

// awaitDeployments waits for one that is failing too, as the builder keeps trying.
func (w waiter) awaitDeployments(ctx context.Context, awaited map[string]bool) error {
	return w.poll(ctx, "deployments", func() (string, bool, error) {
		deployments, err := w.client.Deployments(ctx)
		var behind []string
		for _, d := range deployments.Items {
			if awaited[d.Metadata.Name] && d.Status.State != managed.Ready {
				behind = append(behind, strings.Join(append([]string{d.Metadata.Name + " is " + string(d.Status.State)}, d.Status.Problems...), ": "))
			}
		}
		summary := fmt.Sprintf("%d of %d deployments are built", len(awaited)-len(behind), len(awaited))
		return strings.Join(append([]string{summary}, behind[:min(len(behind), maxNamed)]...), "; "), len(behind) == 0, err
	})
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
