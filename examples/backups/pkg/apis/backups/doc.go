// +k8s:deepcopy-gen=package

// Package backups holds the hub types of backups.example.com, and their
// validation. A hub holds everything that any version of its kind can.
package backups
