// Package convert converts objects between the versions of a CRD, by field name,
// by rules or by Go functions, and loses nothing. It knows nothing of servers.
// docs/reference/rules.md describes the rules. Inputs and results are immutable and share structure.
//
// # Terms
//
// A view is an object as one version shows it, and a [Whole] holds an object's view at every
// version. The steps of a Conversion join the versions in a tree, and an edge is one direction
// of a step. A draft is a view whose fields have been moved to the next version's paths, but
// which has not been fitted to that version's schema yet. A carrier is an annotation that
// holds what one view lacks of the others.
//
// # The passes
//
// Every operation starts at one version and crosses the edges that lead away from it,
// nearest first (walk.go). On each edge these passes run in order:
//
//  1. overlay.go, beyond the first edge only, combines the view of the version in
//     between with the draft that reached it, so that this version loses nothing.
//
//  2. move.go applies the rules, which gives the draft.
//
//  3. The operation takes one of four passes from the draft:
//
//     conform.go   draft                       → view     [Whole.At]
//     diff.go      draft, view                 → patch    [Whole.Carriers]
//     restore.go   draft, patch                → view     [Converter.Open]
//     merge.go     old and new draft, old view → view     [Whole.Replace]
//
// A [Transition] takes an object to other definitions, with three passes of its own.
//
// # The other files
//
//	parse*.go, compile*.go   read a Conversion, check it against the schemas, and build the edges
//	rule_*.go                one kind of rule each, both how it is compiled and how it runs
//	items_*.go               find out which item of one list is which item of another
//	carriers*.go, open*.go   write an object's carriers, and read them
//	replace*.go              carry a write to every version
//	defaults*.go             tell a default that was filled in from a value that was written
package convert
