package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

type runFlags struct {
	config, from, admin string
	to                  []string
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the proxy",
		Long: `Run the proxy, from a configuration file or from --from and --to.

A changed file, or SIGHUP, is applied without losing a request. SIGTERM and
SIGINT drain the connections and exit; a second one exits at once.`,
		Example: "  sluice run -c config.hcl\n  sluice run --from :8080 --to app1:3000 --to app2:3000",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (flags.from != "") != flags.withoutFile():
				return errors.New(`--from and --to go together, as in "sluice run --from :8080 --to app:3000"`)
			case flags.withoutFile() && cmd.Flags().Changed("config"):
				return errors.New("--from and --to stand in for a file: leave out either them or -c")
			case len(args) > 0 && !flags.withoutFile():
				return fmt.Errorf("unexpected argument %q: name a configuration with -c", args[0])
			}
			flags.to = append(flags.to, args...) // "--to a b"
			cfg, err := flags.load()
			if err != nil {
				return err
			}
			return serve(cmd.Context(), flags, cfg, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVarP(&flags.config, "config", "c", defaultConfig, "the configuration `file`")
	cmd.Flags().StringVar(&flags.from, "from", "", "serve plain HTTP on this `address` for any host, without a file")
	cmd.Flags().StringSliceVar(&flags.to, "to", nil, "an `upstream` for --from; may be repeated")
	cmd.Flags().StringVar(&flags.admin, "admin", "", "open the admin listener on this `address`; the token is the file's, or $SLUICE_ADMIN_TOKEN")
	return cmd
}

func (f runFlags) withoutFile() bool { return len(f.to) > 0 }

func (f runFlags) load() (*config.Config, error) {
	if !f.withoutFile() {
		if _, err := os.Stat(f.config); f.config == defaultConfig && errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New(`there is no config.hcl here: name a file with -c, or do without one, as in "sluice run --from :8080 --to app:3000"`)
		}
		return config.Load(f.config)
	}
	state, err := singleRoute(f.from, f.to)
	return &config.Config{State: state}, err
}

// singleRoute sends all that arrives at one address to one backend.
func singleRoute(from string, to []string) (route.State, error) {
	if _, _, err := net.SplitHostPort(from); err != nil && strings.ContainsAny(from, ".") && net.ParseIP(from) == nil && !strings.Contains(from, "/") {
		return route.State{}, errors.New(`--from with a host name needs automatic certificates, which this version does not have: give an address such as ":8080", or use a configuration file with a certificate`)
	}
	if err := route.CheckListenAddress("--from", from); err != nil {
		return route.State{}, err
	}
	backend := route.NewBackend()
	for _, text := range to {
		upstream, err := route.ParseUpstream(text)
		if err != nil {
			return route.State{}, fmt.Errorf("--to: %w", err)
		}
		if slices.ContainsFunc(backend.Upstreams, func(u route.Upstream) bool { return u.Address == upstream.Address }) {
			return route.State{}, fmt.Errorf("--to names %q twice: remove one", upstream.Address)
		}
		backend.Upstreams = append(backend.Upstreams, upstream)
	}
	server := route.NewServer()
	server.HTTPAddress, server.HTTPSAddress = from, ""
	const id = "file:--to"
	return route.State{
		Server:   server,
		Hosts:    []*route.Host{{Name: route.AnyHost, Origin: "--from", Locations: []route.Location{{Path: route.Path{Text: "/"}, Backend: id}}}},
		Backends: map[route.BackendID]*route.Backend{id: backend},
	}, nil
}
