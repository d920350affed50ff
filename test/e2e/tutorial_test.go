//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// shellCommand is a line, with its here-document if it has one.
	shellCommand = regexp.MustCompile(`(?m)^.*<<END\n(?s:.*?)\nEND$|^.+$`)
)

// TestTutorial runs the page's commands in order, and looks for what a comment says that one prints.
func TestTutorial(t *testing.T) {
	t.Parallel()
	kubectl, err := cluster.Tool("kubectl")
	check(t, err)
	dir, page := t.TempDir(), readFile(t, filepath.Join(cluster.Root(), "docs", "start", "tutorial.md"))
	path := strings.Join([]string{filepath.Dir(strata), filepath.Dir(kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))
	exports, checked := "", 0
	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("bash", "-ec", exports+script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + path, "HOME=" + dir}
		return cmd
	}
	var server *cluster.Process
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		for _, command := range shellCommand.FindAllString(block[1], -1) {
			switch {
			case strings.HasPrefix(command, "export "):
				exports += command + "\n"
			case strings.HasPrefix(command, "strata serve"):
				if server != nil {
					check(t, server.Stop())
				}
				server = cluster.Background(t, shell("exec "+command+" --secure-port=0"))
				check(t, server.WaitForLog(t.Context(), cluster.StandaloneReady))
			default:
				output, err := shell(command).CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", command, err, output)
				}
				if _, want, ok := strings.Cut(command, "# prints: "); ok {
					checked++
					wantText(t, string(output)+"\n", want+"\n")
				}
			}
		}
	}
	if checked == 0 || checked != strings.Count(page, "# prints: ") {
		t.Errorf("only %d outputs were checked", checked)
	}
}
