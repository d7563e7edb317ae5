package config

import (
	"errors"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice/sluice/internal/route"
)

// HostText is a host as the store keeps it.
type HostText struct {
	// Name is in the form that [route.ParseHostName] returns.
	Name string
	// Text is the inside of the block.
	Text string
}

// ExtractHosts returns the hosts of an operator's file and of all that it
// includes, with functions and files resolved to literals, for [ParseHost] to
// read elsewhere. Paths are relative to filename. Any error is an [*Error].
func ExtractHosts(filename string, text []byte) ([]HostText, error) {
	l, whole := newLoader(), hcl.Range{Filename: filename}
	if len(text) > maxFileSize {
		l.errorf(whole, "it is larger than the limit of %d MiB", maxFileSize>>20)
	} else {
		l.loadText(filepath.Clean(filename), string(text), whole, 0)
	}
	var hosts []HostText
	origins := map[string]string{}
	for _, top := range l.blocks {
		if top.block.Type != "host" {
			l.errorf(top.block.DefRange, "%s belongs in the configuration file of each replica, as only host blocks can be stored: move it there", top.block.Type)
			continue
		}
		host, ok := top.extract()
		if !ok {
			continue
		}
		if first, twice := origins[host.Name]; twice {
			l.errorf(top.block.DefRange, "there is a host %q at %s already: merge the two", host.Name, first)
		}
		origins[host.Name] = origin(top.block.DefRange)
		hosts = append(hosts, host)
	}
	if len(l.faults) == 0 && len(hosts) == 0 {
		l.errorf(whole, "there is no host block to store")
	}
	if len(l.faults) > 0 {
		return nil, l.asError(l.files.inputs)
	}
	return hosts, nil
}

func (top topBlock) extract() (host HostText, ok bool) {
	d, block := top.decoder, top.block
	// Only the server knows its CA, so the most obliging one is assumed.
	stored := Untrusted{Source: route.Store, LetsEncrypt: &LetsEncrypt{Directory: "https://ca.invalid"}}
	var edits []edit
	d.source, d.letsEncrypt, d.resolved = stored.Source, stored.LetsEncrypt, &edits
	clean := d.checkpoint()
	host.Name = d.host(block, map[route.BackendID]*route.Backend{}).Name
	if !clean() {
		return host, false
	}
	braces := block.Body.(*hclsyntax.Body).SrcRange
	inside := applyEdits(d.sources[braces.Filename], braces.Start.Byte+1, braces.End.Byte-1, edits)
	host.Text = string(hclwrite.Format([]byte(strings.TrimSpace(inside) + "\n")))
	_, err := ParseHost(host.Name, host.Text, stored)
	if refused, ok := errors.AsType[*Error](err); ok {
		d.errorf(block.DefRange, "host %q cannot be stored: %s", host.Name, refused.First.Message)
	}
	return host, clean()
}

// noteResolved keeps the literal that stands for an attribute which is computed, or names a file whose text is given.
func (d decoder) noteResolved(attribute *hcl.Attribute, value cty.Value, fileText string) error {
	switch {
	case d.resolved == nil, fileText == "" && isLiteral(attribute.Expr):
		return nil
	case !utf8.ValidString(fileText):
		return errors.New("the file is binary, UTF-16 or in another encoding: save it as UTF-8 text")
	case fileText != "":
		// Without a line break, it would be taken for the name of a file again.
		value = cty.StringVal(strings.TrimSuffix(fileText, "\n") + "\n")
	}
	*d.resolved = append(*d.resolved, edit{attribute.NameRange.End.Byte, attribute.Range.End.Byte, " = " + literalOf(value)})
	return nil
}
