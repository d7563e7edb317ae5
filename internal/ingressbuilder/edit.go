package ingressbuilder

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
)

// writtenDeployment is a spec whose config is as a user wrote it.
type writtenDeployment struct {
	Driver      string          `json:"driver"`
	Version     string          `json:"version"`
	Environment string          `json:"environment"`
	Config      json.RawMessage `json:"config,omitzero"`
}

func editDeployment(change func(*writtenDeployment)) manifest.Edit {
	return func(spec json.RawMessage) (json.RawMessage, error) {
		var d writtenDeployment
		if err := json.Unmarshal(spec, &d); err != nil {
			return nil, err
		}
		change(&d)
		return json.Marshal(d)
	}
}

// ReplaceConfig returns the edit that gives a deployment another config.
func ReplaceConfig(body json.RawMessage) (manifest.Edit, error) {
	config, err := replacing(body)
	return editDeployment(func(d *writtenDeployment) { d.Config = config }), err
}

// ChangeVersion returns the edit that a [managed.VersionChange] asks for.
func ChangeVersion(body json.RawMessage) (manifest.Edit, error) {
	var change managed.VersionChange[*json.RawMessage]
	var config json.RawMessage
	err := manifest.Decode(body, "", &change)
	if err == nil && change.Config != nil {
		config, err = replacing(*change.Config)
	}
	return editDeployment(func(d *writtenDeployment) { d.Version, d.Config = change.Version, config }), err
}

// replacing returns a config that replaces the stored one even if it is empty, which that of a manifest does not.
func replacing(config json.RawMessage) (json.RawMessage, error) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(config, &keys) != nil || keys == nil {
		return nil, invalid("", `a config is a mapping, as in {"services": [{"name": "admin", "ingress_class": "private"}]}`)
	}
	if len(keys) == 0 {
		return json.RawMessage(`{"services": null}`), nil
	}
	return config, nil
}

// DeploymentName returns the name of the deployment with that id. A name is returned as it is.
func (b *Builder) DeploymentName(nameOrID string) string {
	deployments := b.catalog().deployments
	if deployments[nameOrID] == nil {
		for name, d := range deployments {
			if d.body.ID == nameOrID {
				return name
			}
		}
	}
	return nameOrID
}
