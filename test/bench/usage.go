package main

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

const mebibyte = 1 << 20

// memory is a process's, in bytes.
type memory struct {
	// resident is the greatest resident memory since the process started. private is the part of its present
	// memory that is not the program's file.
	resident, private uint64
}

// usage is what a process has taken so far.
type usage struct {
	cpu time.Duration
	memory
}

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return usage{
		cpu:    time.Duration(stat.CPUTime() * float64(time.Second)),
		memory: memory{resident: status.VmHWM, private: status.RssAnon},
	}, errors.Join(statErr, statusErr)
}

// cpuDuring returns the CPU that a process takes while work runs.
func cpuDuring(pid int, work func() error) (time.Duration, error) {
	before, err := usageOf(pid)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := usageOf(pid)
	return after.cpu - before.cpu, err
}
