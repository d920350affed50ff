package main

import (
	"io"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/endpoints/encoding"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/carry"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

var mediaTypes = map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// onePool returns a pool with a second container, so that narrow versions have a carrier.
func onePool() (*kind.Catalog, *kind.Kind, kind.Object) {
	catalog := must(kind.NewCatalog("strata", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()}))
	k := catalog.Kinds[0]
	hub := must(k.Hub(pools{}.object(0, state{}))).(*workloads.WorkerPool)
	hub.Namespace = "default"
	hub.Spec.Template.Containers = append(hub.Spec.Template.Containers, workloads.Container{Name: "logs", Image: "registry.example.com/logs:1.0"})
	return catalog, k, hub
}

func repeat(b *testing.B, name string, work func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func BenchmarkConversion(b *testing.B) {
	_, k, hub := onePool()
	for _, version := range k.VersionNames() {
		view := must(k.View(hub, version))
		repeat(b, "to/"+version, func() error { return errorOf(k.View(hub, version)) })
		repeat(b, "from/"+version, func() error { return errorOf(k.Hub(view)) })
		repeat(b, "restore/"+version, func() error { return errorOf(k.Restore(view, version, hub)) })
	}
}

func BenchmarkCarrier(b *testing.B) {
	type hidden struct {
		Labels map[string]string `json:"labels,omitempty"`
	}
	carrier, fields := carry.Spec[hidden](workloads.GroupName), hidden{Labels: map[string]string{"app": "render", "tier": "batch"}}
	var carrying metav1.ObjectMeta
	if err := carrier.Put(&carrying, fields); err != nil {
		b.Fatal(err)
	}
	repeat(b, "put", func() error { return carrier.Put(&metav1.ObjectMeta{}, fields) })
	repeat(b, "put-nothing", func() error { return carrier.Put(&metav1.ObjectMeta{}, hidden{}) })
	repeat(b, "take", func() error { return errorOf(carrier.Take(new(carrying))) })
}

func BenchmarkStorageCodec(b *testing.B) {
	_, k, hub := onePool()
	format := stored.NewFormat(k)
	for _, version := range k.VersionNames() {
		data := must(format.Encode(hub, version))
		repeat(b, "encode/"+version, func() error { return errorOf(format.Encode(hub, version)) })
		repeat(b, "decode/"+version, func() error { return errorOf(format.Decode(data)) })
	}
}

func BenchmarkWireCodec(b *testing.B) {
	catalog, k, hub := onePool()
	var items []runtime.Object
	for i := range 1000 {
		items = append(items, hub.DeepCopyObject())
		items[i].(kind.Object).SetName(objectName(i))
	}
	list := k.NewList()
	if err := meta.SetList(list, items); err != nil {
		b.Fatal(err)
	}
	plain := catalog.Scheme.Codecs()
	for name, mediaType := range mediaTypes {
		info, _ := runtime.SerializerInfoForMediaType(plain.SupportedMediaTypes(), mediaType)
		encoder := plain.EncoderForVersion(info.Serializer, k.GroupVersion("v1beta1"))
		cached := encoding.NewSerializer(plain, catalog, 64<<20).EncoderForVersion(info.Serializer, k.GroupVersion("v1beta1"))
		data := must(runtime.Encode(encoder, hub))
		repeat(b, name+"/encode", func() error { return encoder.Encode(hub, io.Discard) })
		repeat(b, name+"/decode", func() error { return errorOf(runtime.Decode(info.Serializer, data)) })
		repeat(b, name+"/list-1000", func() error { return encoder.Encode(list, io.Discard) })
		repeat(b, name+"/list-1000-cached", func() error { return cached.Encode(list, io.Discard) })
	}
}
