// Package adopt tests the adopt command on a real control plane, with clients
// running. "make e2e-adopt" runs the tests named TestMishap…, "make e2e" the others,
// and "make bench-adopt" measures the pause.
package adopt
