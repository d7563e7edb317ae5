package acme

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/acme"

	"github.com/sluice/sluice/internal/replica"
)

func TestReplicasOrderOnceAndRenewAtTwoThirdsWhatIsStillWanted(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		var replicas []*Manager
		for range 3 {
			m, _ := r.start("a.test", "b.test")
			replicas = append(replicas, m)
		}
		assert.Equal(t, "pending", replicas[0].Report()[0].State)
		pass(time.Minute)
		require.Equal(t, []string{"a.test", "b.test"}, r.ordered())
		first := replicas[0].Certificate("a.test")
		for _, m := range replicas {
			assert.Equal(t, first.Certificate, m.Certificate("a.test").Certificate)
			assert.WithinDuration(t, first.Leaf.NotBefore.Add(2*time.Hour), m.Report()[0].NextAttempt, 0)
			want(m, "a.test")
		}
		pass(3 * time.Hour)
		assert.Equal(t, []string{"a.test", "b.test", "a.test"}, r.ordered())
		assert.Equal(t, []int{0, 120}, r.gaps(time.Minute))
		for _, m := range replicas {
			assert.True(t, outlasts(m.Certificate("a.test"), first))
			assert.Equal(t, "valid", m.Report()[0].State)
		}
	})
}

func TestFiveHundredNewHostsShareOnePacedQueue(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		_, stop := r.start("z.test")
		pass(time.Minute)
		stop()
		pass(2 * time.Hour)

		var resolving, others []string
		for i := range 250 {
			resolving, others = append(resolving, fmt.Sprintf("site%03d.test", i)), append(others, fmt.Sprintf("nodns%03d.test", i))
		}
		all := slices.Concat(others, resolving, []string{"z.test"})
		r.start(all...)
		r.start(all...)
		pass(15 * time.Minute)
		assert.Equal(t, slices.Concat([]string{"z.test", "z.test"}, resolving, others), r.ordered())
		assert.GreaterOrEqual(t, slices.Min(r.gaps(time.Millisecond)), 1000)
	})
}

func TestBackOffGrowsAndSurvivesARestart(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.refuse("a.test", errors.New("no such host"))
		_, stop := r.start("a.test")
		pass(10 * time.Minute)
		stop()
		m, _ := r.start("a.test")
		pass(10 * time.Hour)
		assert.Equal(t, []int{1, 4, 16, 64, 240, 240}, r.gaps(time.Minute))
		got := m.Report()[0]
		assert.Equal(t, "failing 7 no such host", fmt.Sprint(got.State, " ", got.Failures, " ", got.Error))

		r.script(nil)
		pass(time.Until(got.NextAttempt) + time.Minute)
		got = m.Report()[0]
		assert.Equal(t, "valid 0 ", fmt.Sprint(got.State, " ", got.Failures, " ", got.Error))
	})
}

func TestAFailingRenewalKeepsItsCertificateAndTriesOftenEnough(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		m, _ := r.start("a.test")
		pass(time.Minute)
		first := m.Certificate("a.test")
		r.refuse("a.test", errors.New("refused"))
		pass(178 * time.Minute)
		assert.Equal(t, first.Certificate, m.Certificate("a.test").Certificate)
		assert.Equal(t, "failing", m.Report()[0].State)
		assert.Equal(t, 10, m.Report()[0].Failures)
		pass(2 * time.Minute)
		assert.Equal(t, "expired", m.Report()[0].State)
	})
}

func rateLimited(after, detail string) error {
	return &acme.Error{
		StatusCode: http.StatusTooManyRequests, ProblemType: "urn:ietf:params:acme:error:rateLimited",
		Detail: detail, Header: http.Header{"Retry-After": {after}},
	}
}

func TestRetryAfterForTheAccountHoldsBackEveryNameAcrossARestart(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.refuse("a.test", rateLimited("3600", "too many new orders from this account"))
		_, stop := r.start("a.test", "b.test")
		pass(time.Minute)
		stop()
		r.script(nil)
		m, _ := r.start("a.test", "b.test")
		pass(time.Minute)
		assert.Contains(t, m.Report()[1].Error, "too many new orders")
		pass(time.Hour)
		assert.Equal(t, []string{"a.test", "b.test", "a.test"}, r.ordered())
		assert.Equal(t, []int{60, 0}, r.gaps(time.Minute))
		assert.Zero(t, m.view.Load().account.schedule)
	})
}

