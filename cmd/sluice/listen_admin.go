package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

// adminSettings returns the file's admin block with --admin applied, or nil.
func (p *process) adminSettings(cfg *config.Config) *config.Admin {
	if p.flags.admin == "" {
		return cfg.Admin
	}
	settings := *cmp.Or(cfg.Admin, &config.Admin{})
	settings.Listen, settings.Token = p.flags.admin, cmp.Or(settings.Token, os.Getenv("SLUICE_ADMIN_TOKEN"))
	return &settings
}

func (p *process) startAdmin(ctx context.Context, tasks *errgroup.Group) error {
	settings := p.adminSettings(p.first)
	if settings == nil {
		return nil
	}
	if err := route.CheckListenAddress("--admin", settings.Listen); err != nil {
		return err
	}
	if err := settings.Validate(); err != nil {
		return fmt.Errorf("--admin: %w (the token is the file's, or else SLUICE_ADMIN_TOKEN)", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("cannot open the admin listener: %w", err)
	}
	p.log.Info("listening", "protocol", "admin", "address", listener.Addr().String())
	p.advertised = cmp.Or(settings.Advertise, reachableAt(listener.Addr().(*net.TCPAddr)))
	p.adminAt = []netip.AddrPort{listener.Addr().(*net.TCPAddr).AddrPort()}
	if advertised, err := netip.ParseAddrPort(p.advertised); err == nil {
		p.adminAt = append(p.adminAt, advertised)
	}
	p.admin = admin.New(admin.Options{
		Proxy:       p.proxy,
		Mirror:      p.mirror,
		Roster:      p.roster,
		Builder:     p.builder,
		Rollouts:    p.rollouts,
		Services:    p.services,
		Router:      p.router,
		Version:     version(),
		StoreURL:    p.storeURL,
		LetsEncrypt: p.first.LetsEncrypt,
		Log:         p.log,
	})
	p.admin.SetTokens(settings.Token, settings.ReadToken)
	tasks.Go(func() error {
		defer context.AfterFunc(ctx, func() { p.admin.Close() })()
		if err := p.admin.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return nil
}

// adminListeners returns the addresses that tenants are kept from.
func (p *process) adminListeners() []netip.AddrPort {
	return slices.Concat(p.adminAt, p.roster.Addresses())
}

// reachableAt turns a listener on every interface into one address: the machine's first, IPv4 before IPv6.
func reachableAt(listening *net.TCPAddr) string {
	if !listening.IP.IsUnspecified() {
		return listening.String()
	}
	chosen := net.IPv4(127, 0, 0, 1)
	addrs, _ := net.InterfaceAddrs() // without them, loopback is the best guess
	for _, addr := range addrs {
		network, ok := addr.(*net.IPNet)
		if ok && network.IP.IsGlobalUnicast() && (chosen.IsLoopback() || chosen.To4() == nil && network.IP.To4() != nil) {
			chosen = network.IP
		}
	}
	return (&net.TCPAddr{IP: chosen, Port: listening.Port}).String()
}
