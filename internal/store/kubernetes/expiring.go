package kubernetes

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

// An expiring key is a Secret that says when it ends. Readers pass over it from then on.
const (
	kindLabel = "sluice.ingress/kind"
	nameField = "name"
)

// SetExpiring implements [store.Store]. Renewing a key is one request.
func (s *Store) SetExpiring(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	meta := newMeta(hashedName(roleExpiring, key.String()), roleExpiring)
	if ttl <= 0 {
		return s.secrets.remove(ctx, meta)
	}
	meta.Labels[kindLabel] = key.Kind
	expireIn(&meta, ttl)
	secret := &corev1.Secret{ObjectMeta: meta, Type: secretType, Data: map[string][]byte{nameField: []byte(key.Name), dataField: value}}
	err := retry(ctx, func() error {
		if err := s.secrets.update(ctx, secret); !errors.Is(err, errStale) {
			return err
		}
		return s.secrets.create(ctx, secret)
	})
	if err == nil {
		loop.Wake(s.wrote)
	}
	return err
}

// GetExpiring implements [store.Store].
func (s *Store) GetExpiring(ctx context.Context, key store.Key) ([]byte, error) {
	var secret corev1.Secret
	found, err := s.secrets.get(ctx, hashedName(roleExpiring, key.String()), &secret)
	if err == nil && (!found || hasExpired(secret.ObjectMeta)) {
		return nil, store.ErrNotFound
	}
	return secret.Data[dataField], err
}

// ListExpiring implements [store.Store].
func (s *Store) ListExpiring(ctx context.Context, kind string) (map[string][]byte, error) {
	var list corev1.SecretList
	if err := s.secrets.selection(labels.Set{roleLabel: roleExpiring, kindLabel: kind}).Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for _, secret := range list.Items {
		if !hasExpired(secret.ObjectMeta) {
			values[string(secret.Data[nameField])] = secret.Data[dataField]
		}
	}
	return values, nil
}

func (s *Store) sweepExpiring(ctx context.Context) error {
	secrets, err := s.secrets.listMeta(ctx, roleExpiring)
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		if hasExpired(secret.ObjectMeta) {
			if err := s.secrets.remove(ctx, secret.ObjectMeta); err != nil {
				return err
			}
		}
	}
	return nil
}