func TestRetryAfterForOneDomainHoldsBackNoOther(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.refuse("app.a.test", rateLimited("3600", `too many certificates for "a.test"`))
		r.start("app.a.test", "b.test")
		pass(61 * time.Minute)
		assert.Equal(t, []string{"app.a.test", "b.test", "app.a.test"}, r.ordered())
		assert.Equal(t, []int{0, 60}, r.gaps(time.Minute))
	})
}

func TestReadsRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		err    error
		wait   time.Duration
		forAll bool
	}{
		{errors.New("refused"), 0, false},
		{&acme.Error{StatusCode: http.StatusForbidden}, 0, false},
		{&acme.Error{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"9"}}}, 9 * time.Second, true},
		{rateLimited("Tue, 01 Jan 2030 02:00:00 GMT", "see https://ca.example.com/limits"), 2 * time.Hour, true},
		{rateLimited("soon", "too many"), 0, true},
		{rateLimited("99999999999999", "too many for this exact set of identifiers"), maxRetryAfter, false},
		{fmt.Errorf("wrapped: %w", rateLimited("60", "too many failures for App.example.com.")), time.Minute, false},
	} {
		wait, forAll := retryAfter(&outcome{name: "app.example.com", at: now, err: c.err})
		assert.Equal(t, c.wait, wait, c.err)
		assert.Equal(t, c.forAll, forAll, c.err)
	}
}

func TestABackdatedCertificateIsNotRenewedAtOnce(t *testing.T) {
	now := time.Now()
	leaf := &x509.Certificate{NotBefore: now.Add(-time.Hour), NotAfter: now.Add(10 * time.Minute)}
	assert.Equal(t, now.Add(5*time.Minute), renewalTime(leaf, now))
}

func TestARefusedAccountIsNoNamesFailure(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.refuse("", errors.New("a binding is required"))
		m, _ := r.start("a.test")
		pass(time.Hour)
		assert.Empty(t, r.ordered())
		assert.Equal(t, "signing in to the CA: a binding is required", m.Report()[0].Error)
		r.script(nil)
		pass(maxAccountBackoff + 10*time.Second)
		assert.Equal(t, "valid", m.Report()[0].State)
	})
}

func TestACAThatGoesDownInMidQueueFailsOneNameOnly(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.script(func(context.Context, string) error {
			if len(r.ordered()) > 1 {
				return errors.New("connection refused")
			}
			return nil
		})
		m, _ := r.start("a.test", "b.test", "c.test", "d.test")
		pass(time.Hour)
		assert.Equal(t, []string{"a.test", "b.test"}, r.ordered())
		assert.Equal(t, "signing in to the CA: connection refused", m.Report()[3].Error)
		r.script(nil)
		pass(maxAccountBackoff + 10*time.Second)
		assert.Equal(t, []string{"a.test", "b.test", "c.test", "d.test", "b.test"}, r.ordered())
	})
}

func TestANameThatCannotBeIssuedIsReportedAndNotOrdered(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		m, _ := r.start("*.a.test")
		pass(time.Hour)
		assert.Empty(t, r.ordered())
		assert.Equal(t, "failing", m.Report()[0].State)
		assert.Equal(t, m.settings.CanIssue("*.a.test").Error(), m.Report()[0].Error)
	})
}

func TestAReplacedStoreOrdersNothing(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		m, _ := r.start("a.test")
		pass(time.Minute)
		r.store.replaced.Store(true)
		want(m, "a.test", "b.test")
		pass(150 * time.Minute)
		assert.Equal(t, []string{"a.test"}, r.ordered())
		assert.NotNil(t, m.Certificate("a.test"))
		assert.Contains(t, m.Report()[1].Error, "replaced")
	})
}

func TestACertificateThatCannotBeStoredIsServedAndStoredLater(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.script(func(_ context.Context, name string) error {
			r.store.readOnly.Store(name == "a.test")
			return nil
		})
		m, _ := r.start("a.test", "b.test")
		pass(time.Hour)
		assert.Equal(t, []string{"a.test"}, r.ordered())
		issued := m.Certificate("a.test")
		require.NotNil(t, issued)
		assert.Contains(t, m.Report()[1].Error, errDown.Error())

		r.store.readOnly.Store(false)
		other, _ := r.start()
		pass(time.Minute)
		assert.Equal(t, []string{"a.test", "b.test"}, r.ordered())
		assert.Equal(t, issued.Certificate, other.Certificate("a.test").Certificate)
	})
}

