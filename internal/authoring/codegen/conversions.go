package codegen

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// partialConversion is all that conversion-gen writes for a type with fields that it cannot convert.
	partialConversion = regexp.MustCompile(`(?ms)^func auto(Convert_\w+)(\(.*?\) error) \{$(.*?)^\}`)
	leftOutField      = regexp.MustCompile(`// WARNING: ((?:in|out)\.\w+) (?:requires manual conversion: )?(.*)`)
	// For two types that it does not pair up, it writes a call if both are the API's own, and else a note.
	conversionCall  = regexp.MustCompile(` (Convert_([^_\W]+)_(\w+)_To_([^_\W]+)_(\w+))\(`)
	unconvertedPair = regexp.MustCompile(`// FIXME: Provide conversion function to convert (\S+) to (\S+)`)
)

// checkConversions fails if the generated conversions call a function that the
// author has yet to write. conversion-gen leaves that to the compiler.
func checkConversions(versionDirs []string) error {
	var missing []string
	for _, dir := range versionDirs {
		generated, err := os.ReadFile(filepath.Join(dir, "zz_generated.conversion.go"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		source, sourceErr := packageSource(dir)
		if err := errors.Join(err, sourceErr); err != nil {
			return err
		}
		if functions := missingConversions(filepath.Base(dir), string(generated), source); len(functions) > 0 {
			missing = append(missing, "In "+relative(dir)+":\n\n"+strings.Join(functions, "\n"))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("some types differ from the hub's and have no conversion function. Write these, and run strata-gen again.\n"+
		"They import k8s.io/apimachinery/pkg/conversion. The package carry keeps the fields that a version lacks.\n\n%s", strings.Join(missing, "\n"))
}

func packageSource(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	var source []byte
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			text, readErr := os.ReadFile(filepath.Join(dir, name))
			source, err = append(source, text...), errors.Join(err, readErr)
		}
	}
	return string(source), err
}

// missingConversions returns the outline of each function that a version lacks.
func missingConversions(version, generated, source string) (outlines []string) {
	for _, partial := range partialConversion.FindAllStringSubmatch(generated, -1) {
		name, signature, body := partial[1], partial[2], partial[3]
		called := strings.Contains(generated, " "+name+"(")
		if !called || strings.Contains(source, "func "+name+"(") {
			continue
		}
		outline := "func " + name + signature + " {\n"
		for _, field := range leftOutField.FindAllStringSubmatch(body, -1) {
			outline += "\t// Convert " + field[1] + " here: " + strings.Replace(field[2], "does not exist in peer-type", "the other type has no such field", 1) + ".\n"
		}
		outlines = append(outlines, outline+"\treturn auto"+name+"(in, out, s)\n}\n")
	}
	for _, pair := range unconvertedPair.FindAllStringSubmatch(generated, -1) {
		outlines = append(outlines, wholeConversion(version, pair[1], pair[2]))
	}
	for _, call := range conversionCall.FindAllStringSubmatch(generated, -1) {
		if !strings.Contains(source, "func "+call[1]+"(") && !strings.Contains(generated, "func auto"+call[1]+"(") {
			outlines = append(outlines, wholeConversion(version, call[2]+"."+call[3], call[4]+"."+call[5]))
		}
	}
	slices.Sort(outlines)
	return slices.Compact(outlines)
}

// wholeConversion is the outline for two types that conversion-gen does not pair up, as their names differ.
func wholeConversion(version, in, out string) string {
	inName := strings.NewReplacer(".", "_", "*", "Pointer_", "[]", "Slice_").Replace
	qualified := func(goType string) string {
		if !strings.Contains(goType, ".") && goType != strings.ToLower(goType) {
			return version + "." + goType
		}
		return goType
	}
	return fmt.Sprintf("func Convert_%s_To_%s(in *%s, out *%s, s conversion.Scope) error {\n\t// Convert all of it here.\n\treturn nil\n}\n",
		inName(qualified(in)), inName(qualified(out)), strings.TrimPrefix(in, version+"."), strings.TrimPrefix(out, version+"."))
}
