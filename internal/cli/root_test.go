package cli_test

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/strata/strata/internal/cli"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/internal/support/buildinfo"
)

// runLine runs a command line as Main would.
func runLine(t *testing.T, line string) (code int, stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := servertest.Run(t, pooltest.API(), strings.Fields(line)...)
	var report bytes.Buffer
	code = cli.Report(&report, "strata", err)
	return code, stdout, stderr + report.String()
}

func TestWrongUsageExits2WithOneLine(t *testing.T) {
	for line, want := range map[string]string{
		"sevre":                 `did you mean "serve"?`,
		"completion nushell":    `unknown command "nushell"`,
		"help nothing":          `unknown command "nothing"`,
		"nosuch --help":         `unknown command "nosuch"`,
		"--help nosuch":         `unknown command "nosuch"`,
		"nosuch --flag":         `unknown command "nosuch"`,
		"storage nosuch -h":     `unknown command "nosuch" (see 'strata storage --help')`,
		"storage staus -o json": `did you mean "status"?`,
		"version -o xml":        "use text or json",
		"serve now":             `"now"`,

		"serve --storage-version v1":                             "such as workerpools=v1",
		"serve --storage-version pods=v1":                        `unknown resource "pods"`,
		"serve --storage-version wp=v1 --storage-version wp=v2":  `no version "v2"`,
		"serve --storage-version wp=v1,workerpools=v1beta1":      "both v1 and v1beta1",
		"serve --runtime-config v1alpha1=false":                  "workloads.strata.dev/v1alpha1",
		"serve --runtime-config workloads.strata.dev/v1=perhaps": "true or false",
		"serve --runtime-config api/all=false,api/all":           "both false and true",
		"serve --runtime-config other.example/v1=false":          `unknown version "other.example/v1"`,
		"serve --data-quota 1Mi":                                 "from 16Mi to 8Gi",
		"serve --data-dir=":                                      "name a folder",
		"serve --secure-port 70000":                              "up to 65535",
		"serve --request-timeout 0":                              "every request",
		"serve --max-requests-inflight -1":                       "negative",
		"serve --etcd-servers=":                                  "empty URL",
		"serve --etcd-servers https://me:hunter2@etcd.invalid":   "names a user",

		"serve --storage-media-type application/yaml":              "unknown flag",
		"serve --etcd-servers-overrides a/b#c":                     "which this API lacks",
		"serve --cert-dir certs":                                   "unknown flag",
		"serve --etcd-cafile ca":                                   "no effect without an https:// URL",
		"serve --etcd-cafile ca --etcd-servers http://e.invalid":   "no effect without an https:// URL",
		"serve --data-quota 1Gi --etcd-servers http://e.invalid":   "no effect with --etcd-servers",
		"serve --tls-cert-file cert":                               "no effect without --tls-private-key-file",
		"serve --audit-log-path log":                               "no effect without --audit-policy-file",
		"serve --audit-policy-file policy":                         "no effect without --audit-log-path",
		"serve --audit-policy-file policy --audit-log-maxbackup 1": "no effect without --audit-log-path",
	} {
		code, stdout, stderr := runLine(t, line)
		if code != 2 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: got exit code %d, stdout %q and stderr %q; want 2 and %q", line, code, stdout, stderr, want)
		}
	}
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	var visit func(command string)
	visit = func(command string) {
		code, help, stderr := runLine(t, command+" --help")
		if code != 0 || stderr != "" || !strings.Contains(help, "Examples:\n  ") || strings.Contains(help, "{name}") {
			t.Errorf("%s --help: exit code %d\n%s%s", command, code, help, stderr)
		}
		_, children, _ := strings.Cut(help, "Available Commands:\n")
		children, _, _ = strings.Cut(children, "\n\n")
		for line := range strings.Lines(children) {
			if child := strings.Fields(line)[0]; child != "help" && child != "completion" {
				visit(command + " " + child)
			}
		}
	}
	visit("")
}

func TestVersionAsJSON(t *testing.T) {
	_, stdout, _ := runLine(t, "version -o json")
	var info buildinfo.Info
	if err := json.Unmarshal([]byte(stdout), &info); err != nil || info.Version == "" || info.GoVersion != runtime.Version() {
		t.Errorf("got %s: %v", stdout, err)
	}
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"completion bash":                       "__start_strata",
		"completion zsh":                        "#compdef strata",
		"__complete se":                         "serve",
		"__complete serve --storage-version wo": "workerpools=v1beta1",
		"__complete serve --runtime-config wo":  "workloads.strata.dev/v1alpha1=false",
	} {
		if code, stdout, _ := runLine(t, line); code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("%s: got exit code %d and %.200q, want %q", line, code, stdout, want)
		}
	}
}