func TestALateHolderDoesNotUndoItsSuccessor(t *testing.T) {
	for name, result := range map[string]error{"with a certificate": nil, "with a failure": errors.New("refused")} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(t *testing.T, r *rig) {
				m, _ := r.start()
				key := records().Key(m.documentName("a.test"))
				r.script(func(_ context.Context, name string) error {
					if name == "" {
						return nil
					}
					time.Sleep(time.Minute)
					return result
				})
				want(m, "a.test")
				pass(30 * time.Second)
				text, err := issue("a.test", 9*time.Hour)
				require.NoError(t, err)
				r.putRecord(key, record{text, schedule{NextAttempt: time.Now().Add(6 * time.Hour)}})
				successors := r.stored(key)
				pass(time.Hour)
				assert.Equal(t, successors, r.stored(key))
				assert.Len(t, r.ordered(), 1)
			})
		})
	}
}

func TestAnOrderThatAShutdownEndsIsTakenOverWithoutBackOff(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.script(func(ctx context.Context, name string) error {
			if name != "" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		_, stop := r.start("a.test")
		pass(10 * time.Second)
		r.script(nil)
		m, _ := r.start("a.test")
		pass(time.Minute)
		require.Nil(t, m.Certificate("a.test"))
		stop()
		pass(10 * time.Second)
		assert.NotNil(t, m.Certificate("a.test"))
	})
}

func TestUnreadableDocumentsAreReportedAndLeftAlone(t *testing.T) {
	for _, data := range []string{`{"schema":2,"body":{}}`, `{"schema":1,"body":{"pem":"x","key":"eA=="}}`, `{`} {
		inRig(t, func(t *testing.T, r *rig) {
			m, _ := r.start()
			key := records().Key(m.documentName("a.test"))
			r.put(key, data)
			want(m, "a.test", "b.test")
			pass(time.Minute)
			r.put(accounts().Key(m.ca), data)
			want(m, "a.test", "c.test")
			pass(time.Hour)
			assert.Equal(t, []string{"b.test"}, r.ordered())
			assert.Equal(t, data, r.stored(key))
			assert.Equal(t, data, r.stored(accounts().Key(m.ca)))
			assert.Contains(t, m.Report()[0].Error, key.String()+": it cannot be read")
			assert.Contains(t, m.Report()[1].Error, accounts().Key(m.ca).String()+": it cannot be read")
		})
	}
}

func TestAnotherDirectoryOrdersAnewAndServesTheOldCertificateMeanwhile(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		before, _ := r.start("a.test")
		pass(time.Minute)
		old := before.Certificate("a.test")
		r.directory = "https://other.invalid/dir"
		after, _ := r.start("a.test")
		pass(pace / 2)
		assert.Equal(t, old.Certificate, after.Certificate("a.test").Certificate)
		pass(time.Hour)
		assert.Len(t, r.ordered(), 2)
		assert.NotEqual(t, old.Certificate, after.Certificate("a.test").Certificate)
		assert.Same(t, old, before.Certificate("a.test"), "it is not even parsed again")
	})
}

func TestOnlyLongUnusedRecordsArePruned(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		m, _ := r.start()
		old, recent := records().Key(m.documentName("old.test")), records().Key(m.documentName("recent.test"))
		r.putRecord(old, record{schedule: schedule{NextAttempt: time.Now().Add(-keepUnused)}})
		r.putRecord(recent, record{schedule: schedule{NextAttempt: time.Now().Add(time.Hour - keepUnused)}})
		want(m, "a.test")
		pass(time.Minute)
		assert.Empty(t, r.stored(old))
		assert.NotEmpty(t, r.stored(recent))
	})
}

func TestANewReplicaServesCertificatesAsSoonAsItsMirrorHasThem(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		first, _ := r.start("a.test")
		pass(time.Minute)
		log := slog.New(slog.DiscardHandler)
		mirror := replica.NewMirror(r.store, "new", "", log)
		m, err := New(first.settings, mirror, log)
		require.NoError(t, err)
		assert.Nil(t, m.Certificate("a.test"))
		require.NoError(t, mirror.Refresh(t.Context()))
		require.NotNil(t, m.Certificate("a.test"))
		assert.Equal(t, first.Certificate("a.test").Certificate, m.Certificate("a.test").Certificate)
	})
}
