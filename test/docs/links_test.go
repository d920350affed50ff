// Package docs tests that the manual's links, and the source's references to it, lead somewhere.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")

	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
	// pageInSource matches a page's path, with an optional anchor, that is not the end of a URL.
	pageInSource = regexp.MustCompile(`(?:^|[^\w/.-])(?:\.\./)*(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

func TestLinksResolve(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, target := range linksOf(t, page) {
			wantTarget(t, page, target)
		}
	}
}

func TestTheIndexLinksToEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := linksOf(t, index)
	for _, page := range files(t, ".md") {
		if strings.HasPrefix(page, "docs/") && page != index && !slices.Contains(listed, page) {
			t.Errorf("%s has no link to %s", index, page)
		}
	}
}

func TestPagesNamedInTheSourceExist(t *testing.T) {
	named := 0
	for _, file := range append(files(t, ".go", ".sh", ".yaml", ".tmpl"), "Makefile", ".ci/run") {
		for line := range strings.Lines(read(t, file)) {
			if !strings.Contains(line, "docs/") {
				continue
			}
			for _, match := range pageInSource.FindAllStringSubmatch(line, -1) {
				named++
				wantTarget(t, file, match[1])
			}
		}
	}
	if named == 0 {
		t.Error("the source names no page at all, so this test no longer finds them")
	}
}

// wantTarget checks that target, a path from the repository's root with an optional anchor, exists.
func wantTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := fs.Stat(repository, file); err != nil {
		t.Errorf("%s refers to %s, which does not exist", from, file)
	} else if anchor != "" && path.Ext(file) == ".md" && !slices.Contains(anchorsOf(t, file), anchor) {
		t.Errorf("%s refers to %s, but that page has no such heading", from, target)
	}
}

// linksOf returns the targets of a page's relative links, as paths from the repository's root.
func linksOf(t *testing.T, page string) (targets []string) {
	for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func prose(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(read(t, page), "")
}

// files lists the repository's own files with the given extensions, without build output and test data.
func files(t *testing.T, extensions ...string) (found []string) {
	t.Helper()
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"bin", "dist", "testdata"}, entry.Name())):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains(extensions, path.Ext(name)):
			found = append(found, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
