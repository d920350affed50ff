//go:build stores

package storage

import (
	"fmt"
	"testing"
)

// The servers take turns to create and to edit, and each must show all that the other has written.
func TestSideBySideWithTheLastRelease(t *testing.T) {
	if *release == "" {
		t.Fatal("give -release, as make upgrade does")
	}
	all, sizeAt := fourVersions.versions(), map[string]string{"v1": "size", "v2": "count", "v3": "count", "v4": "replicas"}
	atEachStorageVersion(t, withoutTheMiddle.versions(), func(s site, storing string) {
		t, files := s.t, fourVersions.flag(s.t)
		servers := []server{s.serveRelease(files, storing), s.serve(files, storing)}
		var names []string
		for i, creator := range servers {
			for _, version := range all {
				names = append(names, fmt.Sprintf("by-%d-at-%s", i, version))
				creator.createGadget(version, names[len(names)-1], writtenAtEachVersion[version])
			}
		}
		edit := func(through server, version string, size int) {
			for _, name := range names {
				through.editGadget(version, name, fmt.Sprint(sizeAt[version], ": ", size))
			}
			same(t, "what the two servers show after edits at "+version, servers[0].gadgets(all...), servers[1].gadgets(all...))
		}
		edit(servers[1], v1, 100)
		want := servers[1].gadgets(all...)
		for n, version := range all {
			edit(servers[0], version, 2*n)
			edit(servers[1], version, 2*n+1)
		}
		edit(servers[0], v1, 100)
		same(t, "the gadgets after all edits", servers[1].gadgets(all...), want)

		remaining := servers[1].gadgets(withoutTheMiddle.versions()...)
		for _, server := range servers {
			server.Stop()
		}
		same(t, "the gadgets without the middle versions", s.serve(withoutTheMiddle.flag(t), storing).gadgets(withoutTheMiddle.versions()...), remaining)
	})
}
