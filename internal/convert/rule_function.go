package convert

import (
	"fmt"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// call runs a Go step. If that fails, fields keep their paths, so the target
// hides what needed the function and goes on showing the rest.
func (e *edge) call(view Content, meta *metav1.ObjectMeta) (draft any, failures []string) {
	converted, err := e.callSafely(view, meta)
	if err != nil {
		return view, []string{fmt.Sprintf("the object at %s cannot be converted to %s, which hides the fields that differ: %.300s", e.from.name, e.to.name, err)}
	}
	return converted, nil
}

func (e *edge) callSafely(view Content, meta *metav1.ObjectMeta) (converted Content, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if converted, err = e.function(runtime.DeepCopyJSON(view), meta.DeepCopy()); err != nil {
		return nil, err
	}
	copied, err := copyJSON(converted)
	if err != nil {
		return nil, err
	}
	converted = copied.(Content)
	for _, name := range envelopeFields {
		delete(converted, name)
	}
	return converted, nil
}

// copyJSON copies what a function returned, and refuses what JSON cannot hold.
func copyJSON(v any) (_ any, err error) {
	switch v := v.(type) {
	case nil, string, bool, int64:
		return v, nil
	case int:
		return int64(v), nil
	case int32:
		return int64(v), nil
	case uint64:
		if v <= math.MaxInt64 {
			return int64(v), nil
		}
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return v, nil
		}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			if items[i], err = copyJSON(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			if fields[name], err = copyJSON(field); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return nil, fmt.Errorf("the result holds %v, a %T, which JSON cannot", v, v)
}
