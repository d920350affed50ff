package model_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing/fstest"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
	"github.com/strata/strata/test/model"
)

// inProcess runs the server's own code without HTTP and etcd. Between two
// operations it keeps nothing of the object but its stored bytes.
type inProcess struct {
	// compiled has the kind of each text. Drivers may share it.
	compiled map[string]*kind.Kind
	history  history
	kind     *kind.Kind
	storage  string
	writer   *write.Writer

	value    []byte
	revision int
	// decoded is value as the present files read it, or nil until the next read.
	decoded kind.Object
}

// history has the definitions that were served, oldest first.
type history []*kind.Kind

// Since goes from each definition to the one that last replaced it, as the record in etcd does.
func (h history) Since(name string) ([]*kind.Kind, error) {
	for i := len(h) - 1; i >= 0; i-- {
		if h[i].Definition.Name() != name {
			continue
		}
		if i == len(h)-1 {
			return h[i:], nil
		}
		later, err := h[i+1:].Since(h[i+1].Definition.Name())
		return append([]*kind.Kind{h[i]}, later...), err
	}
	return nil, nil
}

// inProcessDrivers returns a source of drivers that compile the same files only once.
func inProcessDrivers() func() *inProcess {
	compiled := map[string]*kind.Kind{}
	return func() *inProcess { return &inProcess{compiled: compiled} }
}

func (d *inProcess) Serve(files, storageVersion string) (err error) {
	if d.compiled[files] == nil {
		set, err := crdfiles.ReadFS(fstest.MapFS{"api.yaml": {Data: []byte(files)}})
		if err != nil {
			return err
		}
		kinds, err := set.Kinds()
		if err != nil {
			return err
		}
		d.compiled[files] = kinds[0]
	}
	if d.kind != d.compiled[files] {
		d.kind = d.compiled[files]
		d.history = append(d.history, d.kind)
	}
	d.storage, d.decoded = storageVersion, nil
	d.writer, err = write.NewWriter(d.kind, storageVersion, func(string) bool { return true })
	return err
}

func (d *inProcess) format() stored.Format { return stored.NewFormat(d.kind).WithHistory(d.history) }

// load returns nil if there is no object.
func (d *inProcess) load() (kind.Object, error) {
	if d.value == nil || d.decoded != nil {
		return d.decoded, nil
	}
	object, err := d.format().Decode(d.value)
	if err != nil {
		return nil, err
	}
	if len(object.UnknownFields) > 0 {
		return nil, fmt.Errorf("a write would erase the stored fields %v", object.UnknownFields)
	}
	d.decoded = object.Hub
	d.decoded.SetResourceVersion(strconv.Itoa(d.revision))
	return d.decoded, nil
}

func (d *inProcess) save(value []byte) {
	d.value, d.decoded = value, nil
	d.revision++
}

func (d *inProcess) Get(version string) ([]byte, error) {
	hub, err := d.load()
	if err != nil {
		return nil, err
	}
	view, err := d.kind.View(hub, version)
	if err != nil {
		return nil, err
	}
	return kind.Marshal(view)
}

func (d *inProcess) Write(r model.Request) error {
	hub, err := d.load()
	if err != nil {
		return err
	}
	request := write.Request{
		Actor:     ownership.Actor{Manager: r.Manager, Version: r.Version, Subresource: r.Subresource},
		Namespace: model.Namespace, Name: model.Name, BodyBytes: int64(len(r.Body)),
	}
	if r.Method == model.Apply {
		request.Apply = &write.Apply{Config: &unstructured.Unstructured{}, Force: r.Force}
		if err := request.Apply.Config.UnmarshalJSON(r.Body); err != nil {
			return err
		}
	} else {
		request.Edit = func(current kind.Object) (kind.Object, error) { return d.requested(r, current) }
	}
	result, err := d.writer.Run(context.Background(), request, hub)
	if apierrors.IsConflict(err) {
		return fmt.Errorf("%w: %w", model.ErrConflict, err)
	}
	if err == nil {
		d.save(result.Stored)
	}
	return err
}

func (d *inProcess) requested(r model.Request, current kind.Object) (kind.Object, error) {
	body := r.Body
	if r.Method == model.MergePatch {
		old, err := kind.Marshal(current)
		if err != nil {
			return nil, err
		}
		if body, err = jsonpatch.MergePatch(old, r.Body); err != nil {
			return nil, err
		}
	}
	view, _, err := d.kind.Decode(body, r.Version)
	if err != nil {
		return nil, err
	}
	d.kind.Default(view)
	// The handlers of k8s.io/apiserver do this for a client that knows no managedFields.
	if current != nil && view.GetManagedFields() == nil {
		view.SetManagedFields(current.GetManagedFields())
	}
	return view, nil
}

func (d *inProcess) Delete(string) error {
	d.save(nil)
	return nil
}

func (d *inProcess) Migrate() error { return d.rewrite(func(kind.Object) error { return nil }) }

func (d *inProcess) Retire(version string) error {
	return retirementError(d.rewrite(func(hub kind.Object) error { return retire.EditObject(d.kind, hub, version, d.storage) }))
}

// retirementError tells the refusal that the model knows from other errors.
func retirementError(err error) error {
	if err != nil && strings.Contains(err.Error(), "the storage version first") {
		return fmt.Errorf("%w: %w", model.ErrOwnersInTheWay, err)
	}
	return err
}

func (d *inProcess) rewrite(edit func(hub kind.Object) error) error {
	hub, err := d.load()
	if err != nil {
		return err
	}
	d.decoded = nil
	hub.SetResourceVersion("")
	if err := edit(hub); err != nil {
		return err
	}
	value, err := d.format().Encode(hub, d.storage)
	if err == nil {
		d.save(value)
	}
	return err
}
