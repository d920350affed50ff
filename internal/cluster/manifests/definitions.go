package manifests

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// maxConfigMapBytes lets kubectl apply copy a whole ConfigMap into an
// annotation, which holds 256 KiB. It counts keys and base64.
const maxConfigMapBytes = 250 << 10

// configMap holds some packed definitions. It is named after them, so that a
// change rolls the pods, and a pod that is replaced keeps its own to the end.
type configMap struct {
	Name, Volume, MountPath string
	Files                   []packedFile

	size int
}

type packedFile struct{ Name, Base64 string }

func (f packedFile) size() int { return len(f.Name) + len(f.Base64) + len(`"":"",`) }

func pack(k *kind.Kind) packedFile {
	// A key holds 253 characters, and so may a CRD's name alone.
	name := fmt.Sprintf("%.200s-%s%s", k.GroupResource(), k.SourceDigest()[:8], crdfiles.PackedSuffix)
	return packedFile{Name: name, Base64: base64.StdEncoding.EncodeToString(k.Source.Pack())}
}

// definitionMaps returns the ConfigMaps for a catalog's kinds that come from files.
func definitionMaps(installation string, catalog *kind.Catalog) []configMap {
	var maps []configMap
	for _, k := range catalog.Kinds {
		if k.Source == nil {
			continue
		}
		file := pack(k)
		if len(maps) == 0 || maps[len(maps)-1].size+file.size() > maxConfigMapBytes {
			maps = append(maps, configMap{Volume: fmt.Sprint("api-", len(maps)), MountPath: fmt.Sprintf("/etc/%s/api/%02d", catalog.Name, len(maps))})
		}
		last := &maps[len(maps)-1]
		last.Files, last.size = append(last.Files, file), last.size+file.size()
	}
	for i, m := range maps {
		sum := sha256.Sum256(fmt.Append(nil, m.Files))
		maps[i].Name = fmt.Sprintf("%s-api-%x", installation, sum[:5])
	}
	return maps
}

// TooLargeToApply names the resources whose definition alone is more than
// kubectl apply takes without --server-side.
func TooLargeToApply(catalog *kind.Catalog) []string {
	var resources []string
	for _, k := range catalog.Kinds {
		if k.Source != nil && pack(k).size() > maxConfigMapBytes {
			resources = append(resources, k.GroupResource().String())
		}
	}
	return resources
}
