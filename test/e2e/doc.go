// Package e2e tests Strata with real Kubernetes programs. Run it with "make e2e".
package e2e
