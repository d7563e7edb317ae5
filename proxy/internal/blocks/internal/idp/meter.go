package idp

import (
	"errors"
	"io"
	"sync/atomic"
)

var errBudgetSpent = errors.New("the budget providers is spent: raise it in the server's budgets block")

// Budget is the memory for what providers send. Each path of an Ingress has a
// block of its own, so the limit on one reply is not enough.
type Budget interface {
	Take(n int64) bool
	Give(n int64)
}

// meter is what some replies have taken of a budget.
type meter struct {
	budget Budget
	taken  atomic.Int64
}

// meterKey is the context key of a *meter whose owner keeps the replies, and releases it.
type meterKey struct{}

// release does nothing for nil.
func (m *meter) release() {
	if m != nil {
		m.budget.Give(m.taken.Swap(0))
	}
}

// meteredBody draws on the budget as bytes arrive.
type meteredBody struct {
	io.ReadCloser
	meter *meter
	kept  bool
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 && !b.meter.budget.Take(int64(n)) {
		return 0, errBudgetSpent
	}
	b.meter.taken.Add(int64(n))
	return n, err
}

func (b meteredBody) Close() error {
	if !b.kept {
		b.meter.release()
	}
	return b.ReadCloser.Close()
}
