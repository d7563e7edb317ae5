//go:build linux

// Package cputime reads the CPU clocks of other processes. The 10 ms ticks of
// /proc are too coarse for an overhead, or for a single change.
package cputime

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Process returns the user and system time that a process has used so far.
func Process(pid int) (time.Duration, error) {
	// This is clock_getcpuclockid(3).
	const scheduled = 2
	var used unix.Timespec
	err := unix.ClockGettime(^int32(pid)<<3|scheduled, &used)
	return time.Duration(used.Nano()), err
}

// Group returns the sum for the processes of a group.
func Group(group int) (time.Duration, error) {
	pids, err := Members(group)
	var total time.Duration
	for _, pid := range pids {
		// This fails for a process that has just ended.
		if used, err := Process(pid); err == nil {
			total += used
		}
	}
	return total, err
}

// Members returns the processes of a group.
func Members(group int) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if itsGroup, err := unix.Getpgid(pid); err == nil && itsGroup == group {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}
