package model_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/test/model"
)

// realServer does what a user would: it restarts a server with other files,
// sends requests over HTTPS, and runs the storage commands on its etcd.
type realServer struct {
	t      *testing.T
	etcd   *servertest.Etcd
	server *servertest.Server
	path   string
}

func newRealServer(t *testing.T) *realServer {
	etcd := servertest.StartEtcd(t)
	return &realServer{t: t, etcd: etcd, server: servertest.New(t, pooltest.API()), path: filepath.Join(t.TempDir(), "api.yaml")}
}

func (d *realServer) Serve(files, storageVersion string) error {
	if err := os.WriteFile(d.path, []byte(files), 0o600); err != nil {
		return err
	}
	return d.server.TryStart(d.etcd.Flag(), "--api="+d.path, "--storage-version="+model.Plural+"="+storageVersion)
}

func collectionPath(version string) string {
	return "/apis/" + model.Group + "/" + version + "/namespaces/" + model.Namespace + "/" + model.Plural
}

func objectPath(version string) string { return collectionPath(version) + "/" + model.Name }

func (d *realServer) do(request servertest.Request) ([]byte, error) {
	switch code, body := d.server.Do(request); code {
	case http.StatusOK, http.StatusCreated:
		return []byte(body), nil
	case http.StatusConflict:
		return nil, fmt.Errorf("%w: %s", model.ErrConflict, body)
	default:
		return nil, fmt.Errorf("%d: %s", code, body)
	}
}

func (d *realServer) Get(version string) ([]byte, error) {
	return d.do(servertest.Request{Method: http.MethodGet, Path: objectPath(version)})
}

func (d *realServer) Write(r model.Request) error {
	request := servertest.Request{Method: http.MethodPatch, Path: objectPath(r.Version), Body: string(r.Body)}
	query := url.Values{"fieldManager": {r.Manager}, "fieldValidation": {"Strict"}}
	switch r.Method {
	case model.Create:
		request.Method, request.Path = http.MethodPost, collectionPath(r.Version)
	case model.Put:
		request.Method = http.MethodPut
	case model.MergePatch:
		request.ContentType = "application/merge-patch+json"
	case model.Apply:
		request.ContentType = "application/apply-patch+yaml"
		query.Set("force", fmt.Sprint(r.Force))
	}
	if r.Subresource != "" {
		request.Path += "/" + r.Subresource
	}
	request.Path += "?" + query.Encode()
	_, err := d.do(request)
	return err
}

func (d *realServer) Delete(version string) error {
	_, err := d.do(servertest.Request{Method: http.MethodDelete, Path: objectPath(version)})
	return err
}

func (d *realServer) Migrate() error { return d.storage("migrate") }

func (d *realServer) Retire(version string) error {
	return retirementError(d.storage("retire", model.Plural, version, "--quiet-for=0"))
}

func (d *realServer) storage(args ...string) error {
	stdout, stderr, err := servertest.Run(d.t, pooltest.API(), append([]string{"storage", d.etcd.Flag()}, args...)...)
	if err != nil {
		return fmt.Errorf("%w\n%s%s", err, stdout, stderr)
	}
	return nil
}
