// Package adopt tests the adopt command on a real control plane, with clients
// running. "make e2e" runs one scenario, "make e2e-adopt" all of them, and
// "make bench-adopt" measures the pause.
package adopt
