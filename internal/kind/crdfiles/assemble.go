package crdfiles

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
)

// assembly pairs CRDs with their Conversions, and checks what no document shows alone.
type assembly struct {
	set      *Set
	lean     bool
	mistakes Mistakes
}

func (a *assembly) note(mistakes ...Mistake) { a.mistakes = append(a.mistakes, mistakes...) }

// checkPaths refuses a path that adds nothing. One may hold only Conversions.
func (a *assembly) checkPaths(paths []string, objects []object) {
	for _, path := range paths {
		if !slices.ContainsFunc(objects, func(o object) bool {
			return o.givenPath == path && (o.crd != nil || o.conversion != nil || o.problem != "")
		}) {
			a.note(Mistake{File: path, Message: "no CRD is there: name a file with a " + crdKind + ", or a folder with *.yaml, *.yml or *.json files that have one"})
		}
	}
}

type crdReader func(object) (*apiextensionsv1.CustomResourceDefinition, Mistakes)

func (a *assembly) assemble(objects []object, readCRD crdReader) {
	var crds, conversions []object
	names, groups := sets.New[string](), sets.New[string]()
	unparsed := false
	for _, o := range objects {
		switch {
		case o.problem != "":
			unparsed = true
			a.note(o.mistake("", "%s", o.problem))
		case o.crd != nil:
			crds = append(crds, o)
			names.Insert(o.name)
			groups.Insert(schema.ParseGroupResource(o.name).Group)
		case o.conversion != nil:
			conversions = append(conversions, o)
		default:
			a.set.Skipped[o.kind]++
		}
	}
	if len(crds) > maxCRDs || groups.Len() > maxGroups {
		a.note(Mistake{Message: fmt.Sprintf("the files hold %d CRDs in %d groups, and the limits are %d and %d: split the groups among several servers",
			len(crds), groups.Len(), maxCRDs, maxGroups)})
		return
	}
	definitions := a.readCRDs(crds, readCRD)
	faulty := sets.New[string]()
	for _, m := range a.mistakes {
		faulty.Insert(m.CRD)
	}
	a.checkNames(definitions)
	rules := a.readConversions(conversions)
	for _, o := range conversions {
		// A document that could not be read may be that CRD.
		if !names.Has(o.name) && o.name != "" && !unparsed {
			m := o.mistake("metadata.name", "the files have no CRD of this Conversion's name: give its CRD too, or correct the name to PLURAL.GROUP")
			if m.Line = nameLine(o.conversion); names.Len() > 0 {
				m.Message += "; did you mean " + convert.Nearest(o.name, sets.List(names)) + "?"
			}
			a.note(m)
		}
	}
	for _, d := range definitions {
		if r, ok := rules[d.CRD.Name]; ok {
			d.Conversion, d.ConversionFile, d.text = r.Conversion, r.ConversionFile, slices.Concat(d.text, []byte("\n---\n"), r.text)
		}
		if len(d.text) > maxPackedBytes*9/10 && len(d.Pack()) > maxPackedBytes {
			a.note(Mistake{File: d.File, CRD: d.CRD.Name, Message: fmt.Sprintf("compressed, it passes the limit of %d KiB: shorten its descriptions", maxPackedBytes>>10)})
		}
		if !faulty.Has(d.CRD.Name) {
			a.set.Definitions = append(a.set.Definitions, d)
		}
	}
}

// readCRDs returns one definition for each name, even if it has mistakes.
func (a *assembly) readCRDs(crds []object, readCRD crdReader) []Definition {
	type result struct {
		Definition
		mistakes Mistakes
	}
	results := inParallel(crds, func(o object) result {
		crd, mistakes := readCRD(o)
		if crd == nil {
			return result{mistakes: mistakes}
		}
		d := Definition{File: o.file, CRD: essence(crd), Webhook: crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter}
		var err error
		if d.text, err = json.Marshal(d.CRD); err != nil {
			mistakes = append(mistakes, o.mistake("", "%v", err))
		}
		if d.lean = a.lean; a.lean {
			for i := range d.CRD.Spec.Versions {
				d.CRD.Spec.Versions[i].Schema = nil
			}
		}
		return result{d, mistakes}
	})
	var definitions []Definition
	for i, r := range results {
		a.note(r.mistakes...)
		if r.CRD == nil {
			continue
		}
		switch first := slices.IndexFunc(definitions, func(d Definition) bool { return d.CRD.Name == r.CRD.Name }); {
		case first < 0:
			definitions = append(definitions, r.Definition)
		case !bytes.Equal(definitions[first].text, r.text):
			a.note(crds[i].mistake("metadata.name", "a CRD that differs from this one has the same name, in %s: keep one", definitions[first].File))
		default:
			definitions[first].Webhook = definitions[first].Webhook || r.Webhook
		}
	}
	(&Set{Definitions: definitions}).Sort()
	return definitions
}

// readConversions returns, by name, definitions that have only a Conversion.
func (a *assembly) readConversions(conversions []object) map[string]Definition {
	byName := map[string]Definition{}
	for _, o := range conversions {
		conversion, mistakes := convert.ParseConversion(o.file, o.conversion)
		if len(mistakes) > 0 {
			a.note(ConversionMistakes(o.name, mistakes)...)
			byName[o.name] = Definition{Conversion: conversion, ConversionFile: o.file}
			continue
		}
		text, err := conversionText(o.name, o.conversion)
		switch first, repeated := byName[o.name]; {
		case err != nil:
			a.note(o.mistake("", "%v", err))
		case !repeated:
			byName[o.name] = Definition{Conversion: conversion, ConversionFile: o.file, text: text}
		case first.text != nil && !bytes.Equal(first.text, text):
			a.note(o.mistake("metadata.name", "a Conversion that differs from this one has the same name, in %s: put all steps in one", first.ConversionFile))
		}
	}
	return byName
}

// checkNames refuses what a cluster would store and then not serve: a name that another CRD of the group has.
func (a *assembly) checkNames(definitions []Definition) {
	type name struct {
		group, text string
		isKind      bool
	}
	holders := map[name]Definition{}
	for _, d := range definitions {
		claim := func(field, text string, isKind bool) {
			key := name{d.CRD.Spec.Group, text, isKind}
			if holder, taken := holders[key]; !taken {
				holders[key] = d
			} else if holder.CRD != d.CRD && text != "" {
				a.note(Mistake{File: d.File, CRD: d.CRD.Name, Field: "spec.names." + field,
					Message: fmt.Sprintf("%q is also a name of %s, in %s: names must differ within a group", text, holder.CRD.Name, holder.File)})
			}
		}
		names := d.CRD.Spec.Names
		claim("plural", names.Plural, false)
		claim("singular", names.Singular, false)
		for i, short := range names.ShortNames {
			claim(fmt.Sprintf("shortNames[%d]", i), short, false)
		}
		claim("kind", names.Kind, true)
		claim("listKind", names.ListKind, true)
	}
}
