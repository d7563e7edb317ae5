package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

const maxIncludeDepth = 16

// Load reads the file at path and all that it includes. Any error is an [*Error].
func Load(path string) (*Config, error) {
	files := newReader()
	l := &loader{
		report: &report{sources: map[string]string{}},
		files:  files,
		memo:   newMemo(),
		config: &Config{
			State:  route.State{Server: route.NewServer(), Backends: map[route.BackendID]*route.Backend{}},
			Inputs: files.inputs,
		},
		loaded:   map[string]bool{},
		sections: map[string]section{},
	}
	whole := hcl.Range{Filename: path}
	l.loadFile(filepath.Clean(path), whole, 0)
	l.planListeners()
	if len(l.faults) > 0 {
		return nil, l.asError(files.inputs)
	}
	if len(l.hosts) == 0 && l.config.Kubernetes == nil {
		l.warnf(whole, "there is nothing to serve: add a host block or a kubernetes block")
	}
	l.config.State.Problems = l.warnings
	return l.config, nil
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
		{Type: "server"}, {Type: "logging"}, {Type: "metrics"}, {Type: "admin"}, {Type: "kubernetes"},
	}
}

// loadFile takes a file once, however many patterns and links lead to it.
func (l *loader) loadFile(path string, namedAt hcl.Range, depth int) {
	text, err := l.files.read(path)
	if err != nil {
		l.errorf(namedAt, "cannot read %q: %v", path, err)
		return
	}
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
		l.loadBlock(d, block)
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

func (l *loader) loadBlock(d decoder, block *hcl.Block) {
	switch block.Type {
	case "host":
		l.addHost(d.host(block, l.config.State.Backends))
	case "tcp":
		l.addHost(d.tcpByPort(block, l.config.State.Backends))
	default:
		l.loadSection(d, block)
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
	}
	l.sections[block.Type] = s
}

func (d decoder) kubernetes(block *hcl.Block) (*Kubernetes, section) {
	k, state := &Kubernetes{}, switchSetting{Enabled: true}
	k.SetDefaults()
	s := d.decode(block, nil, k, &state)
	if !state.Enabled {
		return nil, s
	}
	slices.Sort(k.Namespaces)
	k.Namespaces = slices.Compact(k.Namespaces)
	if k.Kubeconfig != "" {
		k.Kubeconfig = absolute(relativeTo(d.dir, k.Kubeconfig))
	}
	return k, s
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
