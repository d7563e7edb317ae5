package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/manifest"
)

const requestTimeout = time.Minute

// remote makes cmd one that talks to a running Sluice.
func remote(cmd *cobra.Command, run func(context.Context, *client.Client, []string) error) *cobra.Command {
	// The variables are not the flags' defaults, which --help would print.
	server := cmd.Flags().StringP("server", "s", "", "the admin listener's `URL` (default $SLUICE_SERVER, or "+client.DefaultServer+")")
	token := cmd.Flags().String("token", "", "the admin `token` (default $SLUICE_TOKEN)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		address := cmp.Or(*server, os.Getenv("SLUICE_SERVER"), client.DefaultServer)
		c, err := client.New(address, cmp.Or(*token, os.Getenv("SLUICE_TOKEN")))
		if err != nil {
			return fmt.Errorf("--server: %w", err)
		}
		c.HTTP.Timeout = requestTimeout
		return withRemedy(run(cmd.Context(), c, args), address)
	}
	return cmd
}

// isAbsent tells a missing object from a missing route of the API, which a wrong --server gives.
func isAbsent(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Code == string(manifest.NotFound) && refusal.Details.Object != ""
}

func withRemedy(err error, server string) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%s: %s needs its admin token: give it with --token or SLUICE_TOKEN", refusal.Code, server)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf(`UNREACHABLE: nothing answers at %s (%w): switch the admin listener on with "sluice run --admin 127.0.0.1:7555" or an admin block in the configuration, or name another with --server or SLUICE_SERVER`, server, failed.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("UNREACHABLE: no answer from %s: %w", server, failed.Err)
	}
	return err
}
