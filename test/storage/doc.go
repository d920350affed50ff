// Package storage tests the storage commands and guards through real servers
// and a real etcd.
package storage
