// Package convert converts objects between the versions of a CRD, by field name,
// by rules or by Go functions, and loses nothing. It knows no server.
//
// A [Whole] is the tuple of an object's views, one for each version. The steps
// join the versions in a tree. Along each edge, a view is first moved into the
// next version's paths (move.go), which gives a draft, and the draft is then cut
// to that version's schema (conform.go). Everything else builds on those two:
//
//   - Beyond a version in between goes the draft that arrived there, with what
//     only that version's view knows laid over it (walk.go, overlay.go).
//   - A carrier is the difference between each draft and the true view, walking
//     outward from one version (diff.go). Opening puts it back (restore.go).
//   - A write is a three-way merge of the old draft, the new draft and the old
//     view, walking outward from the version written (merge.go, align.go).
//   - A change of the files keeps each view, and adds to it where the drafts of
//     the new definitions have more than those of the old (transition.go).
//
// A rule with several paths on a side is in groups.go and named.go, a rule's
// default in standin.go, and text that holds an object in text.go.
//
// docs/reference/rules.md is the reference. Inputs and results are immutable and share structure.
package convert
