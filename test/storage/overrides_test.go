package storage

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	etcdsnapshot "go.etcd.io/etcd/client/v3/snapshot"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/servertest"
)

const (
	itemsPath = "/apis/" + shelfGroup + "/v1/namespaces/default/items"
	itemsKey  = "/registry/" + shelfGroup + "/items/"
	shelfPath = "/apis/" + shelfGroup + "/v1/shelves"
)

// overriding returns the site with the flag that keeps a resource, as GROUP/PLURAL, in another site's etcd.
func (s site) overriding(resource string, other site) site {
	return s.with("--etcd-servers-overrides=" + resource + "#" + other.etcd.Endpoints()[0])
}

func (s site) countKeys(prefix string) int64 {
	s.t.Helper()
	response, err := s.etcd.Get(s.t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	check(s.t, err)
	return response.Count
}

func (s server) awaitCode(want int, path string) (body string) {
	s.t.Helper()
	servertest.Eventually(s.t, func() error {
		var code int
		if code, body = s.Do(servertest.Request{Method: http.MethodGet, Path: path}); code != want {
			return fmt.Errorf("%s gives %d: %s", path, code, body)
		}
		return nil
	})
	return body
}

func (s server) stockShop() {
	s.t.Helper()
	s.send(http.StatusCreated, http.MethodPost, shelfPath, "application/yaml", "{apiVersion: "+shelfGroup+"/v1, kind: Shelf, metadata: {name: top}}")
	s.send(http.StatusCreated, http.MethodPost, itemsPath, "application/yaml", "{apiVersion: "+shelfGroup+"/v1, kind: Item, metadata: {name: tea}}")
}

func TestEveryCommandFollowsAnOverride(t *testing.T) {
	t.Parallel()
	main := newSite(t)
	main.overriding(group+"/workerpools", newSite(t)).everyCommand()
	same(t, "pools in the main etcd", main.countKeys(keyOf), 0)
}

func TestAResourceIsNeverShownEmptyForTheWrongEtcd(t *testing.T) {
	t.Parallel()
	main, own, files := newSite(t), newSite(t), shelfFiles(t, false)
	s := main.overriding(shelfGroup+"/items", own)
	running := s.serve(files)
	running.stockShop()
	same(t, "items in the main etcd and in their own", []int64{main.countKeys(itemsKey), own.countKeys(itemsKey)}, []int64{0, 1})
	contains(t, running.get("/readyz?verbose"), "etcd-override-0 ok", "etcd-override-readiness-0 ok")
	s.run("status").exits(0, "items."+shelfGroup+": 1 object", "shelves."+shelfGroup+": 1 object")
	item, from := parse(t, running.get(itemsPath+"/tea")), s.backUp()

	for wrong, message := range map[*site]string{&main: "has an etcd of its own", new(main.overriding(shelfGroup+"/items", newSite(t))): "leads to another etcd"} {
		wrong.refusesToServe([]string{files}, message, own.etcd.Endpoints()[0])
		for _, args := range [][]string{{"status"}, {"get", "items"}, {"migrate"}, {"snapshot", "-", "--force"}, {"recover", from}, {"accept"}} {
			wrong.run(args...).exits(1, message)
		}
		wrong.run("recover", from, "--new-etcd").exits(1, "the live server "+running.id()+" keeps items")
		wrong.run("accept", "items").exits(1, "the live server "+running.id()+" keeps items")
	}
	main.run("snapshot", "-", "--whole-etcd").exits(1, "more than one etcd")
	main.overriding(shelfGroup+"/itmes", own).refusesToServe([]string{files}, "itmes, which this API lacks")
	main.overriding(shelfGroup+"/itmes", own).run("status").exits(2, "itmes, which this API lacks")

	// A snapshot that etcdctl takes of one etcd is refused for the resources of the other.
	for one, resources := range map[*site][2]string{&main: {"shelves", "items"}, &own: {"items", "shelves"}} {
		file := filepath.Join(t.TempDir(), "etcd.db")
		_, err := etcdsnapshot.SaveWithVersion(t.Context(), zap.NewNop(), clientv3.Config{Endpoints: one.etcd.Endpoints()}, file)
		check(t, err)
		s.run("recover", "--prune", "--from", file).exits(1, "the snapshot lacks "+resources[1])
		local(t, "--snapshot="+file, files).run("status").exits(1, "the snapshot lacks "+resources[1])
		s.run("recover", resources[0], "--from", file).exits(0, "created 0")
	}

	// The items' etcd loses its data under the running server.
	own.wipe()
	contains(t, running.send(http.StatusServiceUnavailable, http.MethodGet, itemsPath+"/absent", "", ""), "is not the one that held its objects")
	running.send(http.StatusServiceUnavailable, http.MethodGet, itemsPath, "", "")
	running.get(shelfPath + "/top")
	s.run("snapshot", "-").exits(1, "has lost its data")
	servertest.Eventually(t, func() error {
		if o := s.run("recover", "items", from, "--new-etcd"); o.code != 0 {
			return errors.New(o.stderr)
		}
		return nil
	})
	same(t, "the recovered item's UID", parse(t, running.awaitCode(http.StatusOK, itemsPath+"/tea")).GetUID(), item.GetUID())
	contains(t, running.awaitCode(http.StatusOK, itemsPath), `"name":"tea"`)
}

func TestAResourceMovesToAnotherEtcdAndBack(t *testing.T) {
	t.Parallel()
	main, files := newSite(t), shelfFiles(t, false)
	split := main.overriding(shelfGroup+"/items", newSite(t))
	running := main.serve(files)
	running.stockShop()
	running.Stop()
	split.refusesToServe([]string{files}, "would hide", "--new-etcd")
	split.run("recover", "items", "tea", main.backUp(), "--new-etcd").exits(2, "every object")
	split.run("recover", "items", main.backUp(), "--new-etcd").exits(0, "created 1")

	running = split.serve(files)
	running.send(http.StatusOK, http.MethodDelete, itemsPath+"/tea", "", "")
	running.send(http.StatusCreated, http.MethodPost, itemsPath, "application/yaml", "{apiVersion: "+shelfGroup+"/v1, kind: Item, metadata: {name: rice}}")
	running.Stop()

	// The main etcd still has the item that was deleted since.
	from := split.backUp()
	main.run("recover", "items", from, "--new-etcd").exits(1, "--overwrite --prune")
	main.refusesToServe([]string{files}, "has an etcd of its own")
	main.run("recover", "items", from, "--new-etcd", "--overwrite", "--prune").exits(0, "deleted 1")
	running = main.serve(files)
	running.get(itemsPath + "/rice")
	running.send(http.StatusNotFound, http.MethodGet, itemsPath+"/tea", "", "")
	running.Stop()

	split.run("status").exits(1, "would hide")
	split.run("accept", "items").exits(0, "as the etcd of items."+shelfGroup)
	split.run("get", "items").exits(0, "name: rice")
}
