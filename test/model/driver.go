package model

import "errors"

// Driver is a server with at most one object, which is called Name and is in Namespace.
type Driver interface {
	// Serve replaces the files and the storage version, and keeps what is stored.
	// The storage version overrides the one that the files name.
	Serve(files, storageVersion string) error
	// Get returns the object's JSON at a version.
	Get(version string) ([]byte, error)
	// Write returns ErrConflict for an apply that needs force.
	Write(Request) error
	Delete(version string) error
	// Migrate rewrites the object at the storage version.
	Migrate() error
	// Retire does all that must be done before files without a version are served.
	// It returns ErrOwnersInTheWay if it declines for the sake of the version's field managers.
	Retire(version string) error
}

// The refusals that the model may expect. A Driver wraps them.
var (
	ErrConflict       = errors.New("conflict")
	ErrOwnersInTheWay = errors.New("field managers are in the way")
	// ErrDeclined is for a write that a real CRD has no way to keep. It must change nothing.
	ErrDeclined = errors.New("declined")
	// ErrInexact is for a write that a real CRD took, with a warning that other versions may spell it otherwise. It ends the case.
	ErrInexact = errors.New("inexact")
)

// Method is a way to write.
type Method string

// The methods of a Request.
const (
	Create     Method = "create"
	Put        Method = "put"
	MergePatch Method = "patch"
	Apply      Method = "apply"
)

// Request is one write.
type Request struct {
	Method           Method
	Version, Manager string
	// Subresource is "status" or empty.
	Subresource string
	Force       bool
	// Body is JSON.
	Body []byte
}
