package main

import (
	"fmt"
	"os"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/kind/crdfiles"
)

// subject is the kind that is measured, and its objects. Each object has a number.
type subject struct {
	objectSource
	// file holds the CRD and its rules.
	file string
	crd  *apiextensionsv1.CustomResourceDefinition
	// version is the one that clients use. It is not the storage version, if there is a choice.
	version string
	// teamField is a selectable field that holds an object's team. It may be empty.
	teamField string
}

// objectSource makes the objects of a kind, and checks what a server says of them.
type objectSource interface {
	// shapeCount is how many objects differ in more than their ownValues. Object i has the shape of object i % shapeCount.
	shapeCount() int
	// ownValues are the texts, other than its name and team, in which an object differs from the others of its shape.
	ownValues(i int) []string
	manifest(i int, s state) []byte
	// releasePatch is a merge patch that takes an object to the state's release.
	releasePatch(s state) string
	check(i int, s state, body []byte) error
}

// state is what the benchmark changes of an object.
type state struct{ replicas, release int32 }

// namePrefix is found in no other field called "name". Names sort as their numbers do.
const namePrefix = "pool-"

func objectName(i int) string { return fmt.Sprintf("%s%07d", namePrefix, i) }

// team is the value of a label, which selects a tenth of the objects.
func team(i int) string { return fmt.Sprint("team-", i%10) }

func (s settings) loadSubject() (subject, error) {
	if !s.measuresPools() {
		return s.loadUsersKind()
	}
	text, err := poolFiles()
	if err != nil {
		return subject{}, err
	}
	pool := subject{objectSource: pools{}, version: "v1beta1"}
	_, err = pool.setFile(s.dir, []byte(text))
	return pool, err
}

// setFile writes the text of a CRD and its rules, and reads it as a server would.
func (s *subject) setFile(dir string, text []byte) (crdfiles.Definition, error) {
	s.file = filepath.Join(dir, "subject.yaml")
	if err := os.WriteFile(s.file, text, 0o600); err != nil {
		return crdfiles.Definition{}, err
	}
	set, err := crdfiles.Read(s.file)
	if err != nil {
		return crdfiles.Definition{}, err
	}
	s.crd = set.Definitions[0].CRD
	return set.Definitions[0], nil
}

func (s subject) apiVersion() string { return s.crd.Spec.Group + "/" + s.version }

func (s subject) collection() string { return collectionPath(s.crd, s.version) }

func (s subject) path(i int) string { return s.collection() + "/" + objectName(i) }

func collectionPath(crd *apiextensionsv1.CustomResourceDefinition, version string) string {
	path := "/apis/" + crd.Spec.Group + "/" + version + "/"
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		path += "namespaces/default/"
	}
	return path + crd.Spec.Names.Plural
}

func (s subject) describe() string {
	size := 0
	for i := range s.shapeCount() {
		size += len(s.manifest(i, state{}))
	}
	return fmt.Sprintf("%s at %s, %d bytes as sent on average, shapes: %d", s.crd.Spec.Names.Kind, s.version, size/s.shapeCount(), s.shapeCount())
}
