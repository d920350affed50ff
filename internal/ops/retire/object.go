package retire

import "github.com/strata/strata/internal/kind"

// EditObject makes in one hub object the edit that Run makes in each stored object of the kind.
func EditObject(k *kind.Kind, hub kind.Object, version, storageVersion string) error {
	report := NewSummary(k, version, storageVersion, false)
	report.StorageVersion = storageVersion
	editor, err := NewEditor(k, &report)
	if err == nil {
		_, err = editor.Edit(hub)
	}
	return err
}
