package config

import (
	"reflect"

	"github.com/hashicorp/hcl/v2"
)

// AuthSecret holds the credentials for the blocks of an annotation, which many
// more people can read than a Secret. Its zero value stands for none.
type AuthSecret struct {
	Name string
	// Data is by the name of the setting that it fills.
	Data map[string][]byte
	// Unseen stands for a Secret that is not at hand. A block that it may complete is not validated.
	Unseen bool
}

type authUse struct {
	AuthSecret

	used bool
	// assumed counts the settings that were left to an unseen Secret.
	assumed int
}

func (a *authUse) assumptions() int {
	if a == nil {
		return 0
	}
	return a.assumed
}

// setFromSecret reports whether it has dealt with a setting, whose attribute is nil unless it was written.
func (d decoder) setFromSecret(target reflect.Value, f field, attribute *hcl.Attribute) bool {
	if d.auth == nil || !f.auth {
		return false
	}
	value, held := d.auth.Data[f.name]
	switch {
	case attribute != nil && f.credential:
		d.errorf(attribute.NameRange, "%s is a credential, which an annotation cannot hold: move it to the key %[1]q of a Secret with the label sluice.ingress/auth, and name that in the annotation sluice.ingress/auth-secret", f.name)
	case attribute != nil && held:
		d.errorf(attribute.NameRange, "%s is also a key of the Secret %s: remove one of them", f.name, d.auth.Name)
	case attribute == nil && d.auth.Unseen:
		d.auth.assumed++
	case !held:
		return false
	case f.file:
		target.SetString(string(value))
	default:
		target.SetString(bareSecret(string(value)))
	}
	d.auth.used = true
	return true
}

// checkSecretUsed refuses a Secret that protects nothing, as its author believes that it does.
func (d decoder) checkSecretUsed(at hcl.Range) {
	if d.auth != nil && d.auth.Name != "" && !d.auth.used && len(d.faults) == 0 {
		d.errorf(at, "no block takes a key of the Secret %s: add one such as basic_auth {}, and name the keys after its settings", d.auth.Name)
	}
}
