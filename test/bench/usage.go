package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/strata/strata/test/cluster"
)

// cpuTimes are those of a peer's processes, by their role.
type cpuTimes [roles]time.Duration

func (c cpuTimes) total() (sum time.Duration) {
	for _, used := range c {
		sum += used
	}
	return sum
}

// cpuReading has the CPU time that each process has used since it started.
type cpuReading map[*cluster.Process]time.Duration

// readCPU leaves out a process that has ended.
func (p *peer) readCPU() cpuReading {
	reading := cpuReading{}
	for _, process := range p.processes() {
		if process == nil || !process.Running() {
			continue
		}
		// This is what clock_getcpuclockid gives. /proc counts only in 10 ms ticks.
		clock := int32(^process.PID()<<3 | 2)
		var used unix.Timespec
		if unix.ClockGettime(clock, &used) == nil {
			reading[process] = time.Duration(used.Nano())
		}
	}
	return reading
}

func (p *peer) cpuSince(before cpuReading) (used cpuTimes) {
	now := p.readCPU()
	for i, process := range p.processes() {
		used[i] = now[process] - before[process]
	}
	return used
}

// settle waits for the work that follows an answer, such as watch caches and
// garbage collection, so that it is charged to the operation that caused it.
func (p *peer) settle() {
	const window, timeout = 50 * time.Millisecond, 30 * time.Second
	for start := time.Now(); time.Since(start) < timeout; {
		before := p.readCPU()
		time.Sleep(window)
		if p.cpuSince(before).total() < window/20 {
			return
		}
	}
}

// residentMiB returns a process's resident memory.
func residentMiB(process *cluster.Process) (float64, error) {
	if process == nil {
		return 0, nil
	}
	return statusMiB(process.PID(), "VmRSS")
}

// statusMiB returns one of the sizes that Linux keeps of a process.
func statusMiB(pid int, name string) (float64, error) {
	return procMiB(fmt.Sprintf("/proc/%d/status", pid), name)
}

func procMiB(path, name string) (float64, error) {
	status, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), name+":")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

// withMemoryCap ends the context when the machine's available memory has fallen
// by more than the cap, or nearly run out. The servers are killed then.
func withMemoryCap(ctx context.Context, capGiB float64) context.Context {
	const reserveMiB = 512
	ctx, cancel := context.WithCancelCause(ctx)
	before, err := procMiB("/proc/meminfo", "MemAvailable")
	go func() {
		for now := before; err == nil && ctx.Err() == nil; now, err = procMiB("/proc/meminfo", "MemAvailable") {
			if before-now > capGiB*1024 || now < reserveMiB {
				cancel(fmt.Errorf("stopped with %.0f MiB taken and %.0f left: use fewer objects, or raise -max-gib", before-now, now))
			}
			time.Sleep(100 * time.Millisecond)
		}
		cancel(err)
	}()
	return ctx
}

// machineCPU returns the CPU time that the whole machine has spent, busy and in all.
func machineCPU() (busy, all float64, err error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	var user, nice, system, idle, wait float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f", &user, &nice, &system, &idle, &wait)
	return user + nice + system, user + nice + system + idle + wait, err
}

// busyShare returns how much of the machine is in use, over one second.
func busyShare() (float64, error) {
	busyBefore, allBefore, err := machineCPU()
	if err != nil {
		return 0, err
	}
	time.Sleep(time.Second)
	busy, all, err := machineCPU()
	return (busy - busyBefore) / max(1, all-allBefore), err
}
