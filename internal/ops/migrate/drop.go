package migrate

import (
	"github.com/strata/strata/internal/etcd"
)

// dropUnknown takes from a value the fields that the definitions do not have, and names them.
func (m *Migration) dropUnknown(v *etcd.Value) (fields []string, err error) {
	if fields, v.Hub, err = m.Format.Undefined(v.Object); err == nil {
		v.UnknownFields = nil
	}
	return fields, err
}

func (r *Result) countDropped(fields []string) {
	for _, field := range fields {
		r.DroppedFields[field]++
	}
}
