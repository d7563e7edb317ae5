package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
)

// Account is a credential for Kubernetes, and where rollouts may act with it.
type Account struct {
	Name string
	// Kubeconfig is an absolute path, or empty for the usual places. Its default is that of the kubernetes block.
	Kubeconfig string   `setting:"kubeconfig"`
	Context    string   `setting:"context"`
	Namespaces []string `setting:"namespaces"`
	// DockerRegistries name the Secrets that every pod pulls its images with.
	DockerRegistries []string `setting:"docker_registries"`
}

// Validate reports the first setting that cannot work.
func (a *Account) Validate() error {
	if len(a.Namespaces) == 0 {
		return invalid("namespaces", `is empty, so nothing could be done: name some, as in ["default"]`)
	}
	secret := regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`)
	if i := slices.IndexFunc(a.DockerRegistries, func(name string) bool { return !secret.MatchString(name) }); i >= 0 {
		return invalid("docker_registries", "must hold the names of image pull Secrets, not "+strconv.Quote(a.DockerRegistries[i]))
	}
	return checkNamespaces("namespaces", a.Namespaces)
}

// addAccount comes after the kubernetes block.
func (l *loader) addAccount(d decoder, block *hcl.Block) {
	a := Account{Name: block.Labels[0], Namespaces: []string{"default"}}
	s := d.decode(block, nil, &a)
	switch first, twice := l.sections["account "+a.Name]; {
	case twice:
		d.errorf(block.DefRange, "there is an account %q at %s already: rename one", a.Name, origin(first.at))
	case !isLabel(a.Name):
		d.errorf(block.DefRange, `the name of an account is made of lower-case letters, digits and "-", as in account "default"`)
	}
	if a.Kubeconfig != "" {
		a.Kubeconfig = absolute(relativeTo(d.dir, a.Kubeconfig))
	}
	a.Kubeconfig = cmp.Or(a.Kubeconfig, cmp.Or(l.config.Kubernetes, &Kubernetes{}).Kubeconfig)
	a.Namespaces = slices.Compact(slices.Sorted(slices.Values(a.Namespaces)))
	l.sections["account "+a.Name], l.config.Accounts = s, append(l.config.Accounts, a)
}
