package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/open"
)

type storeFlags struct {
	config, url string
	timeout     time.Duration
}

func newStoreCommand() *cobra.Command {
	flags := new(storeFlags)
	cmd := &cobra.Command{
		Use:   "store",
		Short: "Back up, restore or move the store",
		Long: `Back up, restore or move the store.

These commands act on the store itself, whether or not a Sluice is running. It is
that of --store, of -c, of a config.hcl here, or else the default file.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVarP(&flags.config, "config", "c", defaultConfig, "the configuration `file` that names the store")
	cmd.PersistentFlags().StringVar(&flags.url, "store", "", "the store's `URL`, in place of a configuration")
	cmd.PersistentFlags().DurationVar(&flags.timeout, "timeout", 5*time.Minute, "how long to wait for the store")
	cmd.AddCommand(newStoreExportCommand(flags), newStoreImportCommand(flags), newStoreAcceptCommand(flags))
	return cmd
}

// locate returns the URL of the store that the flags lead to.
func (f *storeFlags) locate(cmd *cobra.Command) (url string, options open.Options, err error) {
	if cmd.Flags().Changed("store") {
		if cmd.Flags().Changed("config") {
			return "", options, errors.New("--store stands in for a configuration: leave out either it or -c")
		}
		return f.url, options, nil
	}
	if _, err := os.Stat(f.config); !cmd.Flags().Changed("config") && errors.Is(err, fs.ErrNotExist) {
		return config.Defaults().Store.URL, options, nil
	}
	cfg, err := config.Load(f.config)
	if err != nil {
		return "", options, err
	}
	if cfg.Kubernetes != nil {
		options.Kubeconfig = cfg.Kubernetes.Kubeconfig
	}
	return cfg.Store.URL, options, nil
}

// use calls work with the store, and with its URL in a form that may be shown.
func (f *storeFlags) use(cmd *cobra.Command, work func(ctx context.Context, s store.Store, name string) error) error {
	url, options, err := f.locate(cmd)
	if err != nil {
		return err
	}
	if url == "memory:" {
		return errors.New(`the store is "memory:", which no other process can reach: name another with -c or --store`)
	}
	s, err := open.Store(url, options)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	return work(ctx, s, config.RedactURL(url))
}

func newStoreAcceptCommand(flags *storeFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "accept",
		Short: "Have every replica follow a store that was emptied, replaced or rolled back",
		Long: `Have every replica follow a store that was emptied, replaced or rolled back.

They drop the hosts and certificates that it no longer holds. To get those back,
import a backup instead.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd, func(ctx context.Context, s store.Store, name string) error {
				head, err := store.Accept(ctx, s)
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "accepted %s at revision %d\n", name, head.Revision)
				}
				return err
			})
		},
	}
}
