package stored

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/support/printable"
)

// Plain is a value after decryption.
type Plain struct {
	JSON []byte
	// KeyName is the encryption key that it was under. It is set even when
	// decryption fails, unless the value does not say.
	KeyName string
	// OldKey is set if that is not the key that is written now.
	OldKey bool
}

// DecryptionError reports a value that the key of its name does not open.
type DecryptionError struct {
	KeyName string
	Err     error
}

func (e *DecryptionError) Error() string {
	return fmt.Sprintf("undecryptable: the key %s does not open it, so it is damaged or that name had another secret (%s)", e.KeyName, printable.String(e.Err.Error()))
}

// Decrypt opens the value of an etcd key, which some providers authenticate.
func Decrypt(ctx context.Context, keyring encryption.Keyring, key string, stored []byte) (Plain, error) {
	plain := Plain{KeyName: keyring.KeyName(stored)}
	switch {
	case plain.KeyName == "":
		return plain, errors.New("garbage: it begins like an encrypted value, but names no key")
	case keyring.Has(plain.KeyName):
	case plain.KeyName == encryption.Identity.Name:
		return plain, errors.New("not encrypted, and --encryption-provider-config has no identity provider to read it")
	default:
		return plain, fmt.Errorf("encrypted with the key %s: give an --encryption-provider-config that has it", printable.String(plain.KeyName))
	}
	var err error
	plain.JSON, plain.OldKey, err = keyring.TransformFromStorage(ctx, stored, value.DefaultContext(key))
	if err != nil {
		return plain, &DecryptionError{KeyName: plain.KeyName, Err: err}
	}
	return plain, nil
}

// Encrypted reports whether the value names a real key.
func (p Plain) Encrypted() bool { return p.KeyName != "" && p.KeyName != encryption.Identity.Name }
