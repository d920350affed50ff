package livecrd

import (
	"context"
	"slices"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

// survey counts the objects that name the version, and compares each served version with what
// the kind makes of the storage version. A difference means that the kind would move
// managers wrongly, or that the storage version cannot hold a field and a rewrite would lose it.
func (r *retirement) survey(ctx context.Context, tryEdits bool) error {
	report := r.report
	list := crdobjects.ListToCompare(r.crd, r.Kind)
	if !r.knowsRules {
		list.AlsoAt, list.MetadataOnly = nil, true
	}
	list.MayOutlastCompaction = true
	differences, lastApplied := crdobjects.DifferencesByPath{}, 0
	err := r.EachPage(ctx, list, func(page crdobjects.Page) error {
		for _, object := range page.Objects {
			uses := retire.UsesOf(&object.Metadata, r.gvk)
			if report.Count(uses); uses.LastApplied {
				lastApplied++
			}
			if tryEdits && (r.knowsRules || !uses.Managed) {
				r.tryEdit(object)
			}
		}
		if r.knowsRules {
			// An object that the kind cannot open is reported if it has to be edited.
			found, _ := page.Compare(ctx, r.Kind, crdobjects.Object.Hub)
			differences.Add(slices.Concat(found...)...)
		}
		report.Objects = page.Seen
		r.Progress("Reading "+r.Kind.Plural, page.Seen, page.Total)
		return nil
	})
	if err != nil {
		return err
	}
	report.NoteLastApplied(lastApplied)
	r.reportDifferences(differences.Lines())
	switch {
	case !r.knowsRules && report.Managed > 0:
		report.AddInTheWay("only the rules of conversion tell where the field managers of "+printable.Count(report.Managed, "object")+" belong at "+report.StorageVersion,
			"give --api the CRD and its Conversion")
	case !r.knowsRules:
		report.Note("Nothing has checked that %s holds all that the other versions show: --api does that.", report.StorageVersion)
	case !slices.Contains(oldcrds.ServedVersions(r.crd), report.Version) && slices.Contains(report.StoredVersions, report.Version):
		report.Note("%s is not served, so nothing has checked that %s holds all that it shows.", report.Version, report.StorageVersion)
	}
	return nil
}

// tryEdit counts an object as a dry run does. The API does not tell at which version it is stored.
func (r *retirement) tryEdit(object crdobjects.Object) {
	if edit, err := r.edit(object); err != nil {
		r.skip(object.ID, err)
	} else if edit != nil || len(r.report.StoredVersions) > 1 {
		r.report.Rewritten++
	}
}

func (r *retirement) reportDifferences(lines []string) {
	remedy := "give --api the files that the CRD's webhook has, or --accept-differences"
	if !hasWebhook(r.crd) {
		remedy = "the CRD has no conversion webhook, so a rewrite could lose that. Run '" + r.Program + " webhook' for it, or give --accept-differences"
	}
	for _, line := range lines {
		if r.AcceptDifferences {
			r.report.Note("%s.", line)
		} else {
			r.report.AddInTheWay(line, remedy)
		}
	}
}
