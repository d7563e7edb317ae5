//go:build linux

package cputime

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGroup(t *testing.T) {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	cpu, err := Group(syscall.Getpgrp())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, cpu, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()))

	cpu, err = Group(-1)
	require.NoError(t, err)
	assert.Zero(t, cpu)
}
