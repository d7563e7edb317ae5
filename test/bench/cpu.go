//go:build linux

package main

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// groupCPU returns the CPU time that the processes of a group have used so far.
// It reads their clocks, as the 10 ms ticks of /proc are too coarse for overheads.
func groupCPU(group int) (time.Duration, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, entry := range entries {
		pid, err := strconv.ParseInt(entry.Name(), 10, 32)
		if err != nil {
			continue
		}
		var used unix.Timespec
		// Either call fails for a process that has just ended.
		if itsGroup, err := unix.Getpgid(int(pid)); err == nil && itsGroup == group && unix.ClockGettime(cpuClock(int32(pid)), &used) == nil {
			total += time.Duration(used.Nano())
		}
	}
	return total, nil
}

// cpuClock is clock_getcpuclockid(3): the clock of a process's user and system time.
func cpuClock(pid int32) int32 {
	const scheduled = 2
	return ^pid<<3 | scheduled
}
