package lint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/objectpath"
)

// Allowed is a finding that an entry of an allow file matches.
type Allowed struct {
	Finding
	Reason string `json:"reason"`
}

// allowEntry is one entry of an allow file. An empty resource, version or path matches all.
type allowEntry struct {
	check                           Check
	resource, version, path, reason string
	file                            string
	line                            int
	used                            bool
}

func (a *allowEntry) matches(f Finding) bool {
	return a.check == f.Check && cmp.Or(a.resource, f.Resource) == f.Resource && cmp.Or(a.version, f.Version) == f.Version && cmp.Or(a.path, f.Path) == f.Path
}

const allowExample = "- {check: field-removed, path: .spec.size, reason: No release ever read it.}"

// allow moves what the files' entries match to Allowed.
func (r *Report) allow(files []string) {
	var entries []*allowEntry
	var mistakes Report
	for _, file := range files {
		entries = append(entries, readAllowFile(file, func(line int, message string) {
			mistakes.put(Finding{Check: allowInvalid, File: file, Line: line, Message: message})
		})...)
	}
	isAllowed := func(f Finding) (allowed bool) {
		for _, entry := range entries {
			if !entry.matches(f) {
				continue
			}
			if !allowed {
				r.Allowed = append(r.Allowed, Allowed{f, entry.reason})
			}
			entry.used, allowed = true, true
		}
		return allowed
	}
	r.Findings, r.Advice = slices.DeleteFunc(r.Findings, isAllowed), slices.DeleteFunc(r.Advice, isAllowed)
	for _, entry := range entries {
		if !entry.used {
			r.put(Finding{Check: allowUnused, Resource: entry.resource, Version: entry.version, Path: entry.path, File: entry.file, Line: entry.line,
				Message: fmt.Sprintf("this entry matches no %s finding, and could hide a later one: remove it, or correct it", entry.check)})
		}
	}
	r.merge(&mistakes)
}

// readAllowFile returns the valid entries, and reports one mistake for each of the others.
func readAllowFile(file string, mistake func(line int, message string)) (entries []*allowEntry) {
	content, err := os.ReadFile(file)
	if err != nil {
		mistake(0, fmt.Sprintf("the file cannot be read (%v): give --allow a YAML file with entries such as %s", cmp.Or(errors.Unwrap(err), err), allowExample))
		return nil
	}
	for decoder := yamlv3.NewDecoder(bytes.NewReader(content)); ; {
		var document yamlv3.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries
		} else if err != nil {
			// The parser names no line for a mistake on the first.
			mistake(max(1, lineIn(err.Error())), fmt.Sprintf("not valid YAML (%s): correct it; inside {…}, a path with brackets needs quotes", strings.TrimPrefix(err.Error(), "yaml: ")))
			return entries
		}
		list := document.Content[0]
		if list.Kind != yamlv3.SequenceNode && list.ShortTag() != "!!null" {
			mistake(list.Line, "the file must be a list, with entries such as "+allowExample)
			continue
		}
		for _, node := range list.Content {
			entry := &allowEntry{file: file, line: node.Line}
			if line, problem := entry.read(cmp.Or(node.Alias, node)); problem != "" {
				mistake(line, problem)
			} else {
				entries = append(entries, entry)
			}
		}
	}
}

// read fills in the entry, or returns its first problem.
func (a *allowEntry) read(node *yamlv3.Node) (line int, problem string) {
	if node.Kind != yamlv3.MappingNode {
		return node.Line, "an entry must have keys, as in " + allowExample
	}
	into := map[string]*string{"check": (*string)(&a.check), "resource": &a.resource, "version": &a.version, "path": &a.path, "reason": &a.reason}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		switch target := into[key.Value]; {
		case target == nil:
			return key.Line, fmt.Sprintf("unknown key %q: the keys are check, resource, version, path and reason; inside {…}, a reason with a comma needs quotes", key.Value)
		case *target != "":
			return key.Line, key.Value + " is given twice: write an entry for each"
		case value.Kind != yamlv3.ScalarNode || value.ShortTag() == "!!null" || strings.TrimSpace(value.Value) == "":
			return key.Line, key.Value + " must be one text that is not empty: write it as the report shows it, and say in reason why the finding is accepted"
		default:
			*target = value.Value
		}
		if _, known := severities[a.check]; key.Value == "check" && !known {
			return key.Line, fmt.Sprintf("there is no check %q: use the name that the report shows in brackets, such as %s", a.check, fieldRemoved)
		}
	}
	switch {
	case a.check == "":
		return node.Line, "the entry has no check: add the name that the report shows in brackets, such as check: " + string(fieldRemoved)
	case a.check == allowInvalid || a.check == allowUnused:
		return node.Line, fmt.Sprintf("%s cannot be allowed: correct or remove the entry that it names", a.check)
	case (a.check == definitionInvalid || a.check == againstUnreadable) && a.resource == "":
		return node.Line, fmt.Sprintf("%s means that a CRD goes unchecked, so it cannot be allowed for all: add the resource that may go unchecked", a.check)
	case a.reason == "":
		return node.Line, "the entry has no reason: add one that tells a reviewer why the finding is accepted"
	case a.path == "" || a.check == definitionInvalid || a.check == againstUnreadable:
		// The paths of those two checks may lead through a CRD, not through an object.
		return 0, ""
	}
	path, err := objectpath.Parse(a.path)
	if err != nil {
		return node.Line, fmt.Sprintf("%q is not a path: %v", a.path, err)
	}
	a.path = path.String()
	return 0, ""
}
