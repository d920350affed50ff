// Package webhook tests internal/webhook behind a real kube-apiserver, with the handler in
// the test's own process. The tests have the build tag e2e, and share one control plane.
package webhook
