//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of times in /proc: Linux fixes USER_HZ at 100.
const tick = 10 * time.Millisecond

// groupCPU returns the CPU time that the processes of a group have used so far.
func groupCPU(group int) (time.Duration, error) {
	paths, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, path := range paths {
		line, err := os.ReadFile(path)
		if err != nil || len(line) == 0 {
			continue // the process has ended, or is hidden from this user
		}
		itsGroup, cpu, err := parseStat(string(line))
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
		if itsGroup == group {
			total += cpu
		}
	}
	return total, nil
}

// parseStat reads a process's group and its user and system time, with that of
// the children it has waited for. See proc_pid_stat(5).
func parseStat(line string) (group int, cpu time.Duration, err error) {
	const state, pgrp, utime, cstime = 3, 5, 14, 17
	// The name before the state may hold spaces and brackets.
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) <= cstime-state {
		return 0, 0, fmt.Errorf("too few fields in %q", line)
	}
	for _, field := range fields[utime-state : cstime-state+1] {
		ticks, err := strconv.Atoi(field)
		if err != nil {
			return 0, 0, err
		}
		cpu += time.Duration(ticks) * tick
	}
	group, err = strconv.Atoi(fields[pgrp-state])
	return group, cpu, err
}
