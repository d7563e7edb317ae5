package main

import (
	"errors"
	"fmt"
	"io/fs"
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
	docker              bool
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the proxy",
		Long: `Run the proxy: from a configuration file, from --from and --to, or from
the labels of Docker containers.

A changed file, or SIGHUP, is applied without losing a request. SIGTERM and
SIGINT drain the connections and exit; a second one exits at once.`,
		Example: `  sluice run -c config.hcl
  sluice run --from :8080 --to app1:3000 --to app2:3000
  sluice run --from example.com --to localhost:3000
  sluice run --docker`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (flags.from != "") != (len(flags.to) > 0):
				return errors.New(`--from and --to go together, as in "sluice run --from :8080 --to app:3000"`)
			case flags.docker && flags.from != "":
				return errors.New("--docker and --from each stand in for a file: leave one out, or write a file with both")
			case flags.withoutFile() && cmd.Flags().Changed("config"):
				return errors.New("--from and --docker stand in for a file: leave out either them or -c")
			case len(args) > 0 && flags.from == "":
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
	cmd.Flags().StringVar(&flags.from, "from", "", "without a file, serve plain HTTP on this `address`, or this host name on ports 80 and 443 with Let's Encrypt")
	cmd.Flags().StringSliceVar(&flags.to, "to", nil, "an `upstream` for --from; may be repeated")
	cmd.Flags().BoolVar(&flags.docker, "docker", false, "without a file, serve labelled containers on ports 80 and 443 with Let's Encrypt")
	cmd.Flags().StringVar(&flags.admin, "admin", "", "open the admin listener on this `address`; the token is the file's, or $SLUICE_ADMIN_TOKEN")
	return cmd
}

func (f runFlags) withoutFile() bool { return f.docker || f.from != "" }

func (f runFlags) load() (*config.Config, error) {
	switch {
	case f.docker:
		cfg := config.Defaults()
		cfg.Docker, cfg.LetsEncrypt = config.NewDocker(), config.NewLetsEncrypt()
		return cfg, nil
	case f.from != "":
		return f.singleRoute()
	}
	if _, err := os.Stat(f.config); f.config == defaultConfig && errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(`there is no config.hcl here: name a file with -c, or do without one, as in "sluice run --from :8080 --to app:3000"`)
	}
	return config.Load(f.config)
}

// singleRoute sends all that arrives at one address, or for one name, to one backend.
func (f runFlags) singleRoute() (*config.Config, error) {
	backend, err := backendOf(f.to)
	if err != nil {
		return nil, err
	}
	const id = "file:--to"
	host := &route.Host{Name: route.AnyHost, Origin: "--from", Locations: []route.Location{{Path: route.Path{Text: "/"}, Origin: "--to", Backend: id}}}
	cfg := config.Defaults()
	cfg.State.Hosts, cfg.State.Backends = []*route.Host{host}, map[route.BackendID]*route.Backend{id: backend}

	if isName := !strings.Contains(f.from, ":") && strings.Trim(f.from, "0123456789.") != ""; isName {
		cfg.LetsEncrypt = config.NewLetsEncrypt()
		if host.Name, err = route.ParseHostName(f.from); err == nil {
			err = cfg.LetsEncrypt.CanIssue(host.Name)
		}
		if err != nil {
			return nil, fmt.Errorf(`--from %s can get no certificate: %w; for plain HTTP, give an address such as ":8080"`, f.from, err)
		}
		cfg.State.Problems = cfg.LetsEncrypt.Certify(host)
		return cfg, nil
	}
	cfg.State.Server.HTTPAddress, cfg.State.Server.HTTPSAddress = f.from, ""
	if f.admin == "" {
		cfg.Store = config.Store{URL: memoryStore} // hosts that another run has stored are not this one's
	}
	return cfg, route.CheckListenAddress("--from", f.from)
}

func backendOf(upstreams []string) (*route.Backend, error) {
	backend := route.NewBackend()
	for _, text := range upstreams {
		upstream, err := route.ParseUpstream(text)
		if err != nil {
			return nil, fmt.Errorf("--to: %w", err)
		}
		if slices.ContainsFunc(backend.Upstreams, func(u route.Upstream) bool { return u.Address == upstream.Address }) {
			return nil, fmt.Errorf("--to names %q twice: remove one", upstream.Address)
		}
		backend.Upstreams = append(backend.Upstreams, upstream)
	}
	return backend, nil
}
