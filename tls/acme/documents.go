package acme

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/tls/certs"
)

const (
	// keepUnused is how long a record outlasts its certificate and its last planned attempt.
	keepUnused = 30 * 24 * time.Hour
	maxPruned  = 100
)

// account is what is stored for one directory. Its schedule holds back every name.
type account struct {
	// Key is in PKCS #8.
	Key []byte `json:"key"`
	schedule
}

// record is what is stored for one name at one directory.
type record struct {
	// PEM holds the key and the chain, once there is a certificate.
	PEM string `json:"pem,omitempty"`
	schedule
}

func accounts() store.Kind[account] { return store.Kind[account]{Name: "acmeaccount", Schema: 1} }
func records() store.Kind[record]   { return store.Kind[record]{Name: "certificate", Schema: 1} }

// documentName keeps directories apart, so that replicas with different ones do not undo each other's work.
func (m *Manager) documentName(name string) string { return name + "@" + m.ca }

// entry is a record, parsed. The zero value is that of a name which was never ordered.
type entry struct {
	record
	document    store.Document
	certificate *tls.Certificate
	// err is why the document cannot be read.
	err error
}

func parseEntry(d store.Document) entry {
	e := entry{document: d}
	if e.record, e.err = records().Decode(d); e.err == nil && e.PEM != "" {
		var err error
		if e.certificate, err = certs.Load(route.Certificate{PEM: e.PEM}); err != nil {
			e.err = damaged(d)
		}
	}
	return e
}

// parseAccount returns no key for an account that does not exist.
func parseAccount(d store.Document) (account, crypto.Signer, error) {
	if d.Version == 0 {
		return account{}, nil, nil
	}
	a, err := accounts().Decode(d)
	if err != nil {
		return account{}, nil, err
	}
	key, _ := x509.ParsePKCS8PrivateKey(a.Key) // nil is no signer
	signer, ok := key.(crypto.Signer)
	if !ok {
		return account{}, nil, damaged(d)
	}
	return a, signer, nil
}

func damaged(d store.Document) error {
	return fmt.Errorf("%s: %w: its key or certificate is damaged, so import it from a backup or delete it", d.Key, store.ErrUnreadable)
}

// view is the mirror's documents, parsed. It never changes once built.
type view struct {
	// entries holds those of every directory, by the name of the document.
	entries map[string]entry
	// served holds the certificate for each host name.
	served     map[string]*tls.Certificate
	account    account
	accountErr error
	// synced is false while the store may hold more.
	synced bool
}

// load brings the view up to the mirror, and parses only the records that have changed.
func (m *Manager) load() *view {
	m.loading.Lock()
	defer m.loading.Unlock()
	before := m.view.Load()
	documents, health := m.mirror.List(records().Name)
	v := &view{entries: make(map[string]entry, len(documents)), served: make(map[string]*tls.Certificate, len(documents)), synced: health.Synced}
	v.account, _, v.accountErr = parseAccount(m.mirror.Get(accounts().Key(m.ca)))
	if v.accountErr != nil && before.accountErr == nil {
		m.log.Error("no certificate is ordered", "error", v.accountErr)
	}
	for _, d := range documents {
		e, known := before.entries[d.Name]
		if !known || !bytes.Equal(e.document.Data, d.Data) {
			if e = parseEntry(d); e.err != nil {
				m.log.Error("a stored certificate is skipped", "error", e.err)
			}
		}
		e.document = d
		v.entries[d.Name] = e
	}
	for _, d := range documents {
		// After a change of directory, an earlier CA's certificate serves until there is a new one.
		name, _, _ := strings.Cut(d.Name, "@")
		if own := v.entries[m.documentName(name)].certificate; own != nil {
			v.served[name] = own
		} else if c := v.entries[d.Name].certificate; outlasts(c, v.served[name]) {
			v.served[name] = c
		}
	}
	m.view.Store(v)
	return v
}

// outlasts reports whether there is an a, and it expires after b if there is one.
func outlasts(a, b *tls.Certificate) bool {
	return a != nil && (b == nil || a.Leaf.NotAfter.After(b.Leaf.NotAfter))
}

// accountKey returns the stored key. A new one is stored before the CA hears of it, so no account is ever lost.
func (m *Manager) accountKey(ctx context.Context) (crypto.Signer, error) {
	d := m.mirror.Get(accounts().Key(m.ca))
	if _, key, err := parseAccount(d); key != nil || err != nil {
		return key, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	write, err := accounts().Put(d, account{Key: der})
	if err == nil {
		_, err = m.mirror.Commit(ctx, write)
	}
	return key, err
}

// outcome is how an attempt ended. One at the account itself has no name.
type outcome struct {
	name string
	at   time.Time
	// basis is the version of the name's record when the attempt began.
	basis       store.Revision
	pem         string
	certificate *tls.Certificate
	err         error
}

// save stores the unsaved outcome, if there is one. It needs no lease, because its writes are conditional.
func (m *Manager) save(ctx context.Context) error {
	o := m.unsaved.Load()
	if o == nil {
		return nil
	}
	// An issued certificate counts against the CA's limits, so not even a shutdown drops it untried.
	ctx = context.WithoutCancel(ctx)
	writes, err := m.writesFor(o)
	if err == nil && len(writes) > 0 {
		_, err = m.mirror.Commit(ctx, writes...)
	}
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return fmt.Errorf("storing the outcome of an order: %w", err)
	}
	m.load()
	m.unsaved.Store(nil)
	return nil
}

// writesFor fits an outcome to what is stored now, which a later holder of the lease may have written.
func (m *Manager) writesFor(o *outcome) (writes []store.Write, _ error) {
	d := m.mirror.Get(accounts().Key(m.ca))
	a, key, _ := parseAccount(d) // an unreadable one has no key, and is left alone
	if next := a.afterForAccount(o); key != nil && next != a.schedule {
		write, err := accounts().Put(d, account{a.Key, next})
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}

	e := m.load().entries[m.documentName(o.name)]
	overtaken := e.document.Version != o.basis
	switch {
	case o.name == "", e.err != nil, overtaken && !outlasts(o.certificate, e.certificate):
		return writes, nil
	case o.certificate != nil:
		e.record = record{o.pem, schedule{NextAttempt: renewalTime(o.certificate.Leaf, o.at)}}
	default:
		e.schedule = e.failed(o, longestBackoff(e.certificate, o.at))
	}
	e.document.Key = records().Key(m.documentName(o.name))
	write, err := records().Put(e.document, e.record)
	return append(writes, write), err
}

// prune deletes records that no replica has had a use for in a long time.
func (m *Manager) prune(ctx context.Context) error {
	var writes []store.Write
	for _, e := range m.load().entries {
		last := e.NextAttempt
		if e.certificate != nil {
			last = later(last, e.certificate.Leaf.NotAfter)
		}
		name, _, _ := strings.Cut(e.document.Name, "@")
		if e.err == nil && !m.wants(name) && time.Since(last) > keepUnused && len(writes) < maxPruned {
			writes = append(writes, store.Write{Key: e.document.Key, Version: e.document.Version, Op: store.Delete})
		}
	}
	if len(writes) == 0 {
		return nil
	}
	_, err := m.mirror.Commit(ctx, writes...)
	return err
}
