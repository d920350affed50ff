package crdfiles

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ReadCommit is ReadLean for the paths as they are at a commit of the git repository
// that holds each. It passes over a path that the commit lacks, unless it lacks all.
func ReadCommit(ctx context.Context, ref string, paths ...string) (*Set, error) {
	var found finder
	for _, name := range paths {
		if err := found.addCommitted(ctx, ref, name); err != nil {
			return &Set{}, Mistakes{{File: name, Message: err.Error()}}
		}
	}
	set, err := read(&found, true)
	if err == nil && len(set.Definitions) == 0 {
		err = Mistakes{{File: paths[0], Message: fmt.Sprintf("the commit %q has no CRD at the paths of --api: name a later commit, or check it out and give the path that they had", ref)}}
	}
	return set, err
}

func git(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	// A git hook has these set, and with them git would take dir for the top of the repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_DIR=") || strings.HasPrefix(entry, "GIT_WORK_TREE=")
	})
	return cmd
}

func (f *finder) addCommitted(ctx context.Context, ref, name string) error {
	dir, rest := filepath.Clean(name), ""
	for info, err := os.Stat(dir); (err != nil || !info.IsDir()) && dir != filepath.Dir(dir); info, err = os.Stat(dir) {
		dir, rest = filepath.Dir(dir), path.Join(filepath.Base(dir), rest)
	}
	prefix, err := git(ctx, dir, "rev-parse", "--show-prefix").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return fmt.Errorf("git cannot read a repository there (%s): give the path of the released files in place of git:REF", reason)
	} else if err != nil {
		return fmt.Errorf("git cannot be run (%w): install it, or give the path of the released files in place of git:REF", err)
	}
	commit, err := git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}").Output()
	if err != nil || bytes.HasPrefix(commit, []byte("^")) {
		return fmt.Errorf("its repository has no commit %q: name a tag, a branch or a commit; a shallow clone must fetch it first, as with 'git fetch --tags --unshallow'", ref)
	}

	cmd := git(ctx, dir, "cat-file", "--batch", "--follow-symlinks")
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return fmt.Errorf("git cannot be run: %w", err)
	}
	c := committed{finder: f, commit: string(bytes.TrimSpace(commit)), givenPath: name, requests: requests, answers: bufio.NewReader(answers), entered: map[string]bool{}}
	err = c.add(path.Join(strings.TrimSuffix(string(prefix), "\n"), rest), name, true)
	// With both pipes closed, git ends at once.
	_, _, _ = requests.Close(), answers.Close(), cmd.Wait()
	if err != nil {
		return fmt.Errorf("git cannot read it at %q: %w", ref, err)
	}
	return nil
}

// committed walks one commit through 'git cat-file --batch', as finder walks a folder.
type committed struct {
	*finder
	commit, givenPath string
	requests          io.Writer
	answers           *bufio.Reader
	// entered has the IDs of the folders so far, to which links could lead again.
	entered map[string]bool
}

// add takes a path from the top of the repository, and the name under which to show it. A file there is added only if it is wanted.
func (c committed) add(name, shown string, wanted bool) error {
	id, kind, content, err := c.object(name)
	switch {
	case err != nil:
		return err
	case kind == "blob" && wanted:
		c.addFile(shown, c.givenPath, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
	case kind == "tree" && !c.entered[id]:
		c.entered[id] = true
		// An entry is "MODE NAME", a zero byte, and an ID in binary.
		for len(content) > 0 && !c.overLimit {
			head, rest, _ := bytes.Cut(content, []byte{0})
			content = rest[min(len(rest), len(id)/2):]
			mode, entry, _ := strings.Cut(string(head), " ")
			const folder, link = "40000", "120000"
			if !strings.HasPrefix(entry, ".") && (mode == folder || mode == link || hasKnownSuffix(entry)) {
				if err := c.add(path.Join(name, entry), filepath.Join(shown, entry), hasKnownSuffix(entry)); err != nil {
					return err
				}
			}
		}
	case wanted && (kind == "symlink" || kind == "dangling" || kind == "loop"):
		c.cannotRead(shown, errors.New("it is a link that leads to nothing in that commit: check the commit out, and give that path"))
	}
	return nil
}

// object returns an empty kind for a path that the commit lacks.
func (c committed) object(name string) (id, kind string, content []byte, err error) {
	if strings.Contains(name, "\n") {
		return "", "", nil, fmt.Errorf("the name %q has a line break", name)
	}
	if _, err := fmt.Fprintf(c.requests, "%s:%s\n", c.commit, name); err != nil {
		return "", "", nil, err
	}
	header, err := c.answers.ReadString('\n')
	if err != nil {
		return "", "", nil, err
	}
	// The header is "ID KIND SIZE", "KIND SIZE" for a link that cannot be followed, or "NAME missing".
	words := strings.Fields(header)
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return "", "", nil, nil
	}
	if size > maxTotalBytes {
		return "", "", nil, fmt.Errorf("%q passes the limit of %d MiB", name, maxTotalBytes>>20)
	}
	content = make([]byte, size+len("\n"))
	_, err = io.ReadFull(c.answers, content)
	return words[0], words[len(words)-2], content[:size], err
}
