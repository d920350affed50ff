// Package faults checks that Strata loses nothing while its processes and
// etcd's are killed, paused, starved and cut off from each other.
//
// The run on real processes needs the build tag "faults"; make faults starts it.
// The checkers, and the tests that show that they can fail, need no tag.
package faults
