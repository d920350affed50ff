// +k8s:deepcopy-gen=package
// +groupName=workloads.strata.dev

// Package workloads holds the hub types of the workloads.strata.dev group. The
// hub is the form in which the server validates and admits a WorkerPool; every
// version converts to and from it. Clients use the versioned packages instead.
package workloads
