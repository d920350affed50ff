package store

import (
	"context"

	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
)

// decrypter decrypts as the storage commands do, so that both agree on what is readable.
type decrypter struct {
	encryption.Keyring
	damage *damage
}

func (d decrypter) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	plain, err := stored.Decrypt(ctx, d.Keyring, string(key.AuthenticatedData()), data)
	if err != nil {
		return nil, false, d.damage.Unidentified(err)
	}
	return plain.JSON, plain.OldKey, nil
}
