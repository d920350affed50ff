// Package api tests WorkerPool's verbs, versions and field ownership against a
// real server and a real etcd, under each storage version.
package api
