// Package upstream holds each reliance on something that k8s.io does not promise:
// a private field, the text of an error or a side effect. Each has a test that
// fails when an upgrade of those modules changes it.
package upstream
