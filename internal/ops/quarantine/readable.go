package quarantine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/support/printable"
)

// refuseReadable returns ErrReadable unless the value is damaged, as far as anyone can tell.
func refuseReadable(ctx context.Context, live etcd.Live, r etcd.Resource, v etcd.Value) error {
	key := printable.Word(v.Key)
	if v.Err == nil {
		return fmt.Errorf("%s is readable: %w", key, ErrReadable)
	}
	if v.Unconvertible() {
		return fmt.Errorf("%s is intact, and needs a build that can convert it (%v): %w", key, v.Err, ErrReadable)
	}
	reader, err := ReaderOf(ctx, live, r, v)
	if reader != "" {
		return fmt.Errorf("%s is unreadable here (%v), but the server %s has what it takes to read it: %w", key, v.Err, printable.String(reader), ErrReadable)
	}
	if err != nil || !v.Encrypted() || r.Keyring.Configured {
		return err
	}
	recorded, err := live.RecordedKey(ctx, r)
	if recorded != encryption.Identity {
		return fmt.Errorf("%s is encrypted, and may be intact, so give the servers' --encryption-provider-config: %w", key, ErrReadable)
	}
	return err
}

// ReaderOf takes a value that this build cannot read, and returns the ID of a live
// server that has the missing key or version. The ID is empty if there is no such server.
func ReaderOf(ctx context.Context, live etcd.Live, r etcd.Resource, v etcd.Value) (id string, _ error) {
	servers, _, err := live.Servers.List(ctx)
	_, unknownVersion := errors.AsType[*stored.UnknownVersionError](v.Err)
	for _, server := range servers {
		theirs := server.Resources[r.Name()]
		hasOtherKey := slices.ContainsFunc(theirs.ReadKeys, func(key encryption.Key) bool {
			return key.Name == v.KeyName && !slices.Contains(r.Keyring.Keys, key)
		})
		if hasOtherKey || (unknownVersion && slices.Contains(theirs.DecodableVersions, v.Version)) {
			return server.ID, nil
		}
	}
	return "", err
}
