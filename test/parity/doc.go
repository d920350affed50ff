// Package parity sends the same requests to a real kube-apiserver and to Strata,
// both serving the same CRDs, and compares the answers. Its tests need the build
// tag e2e.
package parity
