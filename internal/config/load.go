package config

import (
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

const maxIncludeDepth = 16

// Load reads the file at path and all that it includes. Any error is an [*Error].
func Load(path string) (*Config, error) {
	l, whole := newLoader(), hcl.Range{Filename: path}
	l.loadFile(filepath.Clean(path), whole, 0)
	// Hosts come last, as they depend on lets_encrypt wherever it is written.
	for _, top := range l.blocks {
		if len(top.block.Labels) == 0 {
			l.loadSection(top.decoder, top.block)
		}
	}
	for _, top := range l.blocks {
		top.letsEncrypt = l.config.LetsEncrypt
		switch top.block.Type {
		case "host":
			l.addHost(top.host(top.block, l.config.State.Backends))
		case "account":
			l.addAccount(top.decoder, top.block)
		case "tcp":
			l.addHost(top.tcpByPort(top.block, l.config.State.Backends))
		}
	}
	l.settleRouter()
	l.planListeners()
	if l.config.IngressBuilder && l.config.Kubernetes == nil {
		l.errorf(l.sections["ingress_builder"].at, "ingress_builder has no cluster to build in: add the block kubernetes { enabled = true }")
	}
	if len(l.faults) > 0 {
		return nil, l.asError(l.files.inputs)
	}
	if len(l.hosts) == 0 && !l.expectsHosts() && l.config.Hub == nil && l.config.Node == nil && l.config.Accounts == nil {
		l.warnf(whole, "there is nothing to serve: add a host block, a docker or kubernetes block, or a store and an admin block")
	}
	l.config.State.Problems = l.warnings
	return l.config, nil
}

func newLoader() *loader {
	l := &loader{report: newReport(), files: newReader(), memo: newMemo(), config: Defaults(), loaded: map[string]bool{}, sections: map[string]section{}}
	l.config.Inputs = l.files.inputs
	return l
}

// expectsHosts reports whether the configuration asks for hosts from another source.
func (l *loader) expectsHosts() bool {
	_, hasStore := l.sections["store"]
	return l.config.Kubernetes != nil || l.config.Docker != nil || hasStore
}

// topBlock is a block at the top of a file, with the decoder of that file.
type topBlock struct {
	decoder
	block *hcl.Block
}

// loader gathers one configuration from its files.
type loader struct {
	*report
	files  *reader
	memo   *memo
	config *Config
	// loaded holds the real paths of the files that were taken.
	loaded map[string]bool
	// sections holds the blocks that a configuration has at most once, by type.
	sections map[string]section
	blocks   []topBlock
	hosts    []writtenHost
}

type topSettings struct {
	Include []string `setting:"include"`
}

// switchSetting turns a block off without removing it.
type switchSetting struct {
	Enabled bool `setting:"enabled"`
}

type accessLogSetting struct {
	On bool `setting:"access_log"`
}

func topBlocks() []hcl.BlockHeaderSchema {
	return []hcl.BlockHeaderSchema{
		{Type: "host", LabelNames: []string{"name"}},
		{Type: "tcp", LabelNames: []string{"name"}},
		{Type: "account", LabelNames: []string{"name"}},
		{Type: "server"}, {Type: "logging"}, {Type: "metrics"}, {Type: "admin"}, {Type: "kubernetes"},
		{Type: "store"}, {Type: "lets_encrypt"}, {Type: "docker"}, {Type: "ingress_builder"}, {Type: "hub"}, {Type: "node"},
	}
}

func (l *loader) loadFile(path string, namedAt hcl.Range, depth int) {
	text, err := l.files.read(path)
	if err != nil {
		l.errorf(namedAt, "cannot read %q: %v", path, err)
		return
	}
	l.loadText(path, text, namedAt, depth)
}

// loadText takes a file once, however many patterns and links lead to it.
func (l *loader) loadText(path, text string, namedAt hcl.Range, depth int) {
	identity := realPath(path)
	if l.loaded[identity] {
		return
	}
	l.loaded[identity] = true
	if depth > maxIncludeDepth {
		l.errorf(namedAt, "includes can nest at most %d deep", maxIncludeDepth)
		return
	}
	body := l.parse(path, text)
	if body == nil {
		return
	}
	d := decoder{l.report, newScope(path, l.files), l.memo}
	var top topSettings
	s := d.decode(&hcl.Block{Type: topLevel, Body: body, DefRange: hcl.Range{Filename: path}}, topBlocks(), &top)
	for _, block := range s.blocks {
		l.blocks = append(l.blocks, topBlock{d, block})
	}
	for _, pattern := range top.Include {
		l.include(d.dir, pattern, s.where("include"), depth+1)
	}
}

func (l *loader) include(dir, pattern string, at hcl.Range, depth int) {
	if !strings.ContainsAny(pattern, wildcards) {
		l.loadFile(relativeTo(dir, pattern), at, depth)
		return
	}
	paths, err := l.files.glob(dir, pattern)
	if err != nil {
		l.errorf(at, "include %q: %v", pattern, err)
	}
	for _, path := range paths {
		l.loadFile(path, at, depth)
	}
}

func (l *loader) addHost(host writtenHost) {
	l.hosts = append(l.hosts, host)
	l.config.State.Hosts = append(l.config.State.Hosts, host.Host)
}

func (l *loader) loadSection(d decoder, block *hcl.Block) {
	if first, ok := l.sections[block.Type]; ok {
		d.repeated(block, first.at)
		return
	}
	var s section
	switch block.Type {
	case "server":
		s = d.decode(block, nil, l.config.State.Server)
	case "logging":
		var access accessLogSetting
		s = d.decode(block, nil, &l.config.Logging, &access)
		l.config.State.Server.AccessLog = access.On
	case "metrics":
		s = d.decode(block, nil, &l.config.State.Server.Metrics)
	case "admin":
		l.config.Admin = &Admin{}
		l.config.Admin.SetDefaults()
		s = d.decode(block, nil, l.config.Admin)
	case "kubernetes":
		l.config.Kubernetes, s = d.kubernetes(block)
	case "store":
		l.config.Store, s = d.store(block)
	case "lets_encrypt":
		l.config.LetsEncrypt, s = d.letsEncryptBlock(block)
	case "docker":
		l.config.Docker, s = d.docker(block)
	case "hub":
		l.config.Hub, s = d.hub(block)
	case "node":
		l.config.Node, s = d.node(block)
	case "ingress_builder":
		state := switchSetting{Enabled: true}
		s = d.decode(block, nil, &state)
		l.config.IngressBuilder = state.Enabled
	}
	l.sections[block.Type] = s
}

// absolute leaves a path as it is if the working directory has no name; it leads to the same file.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func realPath(path string) string {
	path = absolute(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
