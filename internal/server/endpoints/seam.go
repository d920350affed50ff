// Package endpoints holds the place of internal/endpoints until that exists.
package endpoints

import (
	"context"
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/registry/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/strata/strata/internal/kind"
)

type Config struct {
	Catalog             *kind.Catalog
	Served              func(schema.GroupVersion) bool
	RESTOptions         generic.RESTOptionsGetter
	Admission           admission.Interface
	Serializer          runtime.NegotiatedSerializer
	Guard               func(ctx context.Context, k *kind.Kind, old kind.Object) error
	MaxRequestBodyBytes int64
	MinRequestTimeout   time.Duration
}

func Install(*genericapiserver.GenericAPIServer, Config) error {
	return errors.New("the endpoints are not built yet")
}

func WithRequestDetails(next http.Handler, _ *kind.Catalog) http.Handler { return next }
