package storage

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const shelfGroup = "shop.example.com"

// shelfFiles writes two CRDs. A Shelf is cluster-scoped, and has v1alpha1 only if asked. An Item has one version.
func shelfFiles(t *testing.T, withV1alpha1 bool) (flag string) {
	version := func(name, field string) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
  spec: {type: object, properties: {%s: {type: integer}, note: {type: string}}}, status: {type: object, properties: {used: {type: integer}}}}}}}`, name, name == v1, field)
	}
	crd := func(plural, kind, scope, versions string) string {
		return fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},\n"+
			" spec: {group: %[2]s, scope: %[4]s, names: {plural: %[1]s, kind: %[3]s}, versions: [%[5]s]}}\n", plural, shelfGroup, kind, scope, versions)
	}
	shelves, rules := version(v1, "capacity"), ""
	if withV1alpha1 {
		shelves += ", " + version(v1alpha1, "size")
		rules = "---\n{apiVersion: strata.dev/v1, kind: Conversion, metadata: {name: shelves." + shelfGroup + "},\n" +
			" spec: {steps: [{from: v1alpha1, to: v1, rules: [{from: .spec.size, to: .spec.capacity}]}]}}\n"
	}
	file := filepath.Join(t.TempDir(), "shop.yaml")
	check(t, os.WriteFile(file, []byte(crd("items", "Item", "Namespaced", version(v1, "count"))+crd("shelves", "Shelf", "Cluster", shelves)+rules), 0o600))
	return "--api=" + file
}

func lastApplied(value string) string {
	return `{"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":` + value + `}}}`
}

func TestRetireAndRecoverKindsFromFiles(t *testing.T) {
	t.Parallel()
	const item = "/apis/" + shelfGroup + "/v1/namespaces/default/items/tea"
	shelf := func(version string) string { return "/apis/" + shelfGroup + "/" + version + "/shelves/top" }
	s := newSite(t)
	server := s.serve(shelfFiles(t, true), "--storage-version=shelves=v1alpha1")
	apply := func(code int, version, manager, spec string) string {
		t.Helper()
		return server.send(code, http.MethodPatch, shelf(version)+"?fieldManager="+manager, applyPatch,
			fmt.Sprintf("{apiVersion: %s/%s, kind: Shelf, metadata: {name: top}, spec: %s}", shelfGroup, version, spec))
	}
	owner := parse(t, apply(http.StatusCreated, v1alpha1, "old", `{size: 3, note: dusty}`))
	server.patch(shelf(v1alpha1)+"/status?fieldManager=clerk", `{"status":{"used":1}}`)
	server.patch(shelf(v1alpha1)+"?fieldManager=kubectl-client-side-apply", lastApplied(`"{\"apiVersion\":\"`+shelfGroup+`/v1alpha1\",\"kind\":\"Shelf\"}"`))
	server.send(http.StatusCreated, http.MethodPatch, item+"?fieldManager=clerk", applyPatch, fmt.Sprintf(
		"{apiVersion: %[1]s/v1, kind: Item, metadata: {name: tea, ownerReferences: [{apiVersion: %[1]s/v1alpha1, kind: Shelf, name: top, uid: %[2]q}]}}", shelfGroup, owner.GetUID()))
	server.Stop()

	server = s.serve(shelfFiles(t, true))
	s.run("retire", "items", v1).exits(2, "the only version")
	s.run("retire", "shelves", v1alpha1).exits(1, "called by ")
	// An item that cannot be read may have an owner at the version.
	const sealedItem = "/registry/" + shelfGroup + "/items/default/sealed"
	_, err := s.etcd.Put(t.Context(), sealedItem, "k8s:enc:aesgcm:v1:lost:data")
	check(t, err)
	s.run("retire", "shelves", v1alpha1, askNobody).exits(1, "1 object with an owner at it", "Rewrote 2 objects")
	s.run("retire", "shelves", v1alpha1, askNobody).exits(1, sealedItem+": encrypted with the key")
	_, err = s.etcd.Delete(t.Context(), sealedItem)
	check(t, err)
	s.run("retire", "shelves", v1alpha1, askNobody).exits(0, "kubectl last applied 1 object from a manifest at v1alpha1")
	server.Stop()
	server = s.serve(shelfFiles(t, false))
	server.patch(shelf(v1), lastApplied("null"))
	if all := server.get(shelf(v1)) + server.get(item); strings.Contains(all, v1alpha1) {
		t.Errorf("the version is still named: %s", all)
	}
	contains(t, apply(http.StatusConflict, v1, "other", `{capacity: 9}`), `conflict with \"old\"`)
	same(t, "the pruned spec", parse(t, apply(http.StatusOK, v1, "old", `{capacity: 4}`)).Object["spec"], any(map[string]any{"capacity": int64(4)}))

	state := func() (all []any) {
		for _, target := range []string{shelf(v1), item} {
			object := parse(t, server.get(target))
			object.SetResourceVersion("")
			object.SetGeneration(0)
			all = append(all, object.Object)
		}
		return all
	}
	want, from := state(), s.backUp()
	apply(http.StatusOK, v1, "old", `{capacity: 5}`)
	s.run("recover", "shelves", "top", "-n", "default", from).exits(2, "no namespace")
	s.run("recover", "shelves", "top", from, "--overwrite").exits(0, "replaced 1")
	same(t, "the generation", parse(t, server.get(shelf(v1))).GetGeneration(), 4)
	same(t, "the overwritten objects", state(), want)

	// On an empty etcd with no server, the snapshot alone says what the kinds are.
	server.Stop()
	s.wipe()
	s.run("recover", from).exits(0, "items."+shelfGroup+": created 1", "shelves."+shelfGroup+": created 1")
	server = s.serve(shelfFiles(t, false))
	same(t, "the recovered objects", state(), want)
	if revision := func(target string) string {
		return fmt.Sprintf("%20s", parse(t, server.get(target)).GetResourceVersion())
	}; revision(item) <= revision(shelf(v1)) {
		t.Error("the item came back before its owner")
	}

	// Files that lack a kind do not recover the whole snapshot, so the servers must go on refusing the store.
	server.Stop()
	s.wipe()
	_, err = s.etcd.Put(t.Context(), "/registry/_strata/"+shelfGroup+"/store", `{"awaited":"another"}`)
	check(t, err)
	both, err := os.ReadFile(strings.TrimPrefix(shelfFiles(t, false), "--api="))
	check(t, err)
	onlyShelves := tempFile(t, string(both[strings.LastIndex(string(both), "---"):]))
	s.run("recover", from, "--api", onlyShelves).exits(0, "created 1", "also holds items."+shelfGroup, "still refuse")
	s.run("recover", from).exits(0, "created 1").lacks("still refuse")
}
